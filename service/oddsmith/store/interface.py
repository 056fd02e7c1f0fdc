"""What the service needs of a store. Any number of processes may share one."""

import heapq
from pathlib import Path
from typing import NamedTuple, Protocol

from oddsmith.errors import ConflictError, NotFoundError, quote, quote_some
from oddsmith.schemas.names import MODEL_ID
from oddsmith.store.jobs import Job, JobStore


class Stored(NamedTuple):
    """A model's file, as it was a moment ago."""

    model_id: str
    size: int


class Store(Protocol):
    """Immutable model files, and aliases that point to them. A write that returns is durable."""

    jobs: JobStore

    def check(self) -> None:
        """Raise OSError unless the store can be read and written."""

    def publish(self, model_id: str, file: Path) -> None:
        """Make a finished scratch file a model, whole or not at all."""

    def find(self, name: str) -> Stored:
        """The model that an id or an alias names now. Any text is safe to ask for.

        The id of a job with no model is a conflict, where any other name is not found.
        """
        is_id, tried = MODEL_ID.fullmatch(name), None
        # A second round is for an alias that moved on, and whose old model went, in between.
        while (model_id := name if is_id else self._target(name)) and model_id != tried:
            if stored := self._stored(model_id):
                return stored
            if job := self.jobs.get(model_id):
                raise _unready_model(job)
            if stored := self._stored(model_id):  # Its job has ended since the first look.
                return stored
            tried = model_id
        raise unknown_model(name)

    def recent(self, name: str) -> Stored:
        """As `find`, but it may be a moment old, or older while the store cannot be reached."""

    def recall(self, name: str) -> Stored | None:
        """As `recent`, for the event loop: None if the answer would take a wait."""

    def path(self, model_id: str) -> Path:
        """Where to read a model's file on this machine."""

    def newest(self, limit: int, after: str | None) -> list[str]:
        """The ids of the newest models and jobs that are older than `after`."""
        return heapq.nlargest(limit, (one for one in self._ids() if after is None or one < after))

    def delete(self, model_id: str) -> None:
        """Remove a job's record and then its model, unless an alias points to it."""

    def aliases(self) -> dict[str, str]:
        """Every alias and its model's id, sorted by name."""

    def move_alias(self, name: str, model_id: str, asked_at: int | None = None) -> bool:
        """Point an alias at a model, and say whether it was done.

        It is not if a move or a delete was asked for later. The time is `time.time_ns()`, and now
        by default.
        """

    def delete_alias(self, name: str) -> None:
        """Remove an alias. Its model stays."""

    def forget(self, before: int) -> None:
        """Drop the keys and traces of deleted aliases that predate this and every training."""

    def _ids(self) -> set[str]:
        """The ids of all models and jobs."""

    def _target(self, name: str) -> str | None:
        """The id that an alias points to."""

    def _stored(self, model_id: str) -> Stored | None:
        """A model's file, if it has one."""

    def _require_unused(self, model_id: str) -> None:
        if names := [name for name, target in self.aliases().items() if target == model_id]:
            cause = f"An alias points to this model: {quote_some(names)}."
            raise ConflictError("model_in_use", f"{cause} Move or delete the alias first.")


def _unready_model(job: Job) -> ConflictError:
    if job.failure:
        detail = f"The training of this model failed. GET /models/{job.id} says why."
        return ConflictError("model_failed", detail)
    detail = f"This model is not trained yet. Wait until GET /models/{job.id} says `ready`."
    return ConflictError("model_not_ready", detail)


def unknown_model(name: str) -> NotFoundError:
    return NotFoundError(
        "unknown_model",
        f"No model has the id or alias {quote(name)}. GET /models and GET /aliases list them.",
    )


def unknown_alias(name: str) -> NotFoundError:
    return NotFoundError(
        "unknown_alias", f"There is no alias {quote(name)}. GET /aliases lists them."
    )
