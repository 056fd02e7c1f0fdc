"""Fit a model to labelled rows."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from oddsmith.core.dataset import Engine
from oddsmith.handlers.inputs.option_merging import GivenOptions
from oddsmith.handlers.inputs.saved_body import SavedBody
from oddsmith.jobs.publishing import Built
from oddsmith.schemas.options import TrainOptions
from oddsmith.settings import Settings
from oddsmith.store.ids import creation_time
from oddsmith.store.jobs import Job
from oddsmith.training.spill import SpillingEngine
from oddsmith.workers.messages import Context
from oddsmith.workers.resources import room_within


@dataclass(frozen=True)
class TrainRequest:
    body: SavedBody[TrainOptions]
    data_sha256: str
    model_id: str
    scheduler: str | None
    """The Dask cluster that trains on a `source`."""

    @classmethod
    def of_job(cls, settings: Settings, job: Job, upload: Path) -> Self:
        """Rebuild the request from a job's record and its kept upload."""
        options = GivenOptions(TrainOptions, tuple(job.options.items()))
        body = SavedBody(options, upload, job.is_json, job.charset, settings)
        return cls(body, job.data_sha256, job.id, settings.dask_scheduler)

    def handle(self, context: Context) -> Built:
        from oddsmith.training.pipeline import train  # The serving process does without it.

        context.progress("reading", None, None)
        data = self.body.read()
        engine: Engine
        with ExitStack() as stack:
            if self.scheduler and data.source_digest:
                from oddsmith.cluster.engine import dask_engine  # It needs an extra.

                engine = cluster = stack.enter_context(dask_engine(self.scheduler))
                table = data.table(None, cluster.each)
            else:
                spilling = SpillingEngine(context.output.parent, room_within(context.memory_bytes))
                engine, table = stack.enter_context(closing(spilling)), data.table(None)
            model = train(
                table,
                data.options,
                model_id=self.model_id,
                created_at=creation_time(self.model_id),
                data_sha256=data.source_digest or self.data_sha256,
                progress=context.progress,
                engine=engine,
            )
        return Built.write(model, context.output, data.options.alias)
