"""Holding rows out: shuffled, stratified by class, and the same for the same seed."""

import numpy as np

from oddsmith.core.dataset import Dataset, collect, uniform
from oddsmith.errors import InvalidError, count
from oddsmith.tables.sheet import Records


def hold_out(
    data: Dataset[Records], fraction: float, seed: int, stratified: bool
) -> tuple[Dataset[Records], Dataset[Records]]:
    """The rows to train on, and those held out. Every class keeps a row to train on."""
    parts = collect(data, lambda records: (records.rows, records.y))
    rows, y = map(np.concatenate, zip(*parts, strict=True))
    strata = y if stratified else np.zeros(len(y), np.intp)
    sizes = np.bincount(strata)
    quotas = np.minimum(_apportion(sizes, fraction), sizes - (1 if stratified else 2))
    if quotas.max() < 1:
        raise InvalidError(
            "bad_option",
            f"`test_fraction={fraction:g}` of {count(len(y), 'row')} holds none out. Raise it, or "
            "leave it out.",
        )
    order = np.lexsort((uniform(rows, seed), strata))
    rank = np.arange(len(y)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    held = np.zeros(rows[-1] + 1, bool)
    held[rows[order[rank < np.repeat(quotas, sizes)]]] = True
    return (
        data.map(lambda records: records.take(~held[records.rows])),
        data.map(lambda records: records.take(held[records.rows])),
    )


def _apportion(sizes: np.ndarray, fraction: float) -> np.ndarray:
    """Whole shares that add up to the fraction of all rows, by the largest remainders."""
    quotas, remainders = np.divmod(sizes * fraction, 1)
    spare = round(sizes.sum() * fraction) - int(quotas.sum())
    quotas[np.argsort(-remainders, kind="stable")[:spare]] += 1
    return np.asarray(quotas, np.intp)
