"""What all replies have in common."""

from pydantic import BaseModel, ConfigDict


class Reply(BaseModel):
    """Replies are immutable, hold finite numbers only, and ignore fields that they do not know."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, json_schema_serialization_defaults_required=True
    )
