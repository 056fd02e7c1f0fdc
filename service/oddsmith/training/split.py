"""Holding rows out, once or in folds: by default shuffled and stratified, and always repeatable."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from oddsmith.columns.table_schema import Records
from oddsmith.core.arrays import Ints, Mask
from oddsmith.core.dataset import Dataset, collect, uniform
from oddsmith.errors import InvalidError, count
from oddsmith.schemas.options import TrainOptions
from oddsmith.training.row_ranks import RowRanks, strata

Split = tuple[Dataset[Records], Dataset[Records]]
"""The rows to train on, and those held out."""

_Rule = Callable[[Ints, Ints], Ints]
"""From units' strata, and their places in them, to their folds."""

_NEVER = -1
_GATHERED_ROWS = 1 << 20


@dataclass(frozen=True)
class _Gathered:
    """What is held out whole, groups or else rows, listed in this process."""

    keys: Ints
    """Each entry's group, or else its row. An entry is a unit's rows of one class."""
    y: Ints
    of_entry: Ints
    sizes: Ints
    """Of the strata."""
    order: Ints
    """By stratum, and within each at random or as in the file."""

    @classmethod
    def of(cls, data: Dataset[Records], classes: int, options: TrainOptions) -> "_Gathered":
        def entries(part: Records) -> list[Ints]:
            columns = _keys(part), strata(part, classes), part.rows, np.ones_like(part.rows)
            return [_distinct([np.array(columns)])]

        keys, y, rows, counts = _distinct(data.reduce(entries, _joined))
        first = np.full(len(units := np.unique(keys)), rows.max())
        np.minimum.at(first, of_entry := np.searchsorted(units, keys), rows)
        if not options.shuffle:
            return cls(keys, y, of_entry, np.array([len(first)]), np.argsort(first))
        # A group counts for the rarest class in it.
        rarity = np.argsort(np.argsort(-np.bincount(y, counts), kind="stable"))
        np.maximum.at(own := np.zeros(len(first), np.intp), of_entry, rarity[y])
        order = np.lexsort((uniform(first, options.seed), own))
        return cls(keys, y, of_entry, np.bincount(own), order)

    def splits(
        self, data: Dataset[Records], rule: _Rule, options: TrainOptions, option: str
    ) -> Iterator[Split]:
        own = np.repeat(np.arange(len(self.sizes)), self.sizes)
        of_unit = np.empty(len(own), np.int16)
        of_unit[self.order] = rule(own, np.arange(len(own)) - _starts(self.sizes)[own])
        met = _met(self.y, of_unit[self.of_entry], self.y.max() + 1, of_unit.max() + 1)
        of_unit[self.of_entry[_lost(met, options, option)[self.y]]] = _NEVER
        if of_unit.max() == _NEVER:
            raise _holds_none(option, sum(collect(data, lambda part: len(part.rows))))
        of_key = np.full(self.keys[-1] + 1, _NEVER, np.int16)
        of_key[self.keys] = of_unit[self.of_entry]
        folds = np.unique(of_unit[of_unit != _NEVER])
        return (_split(data, lambda part: of_key[_keys(part)], fold) for fold in folds)


@dataclass(frozen=True)
class _InPlace:
    """Rows that stay where they are: only counts travel."""

    places: RowRanks
    classes: int

    @property
    def sizes(self) -> Ints:
        return self.places.sizes

    def splits(
        self, data: Dataset[Records], rule: _Rule, options: TrainOptions, option: str
    ) -> Iterator[Split]:
        find, classes = self.places.find, self.classes

        def pairs(part: Records) -> set[tuple[int, int]]:
            met = _met(strata(part, classes), folds := rule(*find(part)), classes, folds.max() + 1)
            return {(y, column + _NEVER) for y, column in np.argwhere(met).tolist()}

        y, folds = np.array(list(data.reduce(pairs, lambda a, b: a | b))).T
        lost = _lost(_met(y, folds, classes, folds.max() + 1), options, option)
        if not len(used := np.unique(folds[~lost[y] & (folds != _NEVER)])):
            raise _holds_none(option, int(self.sizes.sum()))

        def fold_of(part: Records) -> Ints:
            return np.where(lost[strata(part, classes)], _NEVER, rule(*find(part)))

        return (_split(data, fold_of, fold) for fold in used)


def hold_out(data: Dataset[Records], options: TrainOptions) -> Split:
    """By `test_fraction`. With `group` that is the share of the groups."""
    units = _units(data, options)
    sizes = units.sizes
    quotas = np.clip(_apportion(sizes, options.test_fraction), 0, np.maximum(sizes - 1, 0))
    # Places that are shuffled only locally need a share of every stretch.
    is_spread = options.shuffle and isinstance(units, _InPlace)

    def rule(own: Ints, places: Ints) -> Ints:
        size, quota = sizes[own], quotas[own].astype(float)
        if is_spread:
            return np.where((places + 1) * quota // size > places * quota // size, 0, _NEVER)
        return np.where(size - places <= quota, 0, _NEVER)

    return next(units.splits(data, rule, options, f"`test_fraction={options.test_fraction:g}`"))


def cross_splits(
    data: Dataset[Records], options: TrainOptions, folds: int, option: str
) -> Iterator[Split]:
    """Without `shuffle`, each fold is a run of the file. `option` is what asked for them."""
    units = _units(data, options)
    size, starts, shuffle = int(units.sizes.sum()), _starts(units.sizes), options.shuffle
    if size < folds:
        have = count(size, "row" if options.group is None else "group")
        raise _unfit(option, f"needs {folds} folds, and there is only room for {have}")

    def rule(own: Ints, places: Ints) -> Ints:
        return (starts[own] + places) % folds if shuffle else places * folds // size

    return units.splits(data, rule, options, option)


def _units(data: Dataset[Records], options: TrainOptions) -> _Gathered | _InPlace:
    is_class = options.task == "classification"
    rows, last = data.reduce(
        lambda part: (len(part.rows), int(part.y.max()) if is_class else 0),
        lambda left, right: (left[0] + right[0], max(left[1], right[1])),
    )
    if options.group is None and rows > _GATHERED_ROWS:
        return _InPlace(RowRanks.of(data, last + 1, options), last + 1)
    return _Gathered.of(data, last + 1, options)


def _keys(part: Records) -> Ints:
    return part.rows if part.group is None else part.group


def _distinct(tables: list[Ints]) -> Ints:
    """(4, entries) of key, class, first row and count, with each key and class once, in order."""
    table = np.hstack(tables)
    table = table[:, np.lexsort(table[2::-1])]
    starts = np.flatnonzero(np.append(True, np.diff(table[:2]).any(axis=0)))
    return np.vstack([table[:3, starts], np.add.reduceat(table[3], starts)])


def _joined(left: list[Ints], right: list[Ints]) -> list[Ints]:
    """Repeats are dropped whenever the entries have doubled."""
    tables = left + right
    return [_distinct(tables)] if sum(one.size for one in tables) >= 2 * left[0].size else tables


def _starts(sizes: Ints) -> Ints:
    return np.cumsum(sizes) - sizes


def _met(y: Ints, of_row: Ints, classes: int, folds: int) -> Mask:
    """(classes, 1 + folds): which classes have rows that are never held out, and in each fold."""
    met = np.zeros((classes, 1 + folds), bool)
    met[y, of_row - _NEVER] = True
    return met


def _lost(met: Mask, options: TrainOptions, option: str) -> Mask:
    """The classes that one fold would hold out whole. They must keep their rows to train on."""
    lost: Mask = (met.sum(axis=1) == 1) & ~met[:, 0]
    if lost.any() and not options.shuffle:
        raise _unfit(option, "holds out every row of a class, as `shuffle` is false")
    return lost


def _split(data: Dataset[Records], fold_of: Callable[[Records], Ints], fold: int) -> Split:
    return (
        data.map(lambda records: records.take(fold_of(records) != fold)),
        data.map(lambda records: records.take(fold_of(records) == fold)),
    )


def _apportion(sizes: Ints, fraction: float) -> Ints:
    """Whole shares that add up to the fraction of all units, by the largest remainders."""
    quotas, remainders = np.divmod(sizes * fraction, 1)
    spare = round(sizes.sum() * fraction) - int(quotas.sum())
    quotas[np.argsort(-remainders, kind="stable")[:spare]] += 1
    return np.asarray(quotas, np.intp)


def _holds_none(option: str, rows: int) -> InvalidError:
    return _unfit(option, f"holds none of the {count(rows, 'row')} out")


def _unfit(option: str, fault: str) -> InvalidError:
    return InvalidError("bad_option", f"{option} {fault}. Change it, or send more rows.")
