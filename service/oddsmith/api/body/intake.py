"""A request's data and options, whichever way they were sent."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from fastapi import Request
from pydantic import BaseModel
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect

from oddsmith.api.body.multipart import Form, parse_content_type
from oddsmith.api.body.upload import Upload
from oddsmith.api.service import service_of
from oddsmith.errors import JOINED_LINES_HINT, InvalidError, StalledError
from oddsmith.handlers.option_merging import (
    Given,
    body_and_source,
    merge_options,
    refuse_unknown,
    source_in,
)
from oddsmith.limits import MAX_FORM_BYTES
from oddsmith.settings import Settings
from oddsmith.workers.messages import Submission
from oddsmith.workers.pool import Lane

_LARGE_UPLOAD_BYTES = 4 << 20
_USUAL_PACKING = 10


@dataclass(frozen=True)
class Intake:
    upload: Upload
    places: tuple[Given, ...]
    settings: Settings

    @property
    def scoring_lane(self) -> Lane:
        size = self.upload.size * (_USUAL_PACKING if self.upload.is_gzip else 1)
        is_large = size > _LARGE_UPLOAD_BYTES or source_in(self.places)
        return Lane.LARGE_SCORING if is_large else Lane.SMALL_SCORING

    async def save(self) -> Path:
        """The body's file, which is empty if there is a `source`."""
        return await (self.upload.save_empty() if source_in(self.places) else self.upload.save())

    async def submission(self) -> Submission:
        """The same for a worker, with the data on disk."""
        path, settings = await self.save(), self.settings
        limits = settings.max_upload_bytes, settings.max_json_bytes, settings.sources
        return Submission(path, self.upload.is_json, self.upload.charset, self.places, *limits)


def query_of(request: Request) -> Given:
    query: bytes = request.scope["query_string"]
    return _parse_query(query) if len(query) <= 200 else _parse_query.__wrapped__(query)


@lru_cache(256)
def _parse_query(query: bytes) -> Given:
    return tuple(QueryParams(query).multi_items())


@asynccontextmanager
async def receive(
    request: Request, schema: type[BaseModel], *, hashed: bool = False, kept: bool = True
) -> AsyncIterator[Intake]:
    """Take in the body, and remove it afterwards. Wrong options are refused as early as can be."""
    query = query_of(request)
    refuse_unknown(schema, query)
    kind, parameters = parse_content_type(request.headers.get("content-type"))
    upload = Upload(service_of(request), hashed=hashed, kept=kept)
    try:
        if kind == "multipart/form-data" and parameters.get("boundary"):
            places = (query, await _read_form(request, upload, Form(parameters["boundary"])))
        else:
            places = (query, ())
            upload.charset = parameters.get("charset")
            await _read_raw(request, upload)
        has_source = source_in(places) is not None
        if has_source and upload.size:
            raise body_and_source()
        if has_source or (upload.size and not (upload.is_json or upload.is_gzip)):
            merge_options(schema, places)
        try:
            yield Intake(upload, places, service_of(request).settings)
        except InvalidError as error:
            one_line = upload.is_one_line_of_text and not upload.is_json
            if one_line and kind == "application/x-www-form-urlencoded":
                raise _with_curl_hint(error) from None
            raise
    finally:
        await upload.close()


async def body_pieces(request: Request) -> AsyncIterator[bytes]:
    """The body as it arrives, or as it was kept. A client that goes quiet is refused."""
    if body := request.scope["state"].get("body"):
        yield body
        return
    seconds = service_of(request).settings.idle_upload_seconds
    more = True
    while more:
        try:
            async with asyncio.timeout(seconds):
                message = await request.receive()
        except TimeoutError:
            raise StalledError(
                "upload_stalled",
                f"No part of the body came for {seconds:g} seconds. Send it again without a pause, "
                "or raise ODDSMITH_IDLE_UPLOAD_SECONDS.",
            ) from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        more = message.get("more_body", False)
        if piece := message.get("body"):
            yield piece


async def _read_raw(request: Request, upload: Upload) -> None:
    declared = _declared_size(request)
    upload.check_size(declared)
    async for piece in body_pieces(request):
        await upload.add(piece)
        upload.check_size(declared)  # The first bytes may have shown that it is JSON.


async def _read_form(request: Request, upload: Upload, form: Form) -> Given:
    upload.check_size(_declared_size(request) - MAX_FORM_BYTES)
    async for piece in body_pieces(request):
        await upload.add(form.feed(piece))
    upload.charset = form.charset
    return form.finish()


def _declared_size(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


def _with_curl_hint(error: InvalidError) -> InvalidError:
    if "--data-binary" in error.detail:
        return error
    hint = f"The body is one line. {JOINED_LINES_HINT}"
    return InvalidError(error.code, f"{error.detail} {hint}", error.line, error.column)
