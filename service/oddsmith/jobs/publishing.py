"""A new model's way from a worker into the store: its file, and then its alias."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic_core import to_json

from oddsmith.errors import OddsmithError, quote
from oddsmith.model.codec import write_model
from oddsmith.model.model import FittedModel
from oddsmith.schemas.replies import ModelInfo, Notice
from oddsmith.store.ids import nanoseconds
from oddsmith.store.interface import Store


@dataclass(frozen=True)
class Built:
    """A model that is written but not yet published: its description as JSON, and its alias."""

    info: bytes
    alias: str | None

    @classmethod
    def write(cls, model: FittedModel, output: Path, alias: str | None = None) -> Self:
        with output.open("wb") as file:
            write_model(model, file)
        return cls(to_json(model.info()), alias)


def publish(store: Store, model_id: str, file: Path, built: Built) -> bytes:
    """Store a model that has no job record, and give the reply. A failure takes it back."""
    try:
        store.publish(model_id, file)
        return point_alias(store, model_id, built)
    except OSError:
        with suppress(OSError, OddsmithError):
            store.delete(model_id)
        raise


def point_alias(store: Store, model_id: str, built: Built) -> bytes:
    """Move a published model's alias, and give the reply. The id tells when its request began."""
    if built.alias is None or store.move_alias(built.alias, model_id, nanoseconds(model_id)):
        return built.info
    notice = Notice(
        code="alias_not_moved",
        message=f"A later request moved or deleted the alias {quote(built.alias)}, so it was "
        f"left alone. PUT /aliases/{built.alias} points it at this model.",
    )
    info = ModelInfo.model_validate_json(built.info)
    return to_json(info.model_copy(update={"warnings": [*info.warnings, notice]}))
