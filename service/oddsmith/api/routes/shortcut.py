"""The commonest prediction by the shortest way: lists of ordinary numbers, for a cached model.

It answers exactly as the general way would.
"""

from functools import lru_cache
from typing import Annotated, Any

import orjson
from fastapi import Request
from pydantic import BaseModel, ConfigDict, PlainValidator

from oddsmith.api.body.intake import body_pieces, query_of
from oddsmith.api.service import SMALL_FILE_BYTES, Service
from oddsmith.core.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.handlers.option_merging import Given, merge_options
from oddsmith.model.predict import Predictions, predict
from oddsmith.readers.json_rows import NumberRowsTable, plain_numbers
from oddsmith.schemas.options import PredictOptions

INLINE_ROWS = 2_000
INLINE_ROWS_TIMES_MODEL_BYTES = 64 << 20
"""The event loop waits for an inline prediction, so it must be over in milliseconds."""

_OPTIONS = {"model_id", "threshold", "strict"}


def _matrix(rows: Any) -> Floats:
    is_lists = type(rows) is list and 0 < len(rows) <= INLINE_ROWS and {*map(type, rows)} == {list}
    if not is_lists or (numbers := plain_numbers(rows, len(rows[0]))) is None:
        raise ValueError("not lists of numbers, all of one length")
    return numbers


class _NumberRows(BaseModel):
    """The rows are checked as they are packed into an array, with no copy of each list."""

    model_config = ConfigDict(extra="allow", frozen=True)

    instances: Annotated[Any, PlainValidator(_matrix)]


async def short_body(request: Request, service: Service) -> bytes | None:
    """The whole body, if it says that it is short. The request can still be read afterwards."""
    headers, settings = request.scope["state"]["headers"], service.settings
    most = min(SMALL_FILE_BYTES, settings.max_json_bytes, settings.max_upload_bytes)
    if not 0 < int(headers.get(b"content-length", 0)) <= most:
        return None
    body = b"".join([piece async for piece in body_pieces(request)])
    request.scope["state"]["body"] = body
    return body


def predict_numbers(request: Request, service: Service, body: bytes) -> Predictions | None:
    try:
        rows = _NumberRows.model_validate(orjson.loads(body))
        options = _options(query_of(request), tuple((rows.model_extra or {}).items()))
        stored = options and service.store.recall(options.model_id)
        model = stored and service.catalog.cached(stored.model_id)
    except (ValueError, OddsmithError):
        return None
    x = rows.instances
    if not (options and model and x.shape[1] == len(model.known.inputs)):
        return None
    if model.known.reading.sparse or abs(x).max() >= 2**53:
        return None
    if len(x) * model.nbytes > INLINE_ROWS_TIMES_MODEL_BYTES:
        return None
    return predict(model, NumberRowsTable(x), options)


def _options(query: Given, keys: Given) -> PredictOptions | None:
    """Only short texts are remembered: `true` and `1` would be one entry."""
    for _, value in (*query, *keys):
        if type(value) is not str or len(value) > 100:
            return _validated.__wrapped__(query, keys)
    return _validated(query, keys)


@lru_cache(256)
def _validated(query: Given, keys: Given) -> PredictOptions | None:
    options = merge_options(PredictOptions, [query, keys])
    return options if options.model_fields_set <= _OPTIONS else None
