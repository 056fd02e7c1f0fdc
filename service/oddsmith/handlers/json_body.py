"""A JSON body to validated rows and options, or to a short message that never echoes the rows."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from oddsmith.errors import InvalidError, quote
from oddsmith.handlers.option_merging import Given, body_and_source, inapplicable, merge_options
from oddsmith.readers.json_rows import RowsTable
from oddsmith.readers.sparse_json import SparseRowsTable
from oddsmith.readers.table import Known, Table
from oddsmith.schemas.bodies import LabelledRows, Rows
from oddsmith.schemas.options import ErrorRateOptions, PredictOptions, ReadOptions

Options = TypeVar("Options", bound=ReadOptions)
Body = TypeVar("Body", bound=BaseModel)

READING_OPTIONS = frozenset(ReadOptions.model_fields)
_CELL_RULE = "must be a finite number, text, true, false, or null for a missing value"
_NO_LABELS = "The rows have no labels. Add `labels`, a list with one for each row"
_ROWS_SHAPE = '{"instances": [[5.1, 3.5], [6.2, 2.9]]}'
_LABELLED_SHAPE = '{"instances": [[5.1, 3.5], [6.2, 2.9]], "labels": [0, 1]}'


@dataclass(frozen=True)
class JsonRequest(Generic[Options]):
    """The rows of a JSON body, with the options from every place."""

    options: Options
    instances: list[Any]
    labels: list[Any] | None

    def table(self, known: Known | None = None) -> Table:
        if known and known.reading.sparse:
            if self.labels is None and not isinstance(self.options, PredictOptions):
                raise InvalidError("missing_labels", _NO_LABELS + ".")
            return SparseRowsTable(self.instances, self.labels, known)
        return RowsTable(self.instances, self.labels, known)


def read_json_rows(
    text: bytes, schema: type[Options], places: Sequence[Given]
) -> JsonRequest[Options]:
    labelled = schema is not PredictOptions
    body = parse_json(text, LabelledRows, _LABELLED_SHAPE) if labelled else None
    rows = body or parse_json(text, Rows, _ROWS_SHAPE)
    options = merge_options(schema, [*places, list((rows.model_extra or {}).items())])
    if "source" in options.model_fields_set:
        raise body_and_source()
    if reading := options.model_fields_set & READING_OPTIONS:
        raise inapplicable(min(reading), "to JSON rows, only to files")
    if body is not None:
        _check_label_source(body, options)
    return JsonRequest(options, rows.instances, body.labels if body else None)


def parse_json(text: bytes, schema: type[Body], shape: str) -> Body:
    """Validate a body. `shape` is an example of a right one, for the message."""
    try:
        return schema.model_validate_json(text.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
    if faults[0]["type"] == "json_invalid":
        cause = faults[0]["ctx"]["error"]
        line = re.search(r"line (\d+)", cause)
        raise InvalidError(
            "bad_json",
            f"The JSON is broken: {cause}. Send one object, such as {shape}.",
            line=int(line[1]) if line else None,
        )
    raise _misshapen([fault["loc"] for fault in faults], shape)


def _misshapen(places: list[tuple[int | str, ...]], shape: str) -> InvalidError:
    """Each alternative for a row reports where it failed: (key, row, alternative, cell, ...)."""
    # The last to reach a cell is the most lenient, so that cell is really at fault.
    cells = [place for place in places if place[:1] == ("instances",) and len(place) > 3]
    match cells[-1] if cells else places[0]:
        case ("instances", int(row), _, int(cell), *_):
            detail = f"Value {cell + 1} in row {row + 1} of `instances` {_CELL_RULE}."
            return InvalidError("bad_value", detail)
        case ("instances", int(row), _, str(name), *_):
            detail = f"Column {quote(name)} in row {row + 1} of `instances` {_CELL_RULE}."
            return InvalidError("bad_value", detail, column=name[:200])
        case ("labels", int(row), *_):
            detail = f"Label {row + 1} must be a finite number, text, true or false."
            return InvalidError("bad_value", detail)
        case ("instances", int(row), *_):
            cause = f"Row {row + 1} of `instances` is not a list or an object"
        case (key, *_):
            cause = f"The JSON needs a list under `{key}`"
        case _:
            cause = "The JSON is not an object"
    return InvalidError("bad_json", f"{cause}. The right shape is {shape}.")


def _check_label_source(body: LabelledRows, options: ReadOptions) -> None:
    """Objects to measure may hold their label under its name in the training file."""
    column_is_named = "label" in options.model_fields_set
    by_name = isinstance(options, ErrorRateOptions) and dict in map(type, body.instances[:1])
    if body.labels is not None and column_is_named:
        raise inapplicable("label", "when `labels` is given")
    if body.labels is None and not (column_is_named or by_name):
        raise InvalidError("missing_labels", f"{_NO_LABELS}, or name their column with `label`.")
