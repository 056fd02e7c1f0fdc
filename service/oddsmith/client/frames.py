"""Frames as Parquet, which keeps their columns' names and types."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from oddsmith.client.bodies import Body, of_file, scratch_file

_GROUP_CELLS = 1 << 23


def table_of(frame: Any) -> pa.Table:
    """A pandas frame's index is left behind."""
    if hasattr(type(frame), "iloc"):
        columns = [_column(values) for _, values in frame.items()]
        return pa.table(columns, [str(name) for name in frame.columns])
    return frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)


def table_of_columns(columns: Sequence[Any], names: Sequence[str]) -> pa.Table:
    return pa.table(list(map(_column, columns)), list(names))


def of_table(table: pa.Table, labels: Sequence[Any] | None, stack: ExitStack) -> Body:
    """Labels go last, so that the other columns keep their positions."""
    options = {}
    if labels is not None:
        name = "label"
        while name in {taken.strip().casefold() for taken in table.column_names}:
            name += "_"
        table, options = table.append_column(name, _column(labels)), {"label": name}
    file = scratch_file(stack)
    pq.write_table(table, file, row_group_size=_GROUP_CELLS // max(1, table.num_columns))
    file.seek(0)
    return replace(of_file(file, stack), options=options)


def categories(table: pa.Table, options: Mapping[str, Any], has_labels: bool) -> list[str]:
    """The categorical inputs. Unless told, the service reads a category of digits as a number."""
    parts = [] if has_labels else [options.get("label", "1")]
    parts += [options.get("weight", ""), options.get("group", ""), *options.get("ignore", ())]
    taken = {name.strip().casefold() for part in parts for name in (part, *part.split(","))}
    if "last" in taken:
        taken.add(str(table.num_columns))
    return [
        field.name
        for position, field in enumerate(table.schema, 1)
        if pa.types.is_dictionary(field.type)
        and taken.isdisjoint((field.name.strip().casefold(), str(position)))
    ]


def _column(values: Any) -> pa.Array:
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Mixed types, as a spreadsheet's columns have.
        return pa.array([None if _is_missing(value) else str(value) for value in values], "string")
    if pa.types.is_dictionary(column.type) and isinstance(column.type.value_type, pa.ExtensionType):
        return _column(values.astype("string").astype("category"))  # The bins of `pandas.cut`.
    return column


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)
