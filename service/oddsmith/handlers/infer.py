"""A call by a serving platform's protocol, from its body to its reply: inline or in a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import orjson
from pydantic_core import to_json

from oddsmith.errors import InvalidError, NotFoundError, TooLargeError, quote
from oddsmith.handlers.json_body import JsonRequest, parse_json
from oddsmith.handlers.option_merging import merge_options
from oddsmith.handlers.tensor_codec import HEADER_LENGTH, read_request, read_tensors, write_tensor
from oddsmith.limits import MAX_JSON_REPLY_NUMBERS, MAX_JSON_REPLY_ROWS
from oddsmith.model.model import FittedModel
from oddsmith.model.predict import Predictions, predict
from oddsmith.readers.compression import inflate
from oddsmith.readers.table import Known, Table
from oddsmith.readers.tensor_tables import Tensor, tensor_table
from oddsmith.schemas.options import PredictOptions
from oddsmith.schemas.tensors import (
    CallOptions,
    Datatype,
    InferenceRequest,
    Instances,
    RequestedOutput,
    TensorMetadata,
)
from oddsmith.store.catalog import Catalog
from oddsmith.workers.messages import Call, Infer, Inferred
from oddsmith.workers.spool import Spool

_USUAL_VERSION = "1"
_INSTANCES_SHAPE = '{"instances": [[5.1, 3.5], [6.2, 2.9]]}'
_MOST_PARAMETERS = 100


@dataclass(frozen=True)
class TensorRequest:
    options: PredictOptions
    message: InferenceRequest
    tensors: Mapping[str, Tensor]

    def table(self, known: Known) -> Table:
        return tensor_table(self.tensors, known)


Asked = TensorRequest | JsonRequest[PredictOptions]


def read_call(call: Call, body: memoryview) -> Asked:
    length = len(body) if call.json_length is None else call.json_length
    if length > len(body):
        detail = f"{HEADER_LENGTH} is {length:,}, but the body has {len(body):,} bytes. Correct it."
        raise InvalidError("bad_header", detail)
    text = bytes(body[:length])
    if call.protocol == "v1":
        try:
            rows = parse_json(text, Instances, _INSTANCES_SHAPE)
        except InvalidError:
            # Left at its defaults, KServe's client sends tensors to the V1 route.
            if b'"datatype"' not in text:
                raise
        else:
            keys = rows.model_extra or {}
            more = keys["parameters"] if isinstance(keys.get("parameters"), dict) else {}
            return JsonRequest(_options(call, keys, more), rows.instances, None)
    message = read_request(text, call.json_length is not None)
    options = _options(call, message.parameters or {})
    return TensorRequest(options, message, read_tensors(message.inputs, body[length:]))


def most_rows(asked: Asked) -> int:
    """Whether a vector is one row or one column depends on the model."""
    if isinstance(asked, TensorRequest):
        return max(map(len, asked.tensors.values()))
    return len(asked.instances)


def answer(call: Call, asked: Asked, model: FittedModel) -> Inferred:
    require_version(call.name, call.version, model)
    try:
        scored = predict(model, asked.table(model.known), asked.options)
    except TooLargeError:  # Its cure, CSV, is none here.
        raise TooLargeError(
            "too_many_rows",
            f"A reply holds up to {MAX_JSON_REPLY_ROWS:,} rows and {MAX_JSON_REPLY_NUMBERS:,} "
            "probabilities. Send the rows in batches.",
        ) from None
    if call.protocol == "v2" and isinstance(asked, TensorRequest):
        content, json_length = _tensor_reply(call.name, asked.message, model, scored)
    else:
        content, json_length = scored.json(), None
    return Inferred(model.id, len(scored.predictions), scored.warnings, content, json_length)


def answer_saved(task: Infer, catalog: Catalog) -> Inferred:
    """In a worker."""
    asked = read_call(task.call, _saved_body(task))
    inferred = answer(task.call, asked, catalog.model(task.call.name))
    with Spool(task.output) as spool:
        spool.write(inferred.content)
        return replace(inferred, content=spool.content)


def require_version(name: str, version: str | None, model: FittedModel) -> None:
    if version not in (None, _USUAL_VERSION, model.id):
        raise NotFoundError(
            "unknown_version",
            f"{quote(name)} is at version {model.id}, not {quote(version)}. Ask for that one, or "
            "leave the version out.",
        )


def outputs_of(model: FittedModel) -> list[TensorMetadata]:
    classes = model.record.classes
    datatype: Datatype = "FP64"
    if classes and all(isinstance(value, int) and abs(value) < 2**63 for value in classes):
        datatype = "INT64"
    elif classes and isinstance(classes[0], str):
        datatype = "BYTES"
    outputs = [TensorMetadata(name="predict", datatype=datatype, shape=[-1])]
    if classes:
        shape = [-1, len(classes)]
        outputs.append(TensorMetadata(name="predict_proba", datatype="FP64", shape=shape))
    return outputs


def _saved_body(task: Infer) -> memoryview:
    """What unpacks past the limit is refused before it takes any memory."""
    data = task.data
    mapped = np.memmap(data.path, mode="r").data
    if not task.is_packed:
        return mapped
    most = data.most_json_bytes if task.call.json_length is None else data.most_bytes
    return inflate(data.path, min(most, data.most_bytes))


def _options(call: Call, *places: Mapping[str, Any]) -> PredictOptions:
    """Platforms add parameters of their own, so only those that look like ours are judged."""
    given = [pair for place in places for pair in place.items()]
    if len(given) > _MOST_PARAMETERS:
        detail = f"A request may have up to {_MOST_PARAMETERS} parameters. Send fewer."
        raise InvalidError("bad_json", detail)
    names = [*CallOptions.model_fields, "explain", "keep"]
    ours = [pair for pair in given if get_close_matches(pair[0][:60].lower(), names, 1, 0.8)]
    options = merge_options(CallOptions, [call.query, ours])
    return PredictOptions(model_id=call.name, threshold=options.threshold, strict=options.strict)


def _tensor_reply(
    name: str, message: InferenceRequest, model: FittedModel, scored: Predictions
) -> tuple[bytes, int | None]:
    """The body, and the length of its JSON if binary data follows."""
    datatypes = {output.name: output.datatype for output in outputs_of(model)}
    values = {"predict": scored.predictions, "predict_proba": scored.probabilities}
    all_binary = (message.parameters or {}).get("binary_data_output") is True
    written = []
    every = [RequestedOutput.model_validate({"name": name}) for name in datatypes]
    for output in message.outputs or every:
        if output.name not in datatypes:
            detail = "A regression has no `predict_proba`. Ask for `predict`."
            raise InvalidError("unknown_output", detail)
        wish = output.parameters.binary_data if output.parameters else None
        binary = all_binary if wish is None else wish
        written.append(
            write_tensor(output.name, datatypes[output.name], values[output.name], binary)
        )
    # A parameter's value cannot be a list, so these are JSON in a string.
    lists = {"classes": scored.classes, "warnings": scored.warnings}
    reply = {
        "model_name": name,
        "model_version": model.id,
        "id": message.id or "",
        "parameters": {key: to_json(value).decode() for key, value in lists.items() if value},
        "outputs": [fields for fields, _ in written],
    }
    head = orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
    tail = [data for _, data in written if data]
    return b"".join([head, *tail]), len(head) if tail else None
