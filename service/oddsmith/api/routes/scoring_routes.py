"""`POST /predict` and `POST /error-rate`."""

from fastapi import APIRouter, Request, Response

from oddsmith.api.answering import answer_in_worker, answer_prediction
from oddsmith.api.body.intake import Intake
from oddsmith.api.body.multipart import parse_content_type
from oddsmith.api.middleware.gate import DirectRoute
from oddsmith.api.openapi_parts import EXAMPLE_ALIAS, HTML_CONTENT, data_request, header, problems
from oddsmith.api.service import state_of
from oddsmith.handlers.answer import CSV, HTML, JSON
from oddsmith.handlers.evaluate_model import EvaluateRequest
from oddsmith.handlers.predict_rows import PredictRequest
from oddsmith.schemas.bodies import LabelledRows, Rows
from oddsmith.schemas.options import ErrorRateOptions, PredictOptions
from oddsmith.schemas.replies import Evaluation, Prediction

router = APIRouter(route_class=DirectRoute, tags=["Scoring"])


@router.post(
    "/predict",
    name="predict",
    response_model=Prediction,
    responses={
        200: {
            "description": "The predictions, in the order of the rows",
            "content": {CSV: {"schema": {"type": "string"}}},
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
    as_csv = _prefers(request, CSV)
    async with Intake(request, PredictOptions) as intake:
        data = (None if as_csv else intake.in_memory()) or await intake.for_worker()
        return await answer_prediction(request, intake.lane, PredictRequest(data, as_csv))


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
    async with Intake(request, ErrorRateOptions) as intake:
        task = EvaluateRequest(await intake.for_worker(), as_page=_prefers(request, HTML))
        return await answer_in_worker(request, intake.lane, task)


def _prefers(request: Request, wanted: str) -> bool:
    """Whether a media type is named with a higher quality than JSON, or the same and before it."""
    accept = state_of(request).headers.get(b"accept", b"").decode("latin-1")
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
