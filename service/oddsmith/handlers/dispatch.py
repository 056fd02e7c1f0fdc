"""What a worker does for each kind of task. Only workers import this, and with it PyArrow."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Generic, cast

from pydantic import ValidationError
from pydantic_core import to_json

from oddsmith.core.dataset import Engine
from oddsmith.handlers.infer import answer_saved
from oddsmith.handlers.json_body import JsonRequest, Options, read_json_rows
from oddsmith.handlers.option_merging import merge_options, source_in
from oddsmith.handlers.reports import evaluation_report, model_report
from oddsmith.model.codec import read_model, write_model
from oddsmith.model.evaluate import evaluate
from oddsmith.model.model import FittedModel
from oddsmith.model.predict import predict, write_csv
from oddsmith.readers.compression import NamedFile, Packed
from oddsmith.readers.formats import JSON, open_table
from oddsmith.readers.parts import open_parts
from oddsmith.readers.table import Known, Table
from oddsmith.schemas.options import ErrorRateOptions, PredictOptions, ReadOptions, TrainOptions
from oddsmith.sources.listing import digest_of, find_files
from oddsmith.store.catalog import Catalog
from oddsmith.store.ids import creation_time
from oddsmith.training.pipeline import Progress, train
from oddsmith.training.spill import SpillingEngine
from oddsmith.workers.memory import room_within
from oddsmith.workers.messages import (
    Built,
    Evaluate,
    Evaluated,
    Import,
    Infer,
    Predict,
    Predicted,
    Report,
    Submission,
    Task,
    Train,
)
from oddsmith.workers.spool import CsvSpool, Spool


def perform(task: Task[Any], catalog: Catalog, progress: Progress) -> object:
    match task:
        case Train():
            return _train(task, progress)
        case Import():
            model = read_model(task.path).renamed(task.model_id, creation_time(task.model_id))
            return _write(model, task.output)
        case Predict():
            return _predict(task, catalog)
        case Infer():
            return answer_saved(task, catalog)
        case Evaluate():
            request = _read(task.data, ErrorRateOptions)
            model = catalog.model(request.options.model_id)
            table = request.table(model.known)
            if task.page_scratch:
                return evaluation_report(model, table, request.options, task.page_scratch)
            result = evaluate(model, table, request.options)
            return Evaluated(model.id, result.rows, result.warnings, to_json(result))
        case Report():
            return model_report(catalog.model(task.model_id), task.scratch)
    raise TypeError(type(task))


def _train(task: Train, progress: Progress) -> Built:
    progress("reading", None, None)
    request = _read(task.data, TrainOptions)
    digest = request.digest if isinstance(request, _SourceRequest) else task.data_sha256
    with _opened(request, task) as (table, engine):
        model = train(
            table,
            request.options,
            model_id=task.model_id,
            created_at=creation_time(task.model_id),
            data_sha256=digest,
            progress=progress,
            engine=engine,
        )
    return _write(model, task.output, request.options.alias)


@contextmanager
def _opened(request: "_Request[TrainOptions]", task: Train) -> Iterator[tuple[Table, Engine]]:
    if task.scheduler and isinstance(request, _SourceRequest):
        from oddsmith.cluster.engine import dask_engine  # It needs an extra.

        with dask_engine(task.scheduler) as cluster:
            yield open_parts(request.files, request.options, None, cluster.each), cluster
    else:
        with closing(SpillingEngine(task.output.parent, room_within(task.memory_bytes))) as engine:
            yield request.table(), engine


def _write(model: FittedModel, output: Path, alias: str | None = None) -> Built:
    with output.open("wb") as file:
        write_model(model, file)
    return Built(to_json(model.info()), alias)


def _predict(task: Predict, catalog: Catalog) -> Predicted:
    request = _read(task.data, PredictOptions)
    model = catalog.model(request.options.model_id)
    table = request.table(model.known)
    if task.as_csv:
        with CsvSpool(task.output) as csv:
            warnings = write_csv(model, table, request.options, cast(BinaryIO, csv))
            return Predicted(model.id, csv.rows, warnings, csv.content)
    prediction = predict(model, table, request.options)
    with Spool(task.output) as spool:
        spool.write(prediction.json())
        return Predicted(model.id, len(prediction.predictions), prediction.warnings, spool.content)


@dataclass(frozen=True)
class _FileRequest(Generic[Options]):
    options: Options
    file: Packed
    charset: str | None

    def table(self, known: Known | None = None) -> Table:
        return open_table(self.file, self.options, known, self.charset)


@dataclass(frozen=True)
class _SourceRequest(Generic[Options]):
    options: Options
    files: list[NamedFile]
    digest: str

    def table(self, known: Known | None = None) -> Table:
        return open_parts(self.files, self.options, known)


_Request = JsonRequest[Options] | _FileRequest[Options] | _SourceRequest[Options]


def _read(data: Submission, schema: type[Options]) -> _Request[Options]:
    file = Packed(data.path, data.most_bytes)
    if source := source_in(data.places):
        files = find_files(source, data.sources)
        return _SourceRequest(merge_options(schema, data.places), files, digest_of(source, files))
    if data.is_json or (file.codec and JSON.recognises(file.head)):
        with Packed(data.path, min(data.most_bytes, data.most_json_bytes)).open() as stream:
            return read_json_rows(stream.read(), schema, data.places)
    charset = None
    with suppress(ValidationError):  # Some tools say `charset=binary`.
        charset = ReadOptions(encoding=data.charset).encoding
    return _FileRequest(merge_options(schema, data.places), file, charset)
