"""The messages of the Open Inference Protocol (V2) and of KServe V1."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, Field, StrictBool

from oddsmith.limits import MAX_COLUMNS
from oddsmith.schemas.base import Reply
from oddsmith.schemas.bodies import Row, Rows
from oddsmith.schemas.options import Probability

Datatype = Literal[
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "BF16",
    "FP32",
    "FP64",
    "BYTES",
]
_Size = Annotated[int, Field(strict=True, ge=0, lt=2**53)]


class CallOptions(BaseModel):
    """The options of `/predict` that the protocols have."""

    threshold: Probability | None = Field(
        None, description="Use this threshold in place of the model's."
    )
    strict: bool = Field(False, description="Refuse rows that would get a warning.")


class InputParameters(BaseModel):
    binary_data_size: _Size | None = Field(None, description="Its bytes after the JSON.")


class InputTensor(BaseModel):
    """A matrix with all the inputs, or one named column."""

    name: str
    shape: list[_Size] = Field(min_length=1, max_length=2)
    datatype: Datatype
    parameters: InputParameters | None = None
    data: list[Any] | None = Field(None, description="Row by row, flat or nested.")


class OutputParameters(BaseModel):
    binary_data: StrictBool | None = None
    classification: Literal[0] = Field(0, description="That extension is not supported.")


class RequestedOutput(BaseModel):
    name: Literal["predict", "predict_proba"]
    parameters: OutputParameters | None = None


class InferenceRequest(BaseModel):
    """Tensors to predict for."""

    id: str | None = Field(None, description="The reply repeats it.")
    parameters: dict[str, Any] | None = Field(
        None, description="`threshold`, `strict` and `binary_data_output`."
    )
    inputs: list[InputTensor] = Field(min_length=1, max_length=MAX_COLUMNS, fail_fast=True)
    outputs: list[RequestedOutput] | None = Field(None, max_length=2, description="Default: all.")


class Instances(Rows):
    """KServe V1's rows, which may also stand under `inputs`."""

    instances: list[Row] = Field(
        validation_alias=AliasChoices("instances", "inputs"), fail_fast=True
    )


class TensorMetadata(Reply):
    """A dimension of -1 is the number of rows."""

    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    """The values are row by row, and flat."""

    data: list[float | str]


class InferenceResponse(Reply):
    """The outputs, in the order in which they were asked for."""

    model_name: str
    model_version: str = Field(description="The model's real id.")
    id: str = Field(description="The request's, or empty.")
    parameters: dict[str, str] = Field(
        description="`classes` and `warnings`, where there are any: those of `/predict`, as JSON."
    )
    outputs: list[OutputTensor]


class ModelMetadata(Reply):
    """A model's tensors. Its one version is its real id."""

    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(Reply):
    name: str
    version: str
    extensions: list[str]


class ServerHealth(Reply):
    """The specification reads `live` from both probes, and KServe's client reads `ready`."""

    live: bool = True
    ready: bool = True


class ModelReadiness(Reply):
    name: str
    ready: bool


class ProtocolError(Reply):
    """A refusal, as both protocols spell it."""

    error: str
