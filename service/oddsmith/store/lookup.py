"""From a name to a stored model with no lock, while others move aliases and end jobs."""

from collections.abc import Callable

from oddsmith.schemas.names import MODEL_ID
from oddsmith.store.interface import Stored, unknown_model, unready_model
from oddsmith.store.jobs import Job


def look_up(
    name: str,
    target_of: Callable[[str], str | None],
    stored_as: Callable[[str], Stored | None],
    job_of: Callable[[str], Job | None],
) -> Stored:
    """Find the model that a name means. `target_of` reads an alias; the other two take an id."""
    tried = None
    # A second round is for an alias that moved on, and whose old model went, in between.
    while (model_id := name if MODEL_ID.fullmatch(name) else target_of(name)) and model_id != tried:
        if stored := stored_as(model_id):
            return stored
        if job := job_of(model_id):
            raise unready_model(job)
        if stored := stored_as(model_id):  # Its job has ended since the first look.
            return stored
        tried = model_id
    raise unknown_model(name)
