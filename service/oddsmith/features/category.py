"""One category column's indicators."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from oddsmith.columns.levels import MISSING, UNSEEN, Levels
from oddsmith.core.arrays import Ints
from oddsmith.limits import MAX_LEVELS
from oddsmith.readers.numerals import Numerals


@dataclass(frozen=True)
class Category:
    """The indicators are the levels in order, then the pool of rare ones, then a missing value."""

    levels: Levels
    pooled: int
    """How many rare levels share one indicator."""
    missing: int
    """How many training rows had no value."""
    drop_first: bool

    @classmethod
    def of(
        cls, weights: Mapping[str, float], rows: Mapping[str, int], numerals: Numerals, drop: bool
    ) -> "Category":
        """From the weight and the number of rows of each spelling."""
        levels = Levels.of(weights, numerals)
        places = np.array([levels.find(cell, numerals) for cell in weights], np.intp)
        missing = sum(rows[cell] for cell, at in zip(weights, places, strict=True) if at == MISSING)
        pooled = max(0, len(levels) - MAX_LEVELS)
        if pooled:
            sizes = np.bincount(places + 1, list(weights.values()))[1:]
            commonest = np.sort(np.argsort(-sizes, kind="stable")[:MAX_LEVELS])
            levels = Levels(tuple(levels.values[place] for place in commonest))
        return cls(levels, pooled, missing, drop)

    @property
    def width(self) -> int:
        return len(self.levels) + bool(self.pooled) + bool(self.missing) - self.drop_first

    def names(self, column: str) -> list[str]:
        levels = [*self.levels.values, *["(other)"] * bool(self.pooled)]
        levels += ["(missing)"] * bool(self.missing)
        return [f"{column}={level}" for level in levels[self.drop_first :]]

    def indicators(self, codes: Ints) -> Ints:
        """The indicator that each row's level sets, or a negative number for none."""
        size = len(self.levels)
        places = np.arange(size + 2)
        places[UNSEEN] = size if self.pooled else -1
        places[MISSING] = size + bool(self.pooled) if self.missing else -1
        return (places - self.drop_first)[codes]
