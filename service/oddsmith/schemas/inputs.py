"""The part of a model that a predict key may see."""

from pydantic import Field

from oddsmith.schemas.options import Task
from oddsmith.schemas.replies import ColumnType, Label, Reply


class Input(Reply):
    """One input of a model."""

    name: str
    type: ColumnType
    levels: list[str] | None = Field(None, description="A category's levels, sorted.")


class ModelInputs(Reply):
    """A model, as a predict key sees it. Until it is ready, only `id` and `status` are set."""

    id: str
    status: str
    task: Task | None = None
    classes: list[Label] | None = None
    columns: list[Input] | None = Field(None, description="The inputs, in order.")
