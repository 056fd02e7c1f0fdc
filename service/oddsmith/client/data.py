"""Which form each kind of data travels in. NumPy and Arrow load only for data that needs them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Protocol

from oddsmith.client.bodies import Body, File, is_file, of_file
from oddsmith.client.errors import RefusedError
from oddsmith.client.rows import of_rows
from oddsmith.errors import count
from oddsmith.schemas.inputs import ModelInputs
from oddsmith.schemas.replies import ModelInfo


class Shaped(Protocol):
    """A frame, a series or an array."""

    @property
    def shape(self) -> tuple[int, ...]: ...


Data = File | Shaped | Sequence[Any]
Labels = Shaped | Sequence[Any]
Describe = Callable[[], ModelInfo | ModelInputs]
"""Asks the service about the model that is to score the data."""


def in_memory(data: Any) -> Any:
    """A list, an Arrow table, an array or a CSR matrix: each can be cut into runs of rows."""
    if isinstance(data, list | tuple):
        return data
    if hasattr(type(data), "columns") and hasattr(type(data), "shape"):
        from oddsmith.client.frames import table_of

        return table_of(data)
    if hasattr(data, "shape"):
        from oddsmith.client.arrays import as_matrix

        return as_matrix(data)
    raise RefusedError(
        "bad_data",
        f"Data cannot be a {type(data).__name__}. Give a path, an open file, a frame, an array or "
        "a list of rows; one row is a list of one.",
    )


def row_count(rows: Any) -> int:
    return int(rows.shape[0]) if hasattr(rows, "shape") else len(rows)


def body_of(
    data: Any,
    labels: Labels | None,
    options: Mapping[str, Any],
    stack: ExitStack,
    describe: Describe | None = None,
) -> Body:
    """Without `describe`, the data is for training."""
    if labels is not None and (is_file(data) or "label" in options):
        raise RefusedError(
            "conflicting_options",
            "`labels` goes with rows in memory that have no label column. For a file, or a column "
            "of the data, give `label` alone.",
        )
    if is_file(data):
        return of_file(data, stack)
    rows = in_memory(data)
    listed = None if labels is None else _listed(labels, row_count(rows))
    if isinstance(rows, list | tuple):
        return of_rows(rows, listed)
    if hasattr(rows, "schema"):
        return _of_frame(rows, listed, options, stack, describe is None)
    if describe is None and listed is None and "label" not in options:
        raise RefusedError(
            "missing_labels",
            "The array has no labels. Give `labels`, or their column's position in `label`.",
        )
    if hasattr(rows, "tocsr"):
        return _of_sparse(rows, listed, stack, describe)
    if rows.dtype.kind not in "biuf":
        return of_rows(rows.tolist(), listed)
    return _of_dense(rows, listed, stack, describe)


def _listed(labels: Any, rows: int) -> list[Any]:
    shape = getattr(labels, "shape", (0,))
    if isinstance(labels, str) or not shape or shape[1:] not in ((), (1,)):
        detail = "`labels` must hold one label for each row. To name their column, use `label`."
        raise RefusedError("bad_data", detail)
    if len(shape) == 2:
        import numpy as np

        labels = np.asarray(labels)[:, 0]
    listed = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    if len(listed) != rows:
        detail = f"There are {count(rows, 'row')} and {count(len(listed), 'label')}."
        raise RefusedError("label_count", f"{detail} Give one label for each row.")
    return [label.item() if hasattr(label, "item") else label for label in listed]


def _of_frame(
    table: Any,
    labels: list[Any] | None,
    options: Mapping[str, Any],
    stack: ExitStack,
    is_training: bool,
) -> Body:
    from oddsmith.client.frames import categories, of_table

    body = of_table(table, labels, stack)
    if is_training and (names := categories(table, options, labels is not None)):
        named = {"categorical": [*options.get("categorical", ()), *names]}
        return replace(body, options={**body.options, **named})
    return body


def _of_sparse(
    matrix: Any, labels: list[Any] | None, stack: ExitStack, describe: Describe | None
) -> Body:
    from oddsmith.client.arrays import as_libsvm, named_entries

    if describe is None:
        return as_libsvm(matrix, labels, None)
    model = describe()
    if isinstance(model, ModelInfo) and model.reading and model.reading.format == "libsvm":
        if model.columns and len(model.columns) != matrix.shape[1]:
            raise RefusedError(
                "wrong_width",
                f"The matrix has {count(matrix.shape[1], 'column')}, but the model takes "
                f"{len(model.columns):,}. If they differ only at the end, `resize` the matrix.",
            )
        return as_libsvm(matrix, labels, model.reading.first_index or 0)
    if isinstance(model, ModelInputs) and model.columns is None:
        # A predict key is not told the index base, and this model is too wide for dense rows.
        return of_rows(named_entries(matrix), labels)
    return _of_dense(matrix, labels, stack, describe)


def _of_dense(
    matrix: Any, labels: list[Any] | None, stack: ExitStack, describe: Describe | None
) -> Body:
    from oddsmith.client.arrays import as_npy, as_numbers

    numbers = None if labels is None else as_numbers(labels)
    if labels is None or numbers is not None:
        return as_npy(matrix, numbers)
    from oddsmith.client.frames import of_table, table_of_columns

    # Parquet's columns are matched by name, so they take the model's.
    names = [column.name for column in (describe().columns if describe else None) or ()]
    if len(names) != matrix.shape[1]:
        names = [f"x{place + 1}" for place in range(matrix.shape[1])]
    dense = matrix.toarray() if hasattr(matrix, "toarray") else matrix
    dtype = float if dense.dtype.kind == "b" else dense.dtype.newbyteorder("=")
    columns = [column.astype(dtype) for column in dense.T]
    return of_table(table_of_columns(columns, names), labels, stack)
