"""An order for more rows than are worth gathering. Each block works out its own rows' places."""

from dataclasses import dataclass

import numpy as np

from oddsmith.columns.table_schema import Records
from oddsmith.core.arrays import Ints
from oddsmith.core.dataset import Dataset, collect, uniform
from oddsmith.schemas.options import TrainOptions

_RUN = 256


@dataclass(frozen=True)
class RowRanks:
    """By stratum, and within each as in the file, but for a shuffle of each run of its rows.

    It does not depend on where the blocks begin.
    """

    sizes: Ints
    """Of the strata: the classes, or else all rows."""
    earlier: dict[int, Ints]
    """For each block, by its first row: how many rows of each stratum come before it."""
    seed: int | None

    @classmethod
    def of(cls, data: Dataset[Records], classes: int, options: TrainOptions) -> "RowRanks":
        width = classes if options.shuffle else 1

        def count(part: Records) -> tuple[int, Ints]:
            return int(part.rows[0]), np.bincount(strata(part, width), minlength=width)

        firsts, counts = zip(*collect(data, count), strict=True)
        ends = np.cumsum(counts, axis=0)
        earlier = dict(zip(firsts, ends - counts, strict=True))
        return cls(ends[-1], earlier, options.seed if options.shuffle else None)

    def find(self, part: Records) -> tuple[Ints, Ints]:
        """Each row's stratum, and its place in that stratum."""
        own = strata(part, len(self.sizes))
        places = np.empty(len(own), np.int64)
        for stratum, size in zip(*np.unique(own, return_counts=True), strict=True):
            start = self.earlier[int(part.rows[0])][stratum]
            low = start - start % _RUN
            span = np.arange(low, min(self.sizes[stratum], -(-(start + size) // _RUN) * _RUN))
            if self.seed is not None:
                luck = uniform(self.sizes[:stratum].sum() + span, self.seed)
                span = span[np.lexsort((luck, span // _RUN))]
            places[own == stratum] = span[start - low :][:size]
        return own, places


def strata(part: Records, classes: int) -> Ints:
    """Each row's class. Regression has one."""
    return part.y if classes > 1 else np.zeros(len(part.rows), np.intp)
