"""What a running service has, and the steps that its routes share."""

import asyncio
import gc
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from fastapi import Request
from starlette.requests import ClientDisconnect

from oddsmith.api.problems import NotReadyError
from oddsmith.core.threads import use_threads
from oddsmith.jobs.messages import Result, Task
from oddsmith.jobs.pool import Lane, Pool
from oddsmith.settings import Settings
from oddsmith.store.catalog import Catalog
from oddsmith.store.folder import FolderStore
from oddsmith.store.interface import Store
from oddsmith.store.scratch import scratch_folder

SMALL_FILE_BYTES = 1 << 20
"""A file this small is written, read or removed in less time than a thread takes to wake."""


@dataclass(frozen=True)
class Service:
    settings: Settings
    store: Store
    catalog: Catalog
    pool: Pool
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
        work = asyncio.ensure_future(self.pool.run(lane, task))
        departure = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([work, departure], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:  # Only a shutdown that has waited long enough does this.
            detail = "The service is stopping, and stored nothing. Send the request again."
            raise NotReadyError("shutting_down", detail) from None
        finally:
            departure.cancel()
            if work.cancel():
                await asyncio.wait([work])  # Its files may go only when the worker is dead.
        if work.cancelled():
            raise ClientDisconnect
        return work.result()


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Service]:
    store = FolderStore(settings.store)
    with scratch_folder(settings.store.absolute() / "tmp") as scratch:
        pool = Pool(store)
        try:
            use_threads(1)
            gc.freeze()  # Or each large batch of rows makes the collector walk every module.
            yield Service(settings, store, Catalog(store), pool, scratch)
        finally:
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
