"""A JSON body to validated rows and options, or to a short message that never echoes the rows."""

import codecs
import re
from functools import partial
from typing import Annotated, Any, TypeVar

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError

from oddsmith.core.arrays import Floats
from oddsmith.errors import InvalidError, quote
from oddsmith.handlers.inputs.data import Data, DataOptions
from oddsmith.handlers.inputs.option_merging import GivenOptions, body_and_source, inapplicable
from oddsmith.readers.json_rows import NumberRowsTable, RowsTable, pack_rows
from oddsmith.readers.sparse_json import SparseRowsTable
from oddsmith.readers.table import Known, Table
from oddsmith.schemas.bodies import LabelledRows, Rows
from oddsmith.schemas.options import ReadOptions, ScoreOptions

Body = TypeVar("Body", bound=BaseModel)

READING_OPTIONS = frozenset(ReadOptions.model_fields)
_CELL_RULE = "must be a finite number, text, true, false, or null for a missing value"
_NO_LABELS = "The rows have no labels. Add `labels`, a list with one for each row"
_ROWS_SHAPE = '{"instances": [[5.1, 3.5], [6.2, 2.9]]}'
_LABELLED_SHAPE = '{"instances": [[5.1, 3.5], [6.2, 2.9]], "labels": [0, 1]}'
_MOST_PACKED_BYTES = 1 << 20
_QUOTE, _U, _L = b'"ul'


def json_data(
    options: DataOptions, rows: list[Any] | Floats, labels: list[Any] | None = None
) -> Data[DataOptions]:
    return Data(options, partial(_table, rows, labels, options), len(rows))


def _table(rows: Any, labels: list[Any] | None, options: ReadOptions, known: Known | None) -> Table:
    if not isinstance(rows, list):
        if known and rows.shape[1] == len(known.inputs) and not known.reading.sparse:
            return NumberRowsTable(rows)
        rows = rows.tolist()
    if known and known.reading.sparse:
        if labels is None and hasattr(options, "label"):
            raise InvalidError("missing_labels", _NO_LABELS + ".")
        return SparseRowsTable(rows, labels, known)
    return RowsTable(rows, labels, known)


def read_json_rows(text: bytes, given: GivenOptions[DataOptions]) -> Data[DataOptions]:
    """Parse a body, and validate its keys along with the options that came beside it."""
    rows: Rows | _NumberRows
    if "label" in given.names:
        rows = parse_json(text, LabelledRows, _LABELLED_SHAPE)
    else:
        rows = _number_rows(text) or parse_json(text, Rows, _ROWS_SHAPE)
    options = given.validated_with(rows.model_extra)
    named = options.model_fields_set
    if "source" in named:
        raise body_and_source()
    if not READING_OPTIONS.isdisjoint(named):
        raise inapplicable(min(named & READING_OPTIONS), "to JSON rows, only to files")
    if type(rows) is not LabelledRows:
        return json_data(options, rows.instances)
    _check_label_source(rows, options)
    return json_data(options, rows.instances, rows.labels)


def _matrix(rows: Any) -> Floats:
    is_lists = type(rows) is list and {*map(type, rows)} == {list} and rows[0]
    numbers = pack_rows(rows, len(rows[0])) if is_lists else None
    # From 2^53 on a float loses an integer's last digits, which may tell a category's levels apart.
    if numbers is None or np.vdot(numbers, numbers) >= 2.0**106:
        raise ValueError("not lists of ordinary numbers, all of one length")
    return numbers


class _NumberRows(BaseModel):
    """Rows that are checked as they are packed into an array, with no copy of each list."""

    model_config = ConfigDict(extra="allow", frozen=True)

    instances: Annotated[Any, PlainValidator(_matrix)]


def _number_rows(text: bytes) -> _NumberRows | None:
    """Parse lists of numbers the fast way. Other rows are told apart unparsed, by their letters."""
    if len(text) <= _MOST_PACKED_BYTES:
        lists = text[text.find(b"[") : text.rfind(b"]")]
        if not (_QUOTE in lists or _U in lists or _L in lists):  # No text, true, false or null.
            try:
                return _NumberRows.model_validate(orjson.loads(text))
            except ValueError:
                pass  # The general way says what is wrong.
    return None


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


def _misshapen(paths: list[tuple[int | str, ...]], shape: str) -> InvalidError:
    """Name the fault, from where each alternative for a row failed: (key, row, which, cell)."""
    # The last to reach a cell is the most lenient, so that cell is really at fault.
    cells = [path for path in paths if path[:1] == ("instances",) and len(path) > 3]
    match cells[-1] if cells else paths[0]:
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
    """Require labels from one source. Objects to measure may hold theirs under its old name."""
    column_is_named = "label" in options.model_fields_set
    by_name = isinstance(options, ScoreOptions) and dict in map(type, body.instances[:1])
    if body.labels is not None and column_is_named:
        raise inapplicable("label", "when `labels` is given")
    if body.labels is None and not (column_is_named or by_name):
        raise InvalidError("missing_labels", f"{_NO_LABELS}, or name their column with `label`.")
