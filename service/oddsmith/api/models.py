"""`/models`: list, describe, download, import and delete. Plain functions run in threads."""

import asyncio
from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic_core import to_json

from oddsmith.api.describe import (
    BINARY,
    EXAMPLE_ALIAS,
    file_body,
    header,
    problems,
    query_parameters,
)
from oddsmith.api.intake import query_of, receive
from oddsmith.api.problems import problem_of
from oddsmith.api.responses import created, file_response, json_response
from oddsmith.api.service import service_of
from oddsmith.errors import ConflictError, NotFoundError
from oddsmith.jobs.messages import Import
from oddsmith.jobs.options import merge_options
from oddsmith.schemas.bodies import FailedModel, ModelPage, NoOptions, PageOptions
from oddsmith.schemas.replies import ModelInfo, ModelSummary
from oddsmith.store.catalog import Catalog
from oddsmith.store.ids import creation_time, new_model_id
from oddsmith.store.interface import unknown_model

router = APIRouter(tags=["Models"])

_NPZ = "application/octet-stream"
_Name = Annotated[
    str,
    Path(
        alias="id",
        description="A model's id, or an alias.",
        openapi_examples={"alias": {"value": EXAMPLE_ALIAS}},
    ),
]


@router.get(
    "/models",
    response_description="A page of models",
    responses=problems(422),
    openapi_extra={"parameters": query_parameters(PageOptions)},
)
def list_models(request: Request) -> ModelPage:
    """List the models, newest first."""
    service = service_of(request)
    page = merge_options(PageOptions, [query_of(request)])
    ids = service.store.newest(page.limit + 1, page.after)
    return ModelPage(
        models=list(_entries(service.catalog, ids[: page.limit])),
        next=ids[-2] if len(ids) > page.limit else None,
    )


@router.post(
    "/models",
    status_code=201,
    response_model=ModelInfo,
    responses={
        201: {"description": "The new model", "headers": {"Location": header("Its address.")}},
        **problems(413, 422, 503),
    },
    openapi_extra={"requestBody": file_body("An `.npz` from `GET /models/{id}/npz`.")},
)
async def import_model(request: Request) -> Response:
    """Check a downloaded model, and keep it under a new id."""
    service = service_of(request)
    async with receive(request, NoOptions) as intake, service.output_file() as output:
        task = Import(await intake.upload.save(), new_model_id(), output)
        built = await service.run(request, intake.scoring_lane, task)
        await asyncio.to_thread(service.store.publish, task.model_id, output)
    return created(task.model_id, built.info)


@router.get(
    "/models/{id}",
    response_model=ModelInfo,
    response_description="The model",
    responses=problems(404, 409, 422),
)
def get_model(request: Request, name: _Name) -> Response:
    """Describe a model: its columns, its weights and how its fit went."""
    return json_response(to_json(service_of(request).catalog.model(name).info()))


@router.delete(
    "/models/{id}",
    status_code=204,
    response_description="It is gone",
    responses=problems(404, 409, 422),
)
def delete_model(request: Request, name: _Name) -> None:
    """Delete a model that no alias points to."""
    store = service_of(request).store
    store.delete(store.find(name).model_id)


@router.get(
    "/models/{id}/npz",
    response_class=Response,
    responses={
        200: {"description": "The model's file", "content": {_NPZ: {"schema": BINARY}}},
        **problems(404, 409, 422),
    },
)
def download_model(request: Request, name: _Name) -> Response:
    """Download a model as a NumPy `.npz` file."""
    service = service_of(request)
    model_id = service.catalog.model(name).id  # Loading it shows that the file is sound.
    headers = {"Content-Disposition": f'attachment; filename="{model_id}.npz"'}
    try:
        return file_response(service.store.path(model_id), _NPZ, headers)
    except FileNotFoundError:
        raise unknown_model(name) from None


def _entries(catalog: Catalog, ids: list[str]) -> Iterator[ModelSummary | FailedModel]:
    for model_id in ids:
        try:
            yield catalog.summary(model_id)
        except ConflictError as error:
            created_at = creation_time(model_id)
            yield FailedModel(id=model_id, created_at=created_at, error=problem_of(error))
        except NotFoundError:
            continue  # It was deleted a moment ago.
