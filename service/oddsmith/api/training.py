"""`POST /train`."""

import asyncio
import time
from pathlib import Path

from fastapi import APIRouter, Request, Response
from pydantic_core import to_json

from oddsmith.api.describe import EXAMPLE_ALIAS, data_request, header, problems
from oddsmith.api.intake import receive
from oddsmith.api.responses import created
from oddsmith.api.service import service_of
from oddsmith.errors import quote
from oddsmith.jobs.messages import Built, Train
from oddsmith.jobs.pool import Lane
from oddsmith.schemas.bodies import LabelledRows
from oddsmith.schemas.options import TrainOptions
from oddsmith.schemas.replies import ModelInfo, Notice
from oddsmith.store.ids import new_model_id
from oddsmith.store.interface import Store

router = APIRouter(tags=["Training"])

_EXAMPLE = {
    "alias": EXAMPLE_ALIAS,
    "instances": [[5.1, 3.5], [4.9, 3.0], [4.7, 3.2], [7.0, 3.2], [6.4, 3.2], [5.5, 2.3]],
    "labels": ["setosa"] * 3 + ["versicolor"] * 3,
}


@router.post(
    "/train",
    status_code=201,
    response_model=ModelInfo,
    responses={
        201: {"description": "The new model", "headers": {"Location": header("Its address.")}},
        **problems(413, 422, 503),
    },
    openapi_extra=data_request(TrainOptions, LabelledRows, _EXAMPLE),
)
async def train(request: Request) -> Response:
    """Fit a model to labelled rows, and keep it. If the client hangs up first, the fit stops."""
    began = time.time_ns()
    service = service_of(request)
    async with (
        receive(request, TrainOptions, hashed=True) as intake,
        service.output_file() as output,
    ):
        data = await intake.submission()
        model_id = new_model_id()
        task = Train(data, intake.upload.sha256, model_id, output)
        built = await service.run(request, Lane.TRAINING, task)
        info = await asyncio.to_thread(_publish, service.store, model_id, output, built, began)
    return created(model_id, info)


def _publish(store: Store, model_id: str, file: Path, built: Built, began: int) -> bytes:
    """Store the model, move its alias, and give the reply."""
    store.publish(model_id, file)
    if built.alias is None or store.move_alias(built.alias, model_id, unless_moved_since=began):
        return built.info
    notice = Notice(
        code="alias_not_moved",
        message=f"The alias {quote(built.alias)} was moved after this request began, so it was "
        f"left alone. PUT /aliases/{built.alias} points it at this model.",
    )
    info = ModelInfo.model_validate_json(built.info)
    return to_json(info.model_copy(update={"warnings": [*info.warnings, notice]}))
