"""`/aliases`: names that can be moved from one model to another."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request
from pydantic import RootModel

from oddsmith.api.body.intake import query_of, read_body
from oddsmith.api.openapi_parts import EXAMPLE_ALIAS, problems
from oddsmith.api.service import Service, service_of
from oddsmith.errors import TooLargeError
from oddsmith.handlers.answer import JSON
from oddsmith.handlers.inputs.option_merging import GivenOptions
from oddsmith.readers.json_lines import parse_json
from oddsmith.schemas.bodies import Alias, AliasList, AliasTarget
from oddsmith.schemas.names import AliasName

router = APIRouter(tags=["Aliases"])

_MAX_BODY_BYTES = 4096
_SHAPE = '{"model_id": "..."}'
_Keys = RootModel[dict[str, Any]]
_NAME = Path(
    description="Up to 64 letters, digits, dots, dashes and underscores.",
    openapi_examples={"alias": {"value": "production"}},
)
_TARGET = {"schema": AliasTarget.model_json_schema(), "example": {"model_id": EXAMPLE_ALIAS}}


@router.get("/aliases", response_description="The aliases", responses=problems(503))
def list_aliases(request: Request) -> AliasList:
    """List the aliases."""
    targets = service_of(request).store.aliases()
    return AliasList(aliases=[Alias(name=name, model_id=targets[name]) for name in targets])


@router.put(
    "/aliases/{name}",
    response_description="The alias, with its model's real id",
    responses=problems(404, 408, 409, 413, 422, 503, 507),
    openapi_extra={"requestBody": {"required": True, "content": {JSON: _TARGET}}},
)
async def set_alias(request: Request, name: Annotated[AliasName, _NAME]) -> Alias:
    """Make an alias, or move it. The next request that names it gets the new model."""
    # Read by hand, as FastAPI would refuse JSON that `curl -d` has called a form.
    text = bytearray()

    async def take(piece: bytes) -> None:
        text.extend(piece)
        if len(text) > _MAX_BODY_BYTES:
            raise TooLargeError("json_too_large", f"The body is too long. Send only {_SHAPE}.")

    await read_body(request, take)
    keys = parse_json(bytes(text), _Keys, _SHAPE).root if text else {}
    target = GivenOptions(AliasTarget, query_of(request)).validated_with(keys)
    return await asyncio.to_thread(_move, service_of(request), name, target.model_id)


@router.delete(
    "/aliases/{name}",
    status_code=204,
    response_description="It is gone",
    responses=problems(404, 422, 503, 507),
)
def delete_alias(request: Request, name: Annotated[str, _NAME]) -> None:
    """Delete an alias. Its model stays."""
    service_of(request).store.delete_alias(name)


def _move(service: Service, name: str, target: str) -> Alias:
    service.store.find(target)  # What this replica remembers of the name may be a moment old.
    model_id = service.catalog.model(target).id  # Loading it shows that it can serve.
    service.store.move_alias(name, model_id)
    return Alias(name=name, model_id=model_id)
