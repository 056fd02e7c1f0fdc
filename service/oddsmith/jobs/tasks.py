"""What a worker does for each kind of task. Only workers import this, and with it PyArrow."""

from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Generic, cast

from pydantic import ValidationError
from pydantic_core import to_json

from oddsmith.jobs.json_rows import JsonRequest, Options, looks_like_json, read_json_rows
from oddsmith.jobs.memory import room_within
from oddsmith.jobs.messages import (
    Built,
    Evaluate,
    Evaluated,
    Import,
    Predict,
    Predicted,
    Report,
    Submission,
    Task,
    Train,
)
from oddsmith.jobs.options import merge_options
from oddsmith.jobs.reports import evaluation_report, model_report
from oddsmith.jobs.spool import CsvSpool, Spool
from oddsmith.model.codec import read_model, write_model
from oddsmith.model.evaluate import evaluate
from oddsmith.model.model import Model
from oddsmith.model.predict import predict, write_csv
from oddsmith.schemas.options import ErrorRateOptions, PredictOptions, ReadOptions, TrainOptions
from oddsmith.store.catalog import Catalog
from oddsmith.store.ids import creation_time
from oddsmith.tables.formats import open_table
from oddsmith.tables.packing import Packed
from oddsmith.tables.table import Known, Table
from oddsmith.training.recipe import Progress, train
from oddsmith.training.spill import SpillingEngine


def perform(task: Task[Any], catalog: Catalog, progress: Progress) -> object:
    match task:
        case Train():
            return _train(task, progress)
        case Import():
            model = read_model(task.path).renamed(task.model_id, creation_time(task.model_id))
            return _write(model, task.output)
        case Predict():
            return _predict(task, catalog)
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
    with closing(SpillingEngine(task.output.parent, room_within(task.memory_bytes))) as engine:
        model = train(
            request.table(),
            request.options,
            model_id=task.model_id,
            created_at=creation_time(task.model_id),
            data_sha256=task.data_sha256,
            progress=progress,
            engine=engine,
        )
    return _write(model, task.output, request.options.alias)


def _write(model: Model, output: Path, alias: str | None = None) -> Built:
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


def _read(data: Submission, schema: type[Options]) -> JsonRequest[Options] | _FileRequest[Options]:
    file = Packed(data.path, data.most_bytes)
    if data.is_json or (file.is_gzip and looks_like_json(file.head)):
        with Packed(data.path, min(data.most_bytes, data.most_json_bytes)).open() as stream:
            return read_json_rows(stream.read(), schema, data.places)
    charset = None
    with suppress(ValidationError):  # Some tools say `charset=binary`.
        charset = ReadOptions(encoding=data.charset).encoding
    return _FileRequest(merge_options(schema, data.places), file, charset)
