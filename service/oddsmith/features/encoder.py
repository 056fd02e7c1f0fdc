"""Columns to features: learnt once in training, stored in the model, used by every route."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.columns.layout import Layout
from oddsmith.core.arrays import Floats, Ints, Mask, Matrix
from oddsmith.features.category import Category
from oddsmith.features.polynomial import Polynomial, term_count
from oddsmith.readers.sparse import UsedColumns, from_entries
from oddsmith.schemas.replies import Column

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FAR_SPANS = 3
_DENSE_FEATURES_PER_VALUE = 8
"""With more features than this for each value that a row holds, blocks are sparse."""


@dataclass(frozen=True)
class NumberColumns:
    """What training saw of each numeric input."""

    mean: Floats
    """It stands in for a missing value."""
    low: Floats
    high: Floats
    missing: Ints

    @cached_property
    def floor(self) -> Floats:
        """Below this, a value is far outside the training range."""
        return self._beyond(self.low, -1)

    @cached_property
    def ceiling(self) -> Floats:
        return self._beyond(self.high, 1)

    def _beyond(self, end: Floats, way: int) -> Floats:
        with np.errstate(over="ignore"):
            span = self.high - self.low
            return np.where(span > 0, end + way * _FAR_SPANS * span, way * np.inf)


@dataclass(frozen=True)
class Encoder:
    """Features follow the inputs' order, and products of numbers come last."""

    layout: Layout
    numbers: NumberColumns
    categories: tuple[Category, ...]
    polynomial: Polynomial | None
    used: UsedColumns | None = None
    """Of LIBSVM data. `numbers` and the features then cover these columns alone."""

    @cached_property
    def width(self) -> int:
        """The number of features."""
        degree = self.polynomial.degree if self.polynomial else 1
        indicators = sum(category.width for category in self.categories)
        return term_count(len(self.numbers.mean), degree) + indicators

    @cached_property
    def is_plain(self) -> bool:
        """Whether the inputs are the features."""
        return not (self.categories or self.polynomial or self.used)

    @cached_property
    def _places(self) -> tuple[Ints, Ints]:
        """The feature of each numeric term, and the first feature of each category."""
        is_category = np.isin(self.layout.inputs, self.layout.category_columns)
        widths = np.ones(len(is_category), np.intp)
        widths[is_category] = [category.width for category in self.categories]
        starts = np.cumsum(widths) - widths
        products = np.arange(widths.sum(), self.width)
        return np.concatenate([starts[~is_category], products]), starts[is_category]

    @property
    def is_numeric(self) -> Mask:
        """Which features are numbers, and not indicators."""
        if not self.categories:
            return np.ones(self.width, bool)
        return np.isin(np.arange(self.width), self._places[0])

    def encode(self, numbers: Matrix, codes: Sequence[Ints]) -> Matrix:
        """(rows, features), from the numeric inputs and each category's level codes."""
        if self.used:
            return self._encode_sparse(self.used.narrow(numbers))
        assert isinstance(numbers, np.ndarray)
        if np.count_nonzero(gaps := np.isnan(numbers)):
            numbers = np.where(gaps, self.numbers.mean, numbers)
        if self.polynomial:
            numbers = self.polynomial.expand(numbers)
        if not self.categories:
            return numbers
        terms, starts = self._places
        pairs = zip(self.categories, codes, strict=True)
        indicators = np.column_stack([category.indicators(code) for category, code in pairs])
        is_set = indicators >= 0
        features = np.where(is_set, indicators + starts, 0)
        if self.width <= _DENSE_FEATURES_PER_VALUE * (len(terms) + len(starts)):
            x = np.zeros((len(numbers), self.width))
            cells = features + self.width * np.arange(len(x))[:, None]
            x.ravel()[cells[is_set]] = 1
            x[:, terms] = numbers
            return x
        values = np.hstack([numbers, is_set])
        features = np.hstack([np.broadcast_to(terms, numbers.shape), features])
        stored = values != 0
        sparse = from_entries(values[stored], features[stored], stored.sum(axis=1), self.width)
        sparse.sort_indices()
        return sparse

    def _encode_sparse(self, x: "csr_array[Any]") -> Matrix:
        if (gaps := np.isnan(x.data)).any():
            x.data = np.where(gaps, self.numbers.mean[x.indices], x.data)
        return x

    def in_full(self, weights: Floats) -> Floats:
        """Weights for every feature that the user sees, from those for ours."""
        return self.used.widen(weights) if self.used else weights

    @property
    def full_width(self) -> int:
        return self.used.width if self.used else self.width

    def feature_names(self) -> list[str]:
        names = self.layout.names
        numeric = [names[column] for column in self.layout.number_columns]
        if self.used:
            return numeric
        if self.polynomial:
            numeric = self.polynomial.names(numeric)
        features = np.empty(self.width, object)
        terms, starts = self._places
        features[terms] = numeric
        for column, category, start in zip(
            self.layout.category_columns, self.categories, starts, strict=True
        ):
            features[start : start + category.width] = category.names(names[column])
        return list(features)

    def feature_columns(self) -> Ints:
        """The file's column behind each feature; for a product, that of its first factor."""
        if self.used:
            return self.used.places + 1
        terms, starts = self._places
        numeric = np.asarray(self.layout.number_columns, np.intp)
        if self.polynomial:
            numeric = numeric[[term[0] for term in self.polynomial.terms]]
        columns = np.empty(self.width, np.intp)
        columns[terms] = numeric
        for column, category, start in zip(
            self.layout.category_columns, self.categories, starts, strict=True
        ):
            columns[start : start + category.width] = column
        return columns

    def columns(self) -> list[Column]:
        names = self.layout.names
        if self.used:
            return [Column(name=name, type="number") for name in self.feature_names()]
        found = {
            column: Column(name=names[column], type="number", missing=int(missing))
            for column, missing in zip(
                self.layout.number_columns, self.numbers.missing, strict=True
            )
        }
        for column, category in zip(self.layout.category_columns, self.categories, strict=True):
            levels = [str(level) for level in category.levels.values]
            found[column] = Column(
                name=names[column], type="category", missing=category.missing, levels=levels
            )
        return [found[column] for column in self.layout.inputs]
