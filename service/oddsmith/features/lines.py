"""Numbers that are features as they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddsmith.core.arrays import Floats, Ints, Mask, Matrix
from oddsmith.features.input_rows import InputRows, NumberColumns
from oddsmith.features.term import Names, Term


@dataclass(frozen=True)
class Lines(Term):
    """One straight line for each numeric input. They are one term, as there may be millions."""

    seen: NumberColumns

    @property
    def columns(self) -> Sequence[int] | Ints:
        return self.seen.columns

    @property
    def width(self) -> int:
        return len(self.columns)

    def names(self, names: Names) -> list[str]:
        return [names[int(column)] for column in self.columns]

    def label(self, names: Names, feature: int) -> str:
        return names[int(self.columns[feature])]

    def transform(self, rows: InputRows) -> Matrix:
        return rows.filled()

    def owners(self) -> Ints:
        return np.asarray(self.columns, np.intp)

    def amounts(self) -> Mask:
        return np.ones(self.width, bool)

    def spans(self) -> Floats:
        return self.seen.high - self.seen.low

    def typical(self) -> Floats:
        return self.seen.mean

    def contributions(self, rows: InputRows, weights: Floats, means: Floats, own: Ints) -> Floats:
        return np.asarray((self.transform(rows) - means) * weights[own])
