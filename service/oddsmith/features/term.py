"""The term: one summand of a model's score, made of a few columns. Each kind has its own file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from oddsmith.core.arrays import Floats, Ints, Mask, Matrix
from oddsmith.features.input_rows import Finding, InputRows
from oddsmith.schemas.replies import Notice


class Entries(NamedTuple):
    """Features that are mostly zero: row `i` has `values[i]` at `features[i]`, where not -1."""

    values: Floats
    features: Ints


Features: TypeAlias = "Matrix | Entries"
Names: TypeAlias = Sequence[str]
"""The name of each column of the training file."""


class Term(ABC):
    """A kind defines its columns, its features' names and `transform`. The rest has defaults."""

    @property
    @abstractmethod
    def columns(self) -> Sequence[int] | Ints:
        """The columns that it reads, counted in the training file."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of its features."""

    @abstractmethod
    def names(self, names: Names) -> list[str]:
        """Name its features."""

    @abstractmethod
    def transform(self, rows: InputRows) -> Features:
        """Compute its features, (rows, width)."""

    @property
    def per_row(self) -> int:
        """How many of its features a row can set."""
        return self.width

    def owners(self) -> Ints:
        """The column behind each feature; for a product, that of its first factor."""
        return np.full(self.width, self.columns[0])

    def products(self) -> Mask:
        """Which features are products of columns. They are listed after all others."""
        return np.zeros(self.width, bool)

    def amounts(self) -> Mask:
        """Which features are amounts, to be standardised, and not indicators."""
        return np.zeros(self.width, bool)

    def spans(self) -> Floats:
        """The training range of each feature that is in a column's own units, else NaN."""
        return np.full(self.width, np.nan)

    def typical(self) -> Floats:
        """Guess the features' means, for a model file that does not hold them."""
        return np.zeros(self.width)

    def label(self, names: Names, feature: int) -> str:
        """Name one feature for a reader."""
        return self.names(names)[feature]

    def contributions(self, rows: InputRows, weights: Floats, means: Floats, own: Ints) -> Floats:
        """Compute what each of its columns adds to each row's score: (rows, columns).

        `weights` is (outputs, width), and `own` is each row's output. The features' `means` add 0.
        Columns share a term in equal parts, their Shapley values.
        """
        x = self.transform(rows)
        if isinstance(x, Entries):
            scores = (weights[own[:, None], x.features] * x.values * (x.features >= 0)).sum(axis=1)
        else:
            scores = (x @ weights.T)[np.arange(len(rows)), own]
        shares = len(self.columns)
        return np.repeat((scores - (weights @ means)[own])[:, None] / shares, shares, axis=1)

    def check(self, rows: InputRows) -> Iterator[Finding]:
        """Find the rows that deserve a warning when they are scored."""
        yield from ()

    def notices(self, names: Names) -> Iterator[Notice]:
        """Say what a user should know of it after training."""
        yield from ()
