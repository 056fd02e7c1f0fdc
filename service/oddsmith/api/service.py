"""What a running service has, and the steps that its routes share."""

import asyncio
import gc
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from fastapi import Request
from starlette.requests import ClientDisconnect

from oddsmith.api.problems import NotReadyError
from oddsmith.core.threads import use_threads
from oddsmith.jobs.queue import Jobs
from oddsmith.jobs.trainer import StoppedError, unless
from oddsmith.settings import Settings
from oddsmith.store.catalog import Catalog
from oddsmith.store.interface import Store
from oddsmith.store.opening import open_store
from oddsmith.workers.memory import usable_memory
from oddsmith.workers.messages import Result, Task
from oddsmith.workers.pool import Budget, Lane, Pool

SMALL_FILE_BYTES = 1 << 20
"""A file this small is written, read or removed in less time than a thread takes to wake."""


@dataclass(frozen=True)
class Service:
    settings: Settings
    store: Store
    catalog: Catalog
    pool: Pool
    jobs: Jobs
    scratch: Path

    def scratch_path(self) -> Path:
        return self.scratch / secrets.token_hex(8)

    @asynccontextmanager
    async def output_file(self) -> AsyncIterator[Path]:
        """A name for a worker to write to. Whatever is there at the end is removed."""
        path = self.scratch_path()
        try:
            yield path
        finally:
            await remove(path)

    async def run(self, request: Request, lane: Lane, task: Task[Result]) -> Result:
        """Have a worker do a task, once the body is read. If the client leaves, it is stopped."""
        with attending("stored nothing. Send the request again"):
            return await unless(request.receive(), self.pool.run(lane, task))


@contextmanager
def attending(at_shutdown: str) -> Iterator[None]:
    """Around a wait that the client's departure, or a shutdown, may cut off."""
    try:
        yield
    except StoppedError:
        raise ClientDisconnect from None
    except asyncio.CancelledError:  # Only a shutdown that has waited long enough does this.
        detail = f"The service is stopping, and {at_shutdown}."
        raise NotReadyError("shutting_down", detail) from None


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Service]:
    with open_store(settings) as (store, scratch):
        memory = settings.memory_bytes or usable_memory() // 2
        catalog, pool = Catalog(store), Pool(store, Budget(memory, settings.job_seconds))
        jobs = Jobs(settings, store, catalog, pool, scratch)
        try:
            use_threads(1)
            gc.freeze()  # Or each large batch of rows makes the collector walk every module.
            yield Service(settings, store, catalog, pool, jobs, scratch)
        finally:
            await jobs.close()
            await pool.close()


def service_of(request: Request) -> Service:
    service: Service = request.scope["state"]["service"]
    return service


async def remove(path: Path) -> None:
    try:
        size = path.stat().st_size
    except FileNotFoundError:
        return
    if size <= SMALL_FILE_BYTES:
        path.unlink()
    else:
        await asyncio.to_thread(path.unlink)
