"""Refuses a last row that sums up the others, which would pass for data."""

from collections.abc import Iterable, Iterator

import numpy as np

from oddsmith.core.arrays import Floats
from oddsmith.errors import InvalidError
from oddsmith.readers.table import Chunk, Table

_ROUNDING = 1e-4
_FEWEST_TERMS = 4
"""A sum of fewer values of like size, as in 1, 1, 2, may be chance."""


def refusing_totals(table: Table, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Pass chunks on, holding one back to refuse totals before they cause other faults."""
    sums: Floats | float = 0.0
    held = None
    for chunk in chunks:
        if held is not None:
            sums = _added(sums, np.asarray(held.numbers))
            yield held
        held = chunk
    if held is None:
        return
    numbers = np.asarray(held.numbers)
    if _is_totals(numbers[-1], _added(sums, numbers[:-1])):
        location, line = table.where(held.first_row + held.rows - 1)
        detail = (
            f"{location}, the last, holds the sums of the rows above it, so it looks like a row of "
            "totals. Remove it or, if it is data, move it up."
        )
        raise InvalidError("totals_row", detail, line)
    yield held


def _added(sums: Floats | float, numbers: Floats) -> Floats:
    """Add rows to the running sums: (2, columns), of the values and of their squares."""
    with np.errstate(over="ignore", invalid="ignore"):
        if (gaps := np.isnan(numbers)).any():
            numbers = np.where(gaps, 0, numbers)
        added = np.array([np.einsum("ij->j", numbers), np.einsum("ij,ij->j", numbers, numbers)])
        added += sums
    return added


def _is_totals(row: Floats, above: Floats) -> bool:
    sums, squares = above
    with np.errstate(over="ignore", invalid="ignore"):
        filled = np.abs(row) > 0
        is_sum = filled & (np.abs(row - sums) <= _ROUNDING * np.abs(row))
        stands_out = row**2 > _FEWEST_TERMS * squares
    return bool((is_sum & stands_out).any() and 2 * is_sum.sum() >= filled.sum())
