"""Holding rows out, once or in folds: by default shuffled and stratified, and always repeatable."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oddsmith.core.arrays import Ints, Mask
from oddsmith.core.dataset import Dataset, collect, uniform
from oddsmith.errors import InvalidError, count
from oddsmith.schemas.options import TrainOptions
from oddsmith.tables.sheet import Records

Split = tuple[Dataset[Records], Dataset[Records]]
"""The rows to train on, and those held out."""

_NEVER = -1


@dataclass(frozen=True)
class _Units:
    """What is held out whole: groups, or else rows."""

    rows: Ints
    y: Ints
    of_row: Ints
    strata: Ints
    order: Ints
    """By stratum, and within each at random or as in the file."""

    @classmethod
    def of(cls, data: Dataset[Records], options: TrainOptions) -> "_Units":
        parts = collect(
            data, lambda part: (part.rows, part.y, part.rows if part.group is None else part.group)
        )
        rows, y, groups = map(np.concatenate, zip(*parts, strict=True))
        y = y if options.task == "classification" else np.zeros(len(y), np.intp)
        _, first, of_row = np.unique(groups, return_index=True, return_inverse=True)
        strata = np.zeros(len(first), np.intp)
        if not options.shuffle:
            return cls(rows, y, of_row, strata, np.argsort(first))
        # A group counts for the rarest class in it.
        rarity = np.argsort(np.argsort(-np.bincount(y), kind="stable"))
        np.maximum.at(strata, of_row, rarity[y])
        return cls(
            rows, y, of_row, strata, np.lexsort((uniform(rows[first], options.seed), strata))
        )

    def splits(
        self, data: Dataset[Records], folds: Ints, options: TrainOptions, option: str
    ) -> Iterator[Split]:
        """`folds` has the fold of each unit in `order`. Every class keeps rows to train on."""
        of_unit = np.empty(len(folds), np.int16)
        of_unit[self.order] = folds
        first, last = np.full(self.y.max() + 1, folds.max()), np.full(self.y.max() + 1, _NEVER)
        np.minimum.at(first, self.y, of_unit[self.of_row].astype(first.dtype))
        np.maximum.at(last, self.y, of_unit[self.of_row].astype(last.dtype))
        if (lost := (first == last) & (last != _NEVER)).any():
            if not options.shuffle:
                raise _unfit(option, "holds out every row of a class, as `shuffle` is false")
            of_unit[self.of_row[lost[self.y]]] = _NEVER
        if of_unit.max() == _NEVER:
            raise _unfit(option, f"holds none of the {count(len(self.y), 'row')} out")
        of_row = np.full(self.rows[-1] + 1, _NEVER, np.int16)
        of_row[self.rows] = of_unit[self.of_row]
        return (_split(data, of_row == fold) for fold in np.unique(of_unit[of_unit != _NEVER]))


def hold_out(data: Dataset[Records], options: TrainOptions) -> Split:
    """By `test_fraction`. With `group` that is the share of the groups."""
    units = _Units.of(data, options)
    sizes = np.bincount(units.strata)
    quotas = np.clip(_apportion(sizes, options.test_fraction), 0, np.maximum(sizes - 1, 0))
    from_the_end = np.repeat(np.cumsum(sizes), sizes) - np.arange(sizes.sum())
    folds = np.where(from_the_end <= np.repeat(quotas, sizes), 0, _NEVER)
    return next(units.splits(data, folds, options, f"`test_fraction={options.test_fraction:g}`"))


def cross_splits(
    data: Dataset[Records], options: TrainOptions, folds: int, option: str
) -> Iterator[Split]:
    """Without `shuffle`, each fold is a run of the file. `option` is what asked for them."""
    units = _Units.of(data, options)
    size = len(units.order)
    if size < folds:
        have = count(size, "row" if options.group is None else "group")
        raise _unfit(option, f"needs {folds} folds, and there is only room for {have}")
    places = np.arange(size)
    return units.splits(
        data, places % folds if options.shuffle else places * folds // size, options, option
    )


def _split(data: Dataset[Records], held: Mask) -> Split:
    return (
        data.map(lambda records: records.take(~held[records.rows])),
        data.map(lambda records: records.take(held[records.rows])),
    )


def _apportion(sizes: Ints, fraction: float) -> Ints:
    """Whole shares that add up to the fraction of all units, by the largest remainders."""
    quotas, remainders = np.divmod(sizes * fraction, 1)
    spare = round(sizes.sum() * fraction) - int(quotas.sum())
    quotas[np.argsort(-remainders, kind="stable")[:spare]] += 1
    return np.asarray(quotas, np.intp)


def _unfit(option: str, fault: str) -> InvalidError:
    return InvalidError("bad_option", f"{option} {fault}. Change it, or send more rows.")
