"""Products of numeric columns."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from oddsmith.core.arrays import Floats


def term_count(columns: int, degree: int) -> int:
    """Of degree 1 up to `degree`."""
    return math.comb(columns + degree, degree) - 1


@dataclass(frozen=True)
class Polynomial:
    """The terms of degree 1 up to `degree` in `(x - centre) / scale`, lowest degree first."""

    degree: int
    centre: Floats
    scale: Floats

    @cached_property
    def terms(self) -> list[tuple[int, ...]]:
        columns = range(len(self.centre))
        degrees = range(1, self.degree + 1)
        return [term for at in degrees for term in combinations_with_replacement(columns, at)]

    def expand(self, x: Floats) -> Floats:
        """(rows, terms). A product too large for a float is not finite."""
        width = len(self.centre)
        result = np.empty((len(x), len(self.terms)))
        with np.errstate(over="ignore", invalid="ignore"):
            result[:, :width] = (x - self.centre) / self.scale
            end = width
            for degree in range(2, self.degree + 1):
                lower_end = end
                for column in range(width):
                    # The terms of the degree below that hold no earlier column are its last ones.
                    size = math.comb(width - column + degree - 2, degree - 1)
                    lower = result[:, lower_end - size : lower_end]
                    np.multiply(lower, result[:, column, None], out=result[:, end : end + size])
                    end += size
        return result

    def names(self, columns: Sequence[str]) -> list[str]:
        """Formulas from which each term can be computed, such as `((a-2.5)/0.5)^2*b`."""
        factors = []
        for name, centre, scale in zip(columns, self.centre, self.scale, strict=True):
            factor = f"({name}{-centre:+.15g})" if centre else name
            factors.append(factor if scale == 1 else f"({factor}/{scale:.15g})")
        return [
            "*".join(
                factors[column] + (f"^{power}" if power > 1 else "")
                for column, power in Counter(term).items()
            )
            for term in self.terms
        ]
