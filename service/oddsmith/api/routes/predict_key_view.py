"""A model, as it is shown to a predict key."""

from pydantic_core import to_json

from oddsmith.schemas.inputs import ModelInputs
from oddsmith.schemas.replies import Reply


def inputs_json(model: Reply) -> bytes:
    """Only the schema's fields are copied, so one that a model gains later stays hidden."""
    return to_json(ModelInputs.model_validate(model, from_attributes=True))
