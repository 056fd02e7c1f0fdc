"""`POST /predict` and `POST /error-rate`."""

import asyncio
from collections import Counter

from fastapi import APIRouter, Request, Response

from oddsmith.api.body.intake import Intake, receive
from oddsmith.api.body.multipart import parse_content_type
from oddsmith.api.middleware.prometheus import record_scoring
from oddsmith.api.responses import JSON, BareJson, json_response, scored_response
from oddsmith.api.routes.describe import EXAMPLE_ALIAS, data_request, header, problems
from oddsmith.api.routes.direct import DirectRoute
from oddsmith.api.routes.report_route import HTML, HTML_CONTENT, page_response
from oddsmith.api.routes.shortcut import (
    INLINE_ROWS,
    INLINE_ROWS_TIMES_MODEL_BYTES,
    predict_numbers,
    short_body,
)
from oddsmith.api.service import Service, service_of
from oddsmith.handlers.json_body import READING_OPTIONS, read_json_rows
from oddsmith.handlers.option_merging import merge_options
from oddsmith.model.model import FittedModel
from oddsmith.model.predict import Predictions, predict
from oddsmith.readers import npy
from oddsmith.readers.formats import NPY
from oddsmith.readers.numerals import Numerals
from oddsmith.schemas.bodies import LabelledRows, Rows
from oddsmith.schemas.options import ErrorRateOptions, PredictOptions
from oddsmith.schemas.replies import Evaluation, Prediction
from oddsmith.workers.messages import Evaluate, Predict, Predicted

_CSV = "text/csv"
_INLINE_MODEL_BYTES = 16 << 20


router = APIRouter(route_class=DirectRoute, tags=["Scoring"])


@router.post(
    "/predict",
    name="predict",
    response_model=Prediction,
    responses={
        200: {
            "description": "The predictions, in the order of the rows",
            "content": {_CSV: {"schema": {"type": "string"}}},
            "headers": {
                "Oddsmith-Model-Id": header("With CSV: the model's real id."),
                "Oddsmith-Warnings": header("With CSV, if there are any: `code=count, ...`."),
            },
        },
        **problems(404, 408, 409, 413, 422, 503, 507),
    },
    openapi_extra=data_request(
        PredictOptions, Rows, {"model_id": EXAMPLE_ALIAS, "instances": [[5.0, 3.4], [6.5, 2.8]]}
    ),
)
async def predict_rows(request: Request) -> Response:
    """Predict for unlabelled rows. `Accept: text/csv` gives CSV, for any number of rows."""
    service = service_of(request)
    as_csv = _prefers(request, _CSV)
    body = None if as_csv else await short_body(request, service)
    if body and body[0] == ord("{") and (prediction := predict_numbers(request, service, body)):
        return _inline_response(request, prediction)
    async with receive(request, PredictOptions) as intake:
        if not as_csv and (prediction := await _predict_inline(service, intake)):
            return _inline_response(request, prediction)
        async with service.output_file() as output:
            task = Predict(await intake.submission(), as_csv, output)
            predicted = await service.run(request, intake.scoring_lane, task)
            record_scoring(request, predicted.model_id, predicted.rows, predicted.warnings)
            if as_csv:
                return scored_response(predicted, output, _CSV, _csv_headers(predicted))
            return scored_response(predicted, output, JSON, {})


@router.post(
    "/error-rate",
    response_model=Evaluation,
    responses={
        200: {"description": "The error rate and other metrics", "content": HTML_CONTENT},
        **problems(404, 408, 409, 413, 422, 503, 507),
    },
    openapi_extra=data_request(
        ErrorRateOptions,
        LabelledRows,
        {
            "model_id": EXAMPLE_ALIAS,
            "instances": [[5.0, 3.4], [6.5, 2.8], [5.7, 2.8]],
            "labels": ["setosa", "versicolor", "versicolor"],
        },
    ),
)
async def error_rate(request: Request) -> Response:
    """Measure a model on labelled rows. `Accept: text/html` gives the report for them."""
    service, as_page = service_of(request), _prefers(request, HTML)
    async with receive(request, ErrorRateOptions) as intake:
        task = Evaluate(await intake.submission(), service.scratch if as_page else None)
        evaluated = await service.run(request, intake.scoring_lane, task)
        record_scoring(request, evaluated.model_id, evaluated.rows, evaluated.warnings)
        return (page_response if as_page else json_response)(evaluated.content)


def _inline_response(request: Request, prediction: Predictions) -> Response:
    record_scoring(request, prediction.model_id, len(prediction.predictions), prediction.warnings)
    return BareJson(prediction.json())


async def _predict_inline(service: Service, intake: Intake) -> Predictions | None:
    """The answer, unless it is work for a worker."""
    body = intake.upload.content
    if body and intake.upload.is_json:
        rows = read_json_rows(body, PredictOptions, intake.places)
        work = len(rows.instances) * (rows.options.explain or 1)
        model = await small_model(service, rows.options.model_id, work)
        return predict(model, rows.table(model.known), rows.options) if model else None
    if body and NPY.recognises(body):
        options = merge_options(PredictOptions, intake.places)
        if options.model_fields_set.isdisjoint(READING_OPTIONS):
            table = npy.open_npy(body, Numerals())
            model = await small_model(
                service, options.model_id, table.rows * (options.explain or 1)
            )
            if model and not model.known.reading.missing:
                return predict(model, table, options)
    return None


async def small_model(service: Service, name: str, rows: int) -> FittedModel | None:
    """The model, if it scores so many rows in a few milliseconds."""
    stored = service.store.recall(name) or await asyncio.to_thread(service.store.recent, name)
    if rows > INLINE_ROWS or stored.size > _INLINE_MODEL_BYTES:
        return None
    catalog = service.catalog
    model = catalog.cached(stored.model_id) or await asyncio.to_thread(catalog.model, name)
    return model if rows * model.nbytes <= INLINE_ROWS_TIMES_MODEL_BYTES else None


def _prefers(request: Request, wanted: str) -> bool:
    """Whether a media type is named with a higher quality than JSON, or the same and before it."""
    accept = request.scope["state"]["headers"].get(b"accept", b"").decode("latin-1")
    if wanted not in accept.lower():
        return False
    qualities = {}
    for kind, parameters in map(parse_content_type, accept.split(",")):
        if kind in (wanted, JSON):
            try:
                qualities[kind] = float(parameters.get("q", 1))
            except ValueError:
                qualities[kind] = 1
    return qualities.get(wanted, 0) > 0 and max(qualities, key=qualities.__getitem__) == wanted


def _csv_headers(predicted: Predicted) -> dict[str, str]:
    headers = {"Oddsmith-Model-Id": predicted.model_id}
    counts = Counter[str]()
    for warning in predicted.warnings:
        counts[warning.code] += warning.count or 1
    if counts:
        headers["Oddsmith-Warnings"] = ", ".join(f"{code}={n}" for code, n in counts.items())
    return headers
