"""Replies as the service's own types, even from a service that is newer than this client."""

from functools import reduce
from operator import getitem
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ValidationError

from oddsmith.client.connection import Connection
from oddsmith.client.display import Model
from oddsmith.client.exceptions import ServiceError, UnreachableError
from oddsmith.schemas.bodies import FailedModel, PendingModel
from oddsmith.schemas.replies import ModelSummary

Parsed = TypeVar("Parsed", bound=BaseModel)
Ready = TypeVar("Ready", Model, ModelSummary)


def fields_of(content: bytes) -> dict[str, Any]:
    try:
        fields = orjson.loads(content)
    except orjson.JSONDecodeError:
        fields = None
    if not isinstance(fields, dict):
        raise unexpected("it is not a JSON object")
    return fields


def parse(schema: type[Parsed], fields: Any) -> Parsed:
    """Build a reply, ignoring new fields and keeping a new `Literal` value, such as a solver."""
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        faults = error.errors()
    for fault in faults:
        if fault["type"] != "literal_error" or not isinstance(fault["input"], str):
            raise unexpected(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}")
        # A known value stands in while the rest is validated.
        *path, name = fault["loc"]
        reduce(getitem, path, fields)[name] = fault["ctx"]["expected"].split("'")[1]
    reply = schema.model_validate(fields)
    for fault in faults:
        *path, name = fault["loc"]
        vars(reduce(_step, path, reply))[str(name)] = fault["input"]
    return reply


def parse_state(ready: type[Ready], fields: dict[str, Any]) -> Ready | PendingModel | FailedModel:
    if fields.get("status") == "ready":
        return parse(ready, fields)
    return parse(FailedModel, fields) if "error" in fields else parse(PendingModel, fields)


def probe(connection: Connection, path: str) -> dict[str, Any]:
    """A health check's fields, or none if it fails. It is not repeated."""
    try:
        return fields_of(connection.fetch("GET", path, safe=False))
    except (ServiceError, UnreachableError):
        return {}


def unexpected(cause: str) -> ServiceError:
    return ServiceError(
        "unexpected_reply",
        f"The reply is not one of oddsmith's ({cause}). Check the service's address.",
    )


def _step(holder: Any, key: int | str) -> Any:
    return holder[key] if isinstance(key, int) else getattr(holder, key)
