"""The queue of trainings. This process runs those that it accepts, and those of dead processes."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import to_json

from oddsmith.errors import BusyError, ConflictError, NotFoundError, OddsmithError
from oddsmith.jobs.trainer import Listener, StoppedError, TrainingRun, point_alias, publish
from oddsmith.limits import KEY_SECONDS
from oddsmith.settings import Settings
from oddsmith.store.catalog import Catalog
from oddsmith.store.ids import new_model_id
from oddsmith.store.interface import Store
from oddsmith.store.jobs import Claim, Failure, Job, Receipt
from oddsmith.workers.messages import Built, Submission, Train
from oddsmith.workers.pool import Pool

_FIRST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 30
_FORGET_SECONDS = 3600

_log = logging.getLogger("oddsmith")


@dataclass(frozen=True)
class _Run:
    task: asyncio.Task[bytes | None]
    deleted: asyncio.Event


class Jobs:
    def __init__(
        self, settings: Settings, store: Store, catalog: Catalog, pool: Pool, scratch: Path
    ) -> None:
        self.on_finished: list[Listener] = []
        self._settings = settings
        self._store = store
        self._catalog = catalog
        self._pool = pool
        self._scratch = scratch
        self._runs: dict[str, _Run] = {}
        self._patrol = asyncio.create_task(self._keep_watch())

    def depth(self) -> int:
        """How many trainings are arriving, waiting or running, in the whole store."""
        return self._store.jobs.depth()

    @asynccontextmanager
    async def place(self) -> AsyncIterator[Claim]:
        """A place in the queue, under a new id. A submitted job keeps it until the job ends."""
        most = self._settings.max_queue
        claim = await asyncio.to_thread(self._store.jobs.admit, new_model_id(), most)
        if claim is None:
            raise BusyError(
                "queue_full",
                f"The queue is full, at {most:,} trainings. Try again later, or raise "
                "ODDSMITH_MAX_QUEUE.",
            )
        try:
            yield claim
        finally:
            if claim.id not in self._runs:
                await asyncio.to_thread(claim.release)

    async def train(self, claim: Claim, task: Train, stop: Awaitable[object]) -> bytes:
        """Train with no record, and give the model's description. `stop` ends the fit."""
        training = TrainingRun(claim)
        with training.announced(self.on_finished):
            built = await training.fit(self._pool, task, stop)
            return await asyncio.to_thread(publish, self._store, claim.id, task.output, built)

    async def submit(self, claim: Claim, job: Job, upload: Path) -> Receipt | None:
        """Make a job durable, and start it. If another has its key, give that one's receipt."""
        rival = await asyncio.to_thread(self._add, job, upload)
        if rival is None:
            self._start(claim, job)
        return rival

    async def result(self, job_id: str) -> bytes:
        """Wait for a job, whichever process runs it, and give the model's description."""
        if run := self._runs.get(job_id):
            await asyncio.wait([run.task])
            if not run.task.cancelled() and (info := run.task.result()):
                return info
        while (ended := await asyncio.to_thread(self.outcome, job_id)) is None:
            await asyncio.sleep(self._store.jobs.poll_seconds)
        return ended

    def outcome(self, job_id: str) -> bytes | None:
        """The model's description, or the job's error raised, or None while it is unfinished."""
        if job := self._store.jobs.get(job_id):
            if job.failure:
                raise job.failure.error()
            return None
        try:
            return to_json(self._catalog.model(job_id).info())
        except NotFoundError:
            raise ConflictError(
                "model_deleted",
                f"This request's model, {job_id}, was deleted. To train again, send the request "
                "with a new Idempotency-Key, or none.",
            ) from None

    async def stop(self, job_id: str) -> None:
        """If this process runs a job that was just deleted, free its worker and its place."""
        if run := self._runs.get(job_id):
            run.deleted.set()
            await asyncio.wait([run.task])

    async def close(self) -> None:
        """Unfinished jobs stay in the store, for the next process."""
        tasks = [self._patrol, *(run.task for run in self._runs.values())]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    def _add(self, job: Job, upload: Path) -> Receipt | None:
        if job.receipt and (rival := self._store.jobs.receipt(job.receipt.key)):
            return rival
        try:
            self._store.jobs.add(job, upload)
        except OSError:
            with suppress(OSError):
                self._store.jobs.remove(job.id)
            raise
        return self._bind(job)

    def _bind(self, job: Job) -> Receipt | None:
        """The key is bound after the record is written, so a key with no job means a deletion."""
        holder = self._store.jobs.bind(job.receipt) if job.receipt else None
        if holder is None or holder.model_id == job.id:
            return None
        self._store.jobs.remove(job.id)
        return holder

    def _start(self, claim: Claim, job: Job) -> None:
        deleted = asyncio.Event()
        self._runs[job.id] = _Run(asyncio.create_task(self._run(claim, job, deleted)), deleted)

    async def _run(self, claim: Claim, job: Job, deleted: asyncio.Event) -> bytes | None:
        """See a job to its end. While the store fails, it is kept and tried again."""
        pause = _FIRST_PAUSE_SECONDS
        try:
            while not deleted.is_set():
                try:
                    return await self._attempt(claim, job, deleted)
                except OSError as error:
                    _log.warning("Job %s waits for the store: %s", job.id, error.strerror)
                with suppress(TimeoutError):
                    await asyncio.wait_for(deleted.wait(), pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            return None
        finally:
            await asyncio.to_thread(claim.release)
            del self._runs[job.id]

    async def _attempt(self, claim: Claim, job: Job, deleted: asyncio.Event) -> bytes | None:
        training = TrainingRun(claim)
        try:
            built = await asyncio.to_thread(self._published, job.id)
            with training.announced([] if built else self.on_finished):
                built = built or await self._build(training, job, deleted)
            return await asyncio.to_thread(self._finish, job.id, built)
        except StoppedError:
            return None
        except OddsmithError as error:
            await asyncio.to_thread(self._store.jobs.fail, job.id, Failure.of(error))
            return None

    async def _build(self, training: TrainingRun, job: Job, deleted: asyncio.Event) -> Built:
        settings = self._settings
        limits = settings.max_upload_bytes, settings.max_json_bytes, settings.sources
        upload = await asyncio.to_thread(self._store.jobs.upload, job.id)
        data = Submission(upload, job.is_json, job.charset, (list(job.options.items()),), *limits)
        output = self._scratch / secrets.token_hex(8)
        try:
            task = Train(data, job.data_sha256, job.id, output, scheduler=settings.dask_scheduler)
            built = await training.fit(self._pool, task, deleted.wait())
            await asyncio.to_thread(self._store.jobs.publish, job.id, output)
        finally:
            await asyncio.to_thread(output.unlink, missing_ok=True)
        return built

    def _published(self, job_id: str) -> Built | None:
        """The model, if an earlier attempt got that far."""
        try:
            self._store.find(job_id)
        except (ConflictError, NotFoundError):
            return None
        info = self._catalog.model(job_id).info()
        return Built(to_json(info), info.options.get("alias"))

    def _finish(self, job_id: str, built: Built) -> bytes:
        """The record goes last, so that an alias move that was cut off is made again."""
        self._store.find(job_id)  # Raises if the job was deleted instead of published.
        info = point_alias(self._store, job_id, built)
        self._store.jobs.remove(job_id)
        return info

    async def _keep_watch(self) -> None:
        """Stop the jobs that were deleted elsewhere, and take up those that nobody runs."""
        forget_at = 0.0
        while True:
            with suppress(OSError):  # `/ready` tells of a store that fails.
                if ours := dict(self._runs):
                    unfinished = await asyncio.to_thread(self._store.jobs.unfinished)
                    for job_id in ours.keys() - unfinished:
                        ours[job_id].deleted.set()
                for claim in await asyncio.to_thread(self._store.jobs.adopt):
                    if job := await asyncio.to_thread(self._resumable, claim):
                        self._start(claim, job)
                if time.monotonic() >= forget_at:
                    forget_at = time.monotonic() + _FORGET_SECONDS
                    before = time.time_ns() - KEY_SECONDS * 10**9
                    await asyncio.to_thread(self._store.forget, before)
            await asyncio.sleep(self._store.jobs.poll_seconds)

    def _resumable(self, claim: Claim) -> Job | None:
        """An adopted job, if it is still to be done. Otherwise the claim is given up."""
        with suppress(OSError):
            job = self._store.jobs.get(claim.id)
            if job is None:
                _log.warning("The record of job %s is damaged, and is dropped", claim.id)
                self._store.jobs.remove(claim.id)
            elif job.failure:
                self._store.jobs.fail(job.id, job.failure)
            elif self._bind(job) is None:
                return job
        claim.release()
        return None
