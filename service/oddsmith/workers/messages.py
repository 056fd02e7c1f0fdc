"""What the serving process and a worker say to each other. Data travels in files, by name."""

import pickle
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal, TypeVar

from oddsmith.errors import OddsmithError
from oddsmith.handlers.option_merging import Given
from oddsmith.schemas.replies import Notice

Result = TypeVar("Result")

LENGTH = struct.Struct("!Q")


def frame(message: object) -> bytes:
    """A message, after its length. Both ends are our own code, and uploads are never unpickled."""
    payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(payload)) + payload


@dataclass(frozen=True)
class Submission:
    """The data that a request brought, and the options that came beside it."""

    path: Path
    is_json: bool
    charset: str | None
    places: tuple[Given, ...]
    most_bytes: int
    most_json_bytes: int
    """The limits on its size once it is unpacked."""
    sources: tuple[str, ...] = ()
    """Where a `source` may lie. With one, the file is empty."""


@dataclass(frozen=True)
class Built:
    """A model that is written but not yet published: its description as JSON, and its alias."""

    info: bytes
    alias: str | None = None


@dataclass(frozen=True)
class Predicted:
    """What a worker scored, and the reply."""

    model_id: str
    rows: int
    warnings: list[Notice]
    content: bytes | None
    """None if it is so long that it waits in the task's `output`."""


@dataclass(frozen=True)
class Evaluated(Predicted):
    content: bytes


@dataclass(frozen=True)
class Call:
    """What the address and the headers say of a request by a serving platform's protocol."""

    protocol: Literal["v1", "v2"]
    name: str
    version: str | None
    query: Given
    json_length: int | None
    """Where binary tensors follow the JSON."""


@dataclass(frozen=True)
class Inferred(Predicted):
    json_length: int | None


class Task(Generic[Result]):
    """Work for a worker, which answers `Started`, any `Progress`, then `Done` or `Failed`."""


@dataclass(frozen=True)
class Train(Task[Built]):
    data: Submission
    data_sha256: str
    model_id: str
    output: Path
    memory_bytes: int = 1 << 62
    """Its rows go to disk when they would take it past this."""
    scheduler: str | None = None
    """The Dask cluster that trains on a `source`."""


@dataclass(frozen=True)
class Import(Task[Built]):
    path: Path
    model_id: str
    output: Path


@dataclass(frozen=True)
class Predict(Task[Predicted]):
    data: Submission
    as_csv: bool
    output: Path


@dataclass(frozen=True)
class Infer(Task[Inferred]):
    call: Call
    data: Submission
    is_packed: bool
    output: Path


@dataclass(frozen=True)
class Evaluate(Task[Evaluated]):
    data: Submission
    page_scratch: Path | None = None
    """For a report in place of JSON: a folder that drawing may write to."""


@dataclass(frozen=True)
class Report(Task[bytes]):
    model_id: str
    scratch: Path


@dataclass(frozen=True)
class Started:
    """From here on, the worker's death is put down to this task."""

    overhead: int
    """The bytes that the worker held before its first task."""


@dataclass(frozen=True)
class Done(Generic[Result]):
    result: Result


@dataclass(frozen=True)
class Failed:
    error: OddsmithError
