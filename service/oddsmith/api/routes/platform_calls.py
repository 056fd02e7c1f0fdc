"""What the routes of the serving platforms' protocols share."""

import re
from typing import Any, Literal

from fastapi import Request, Response
from pydantic import BaseModel

from oddsmith.api.body.intake import Intake, body_pieces, query_of
from oddsmith.api.body.upload import Upload
from oddsmith.api.middleware.prometheus import record_scoring
from oddsmith.api.responses import JSON, scored_response
from oddsmith.api.routes.describe import BINARY, EXAMPLE_ALIAS, query_parameters
from oddsmith.api.routes.scoring_routes import small_model
from oddsmith.api.service import service_of
from oddsmith.errors import InvalidError, quote
from oddsmith.handlers.infer import answer, most_rows, read_call
from oddsmith.handlers.tensor_codec import HEADER_LENGTH
from oddsmith.schemas.tensors import CallOptions
from oddsmith.workers.messages import Call, Infer, Inferred

_BYTES = "application/octet-stream"
_INLINE_BYTES = 256 << 10
"""Text in a tensor is read value by value, which for a longer body would hold up the loop."""

NAME = {
    "name": "id",
    "in": "path",
    "required": True,
    "description": "A model's id, or an alias.",
    "schema": {"type": "string"},
    "example": EXAMPLE_ALIAS,
}


class _Body(Upload):
    """The headers say what it is: its first bytes are JSON even where binary tensors follow."""

    def __init__(self, request: Request) -> None:
        super().__init__(service_of(request), hashed=False, kept=True)
        self.json_length = _json_length(request)
        self._is_packed = _is_packed(request)

    @property
    def is_gzip(self) -> bool:
        """Or deflate, which unpacks to as much."""
        return self._is_packed or super().is_gzip

    def check_size(self, size: int) -> None:
        self.is_json = True
        super().check_size(size if self.json_length is None else self.json_length)
        self.is_json = self.json_length is None
        super().check_size(size)


async def answer_call(request: Request, protocol: Literal["v1", "v2"]) -> Response:
    service, path, body = service_of(request), request.path_params, _Body(request)
    call = Call(protocol, path["id"], path.get("version"), query_of(request), body.json_length)
    try:
        body.check_size(int(request.headers.get("content-length", 0)))
        async for piece in body_pieces(request):
            await body.add(piece)
        async with service.output_file() as output:
            if (inferred := await _answer_inline(request, call, body)) is None:
                intake = Intake(body, (), service.settings)
                task = Infer(call, await intake.submission(), body.is_gzip, output)
                inferred = await service.run(request, intake.scoring_lane, task)
            record_scoring(request, inferred.model_id, inferred.rows, inferred.warnings)
            if inferred.json_length is None:
                return scored_response(inferred, output, JSON, {})
            headers = {HEADER_LENGTH: str(inferred.json_length)}
            return scored_response(inferred, output, _BYTES, headers)
    finally:
        await body.close()


def call_request(
    schema: type[BaseModel], example: dict[str, Any], *path: dict[str, Any], binary: bool = False
) -> dict[str, Any]:
    """The parameters and the body, for the OpenAPI document."""
    described = schema.model_json_schema()
    content: dict[str, Any] = {
        JSON: {"schema": _inlined(described, described.pop("$defs", {})), "example": example}
    }
    parameters = [*path, *query_parameters(CallOptions)]
    if binary:
        content[_BYTES] = {"schema": BINARY}
        about = "The length of the JSON, where binary tensors follow it."
        parameters.append(
            {
                "name": HEADER_LENGTH,
                "in": "header",
                "description": about,
                "schema": {"type": "integer", "minimum": 0},
            }
        )
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}


async def _answer_inline(request: Request, call: Call, body: _Body) -> Inferred | None:
    """The answer, unless it is work for a worker."""
    if body.size > _INLINE_BYTES or (body.size and body.is_gzip):
        return None
    asked = read_call(call, memoryview(body.content or b""))
    model = await small_model(service_of(request), call.name, most_rows(asked))
    return answer(call, asked, model) if model else None


def _json_length(request: Request) -> int | None:
    text = request.headers.get(HEADER_LENGTH)
    if text is not None and not re.fullmatch("[0-9]{1,18}", text):
        detail = f"{HEADER_LENGTH} cannot be {quote(text)}. Give the length of the JSON in bytes."
        raise InvalidError("bad_header", detail)
    return None if text is None else int(text)


def _is_packed(request: Request) -> bool:
    coding = request.headers.get("content-encoding", "").lower() or "identity"
    if coding not in ("identity", "gzip", "deflate"):
        detail = f"Content-Encoding cannot be {quote(coding)}. Use gzip or deflate, or none."
        raise InvalidError("bad_header", detail)
    return coding != "identity"


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    """In the document, a reference to the schema's own `$defs` would lead nowhere."""
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {key: _inlined(value, definitions) for key, value in schema.items()}
