"""One training in this process: its turn in the lane, its fit, its model and its alias."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic_core import to_json

from oddsmith.errors import OddsmithError, quote
from oddsmith.schemas.bodies import Progress
from oddsmith.schemas.replies import ModelInfo, Notice
from oddsmith.store.ids import nanoseconds
from oddsmith.store.interface import Store
from oddsmith.store.jobs import Claim
from oddsmith.workers.messages import Built, Result, Train
from oddsmith.workers.pool import Lane, Pool

Listener = Callable[[str, float], None]
"""Told `ready`, `failed` or `cancelled`, and the seconds since a worker took the training up."""


class StoppedError(Exception):
    """Nobody wants the fit any more."""


@dataclass
class TrainingRun:
    claim: Claim
    began: float | None = None

    async def fit(self, pool: Pool, task: Train, stop: Awaitable[object]) -> Built:
        task = replace(task, memory_bytes=pool.budget.memory_bytes)
        return await unless(stop, pool.run(Lane.TRAINING, task, self._hear))

    @contextmanager
    def announced(self, listeners: list[Listener]) -> Iterator[None]:
        """A training that a shutdown interrupts has not finished, so nobody hears of it."""
        try:
            yield
        except Exception as error:
            self._tell(listeners, "cancelled" if isinstance(error, StoppedError) else "failed")
            raise
        self._tell(listeners, "ready")

    def _hear(self, progress: Progress) -> None:
        self.began = self.began or time.monotonic()
        self.claim.report(progress)

    def _tell(self, listeners: list[Listener], outcome: str) -> None:
        seconds = time.monotonic() - self.began if self.began else 0.0
        for listener in listeners:
            listener(outcome, seconds)


async def unless(stop: Awaitable[object], work: Awaitable[Result]) -> Result:
    """The result of `work`. If `stop` comes first, the work is cancelled and has ended."""
    working, stopping = asyncio.ensure_future(work), asyncio.ensure_future(stop)
    try:
        await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stopping.cancel()
        if working.cancel():
            await asyncio.wait([working])  # Its files may go only when the worker is dead.
    if working.cancelled():
        raise StoppedError
    return working.result()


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
