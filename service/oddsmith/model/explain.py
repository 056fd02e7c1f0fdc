"""What each of the user's columns adds to a row's score, beside the average training row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.columns.levels import MISSING
from oddsmith.core.arrays import Floats, Ints, Matrix
from oddsmith.errors import InvalidError
from oddsmith.features.encoder import Encoder
from oddsmith.features.features import category_features, number_features
from oddsmith.features.polynomial import Polynomial
from oddsmith.model.model import FittedModel
from oddsmith.model.scoring import Scored
from oddsmith.readers.faults import where
from oddsmith.readers.table import Table

_LONGEST_VALUE = 200
_LARGEST = 1e290
"""Beyond this, the model scores a row by its direction alone."""


@dataclass(frozen=True)
class Explained:
    """For each of some rows. The lists of lists have the largest contribution first."""

    bases: list[float]
    columns: list[list[str]]
    values: list[list[float | str | None]]
    contributions: list[list[float]]
    rests: list[float]

    def rows(self) -> Iterator[tuple[float, Iterator[tuple[str, Any, float]], float]]:
        """The base, each `(column, value, contribution)`, and the rest."""
        parts = map(zip, self.columns, self.values, self.contributions)
        return zip(self.bases, parts, self.rests, strict=True)


class Explainer:
    """Its columns are the numeric inputs, and then the categories."""

    def __init__(self, model: FittedModel, table: Table, most: int) -> None:
        encoder, layout = model.encoder, model.encoder.layout
        self._model, self._table = model, table
        self._means = _typical_row(encoder) if model.feature_means is None else model.feature_means
        with np.errstate(over="ignore", invalid="ignore"):
            self._bases = model.coefficients @ self._means + model.intercepts
        self._shares = _shares(encoder.polynomial) if encoder.polynomial else None
        self._columns = (
            encoder.used.places + 1
            if encoder.used
            else np.array([*layout.number_columns, *layout.category_columns])
        )
        self.size = min(most, len(self._columns))
        """How many contributions each row gets."""

    @np.errstate(over="ignore", invalid="ignore")
    def explain(self, scored: Scored) -> Explained:
        """Of the only score, or of the predicted class's."""
        encoder, outputs = self._model.encoder, scored.margin.argmax(axis=0)
        if encoder.used:
            top, parts, numbers = self._of_sparse(encoder.used.narrow(scored.numbers), outputs)
            values = np.where(np.isnan(numbers), np.array(None), numbers)
        else:
            top, parts, values = self._of_dense(scored, outputs)
        bases = self._bases[outputs]
        sound = np.abs(parts).sum(axis=1) + np.abs(bases) < _LARGEST
        if not sound.all():
            location, line = where(self._table, scored.extra.first_row + int(sound.argmin()))
            detail = f"{location} has values too large to explain. Check its units."
            raise InvalidError("out_of_range", detail, line)
        rests = scored.margin.max(axis=0) - bases - parts.sum(axis=1)
        if self.size == len(self._columns):
            rests[:] = 0  # What is left is rounding.
        shown, places = np.unique(top, return_inverse=True)
        names = np.array([encoder.layout.names[at] for at in self._columns[shown].tolist()], object)
        return Explained(
            bases.tolist(),
            names[places.reshape(top.shape)].tolist(),
            values.tolist(),
            (parts + 0.0).tolist(),  # Adding 0 turns -0 into 0.
            rests.tolist(),
        )

    def _of_dense(self, scored: Scored, outputs: Ints) -> tuple[Ints, Floats, np.ndarray]:
        encoder, weights, means = self._model.encoder, self._model.coefficients, self._means
        numbers, numeric = np.asarray(scored.numbers), encoder.is_numeric
        terms = np.where(np.isnan(numbers), encoder.numbers.mean, numbers)
        if encoder.polynomial:
            terms = encoder.polynomial.expand(terms)
        own = (terms - means[numeric]) * weights[:, numeric][outputs]
        columns = [own if self._shares is None else own @ self._shares]
        for category, features, codes in zip(
            encoder.categories, category_features(encoder), scored.codes, strict=True
        ):
            levels = weights[:, features]
            # The added weight, 0, is that of a row that sets no indicator.
            effects = np.pad(levels, ((0, 0), (0, 1))) - (levels @ means[features])[:, None]
            columns.append(effects[outputs, np.maximum(category.indicators(codes), -1)])
        parts = np.column_stack(columns)
        top = _largest(parts, self.size)

        values = np.full(top.shape, None, object)
        rows, ranks = np.nonzero(top < numbers.shape[1])
        given = numbers[rows, top[rows, ranks]]
        values[rows, ranks] = np.where(np.isnan(given), np.array(None), given)
        for at, (strings, codes) in enumerate(zip(scored.strings, scored.codes, strict=True)):
            rows, ranks = np.nonzero((top == numbers.shape[1] + at) & (codes != MISSING)[:, None])
            cells = strings.codes[rows].tolist()
            values[rows, ranks] = [strings.levels[cell].strip()[:_LONGEST_VALUE] for cell in cells]
        return top, np.take_along_axis(parts, top, axis=1), values

    def _of_sparse(self, x: Matrix, outputs: Ints) -> tuple[Ints, Floats, Floats]:
        """An absent index counts too, as 0 is not its mean; but only the largest can be shown."""
        assert not isinstance(x, np.ndarray)
        top = np.empty((len(outputs), self.size), np.intp)
        parts, values = np.empty(top.shape), np.empty(top.shape)
        enough = min(self.size + int(np.diff(x.indptr).max()), x.shape[1])
        scratch = np.zeros(x.shape[1])
        for output in np.unique(outputs):
            weights = self._model.coefficients[output]
            absent = -np.abs(weights * self._means)
            leading = np.argpartition(absent, enough - 1)[:enough]
            leading = leading[np.argsort(absent[leading], kind="stable")]
            for row in np.flatnonzero(outputs == output):
                entries = slice(x.indptr[row], x.indptr[row + 1])
                held = x.indices[entries]
                places = np.union1d(held, leading[: self.size + len(held)])
                scratch[held] = x.data[entries]
                given = scratch[places]
                scratch[held] = 0
                own = np.where(np.isnan(given), 0, given - self._means[places]) * weights[places]
                best = _largest(own, self.size)
                top[row], parts[row], values[row] = places[best], own[best], given[best]
        return top, parts, values


def _largest(parts: Floats, size: int) -> Ints:
    """Along the last axis; a part that is not a number comes first, and so is noticed."""
    sizes = np.where(np.isnan(parts), np.inf, np.abs(parts))
    return np.argsort(-sizes, axis=-1, kind="stable")[..., :size]


def _shares(polynomial: Polynomial) -> Floats:
    """(terms, numbers): a product goes to its columns in equal parts, their Shapley values."""
    shares = np.zeros((len(polynomial.terms), len(polynomial.centre)))
    for row, term in zip(shares, polynomial.terms, strict=True):
        row[list(term)] = 1 / len(set(term))
    return shares


def _typical_row(encoder: Encoder) -> Floats:
    """Numbers at their means, and levels in equal shares: exact for numbers of degree 1."""
    means = encoder.numbers.mean
    if not (encoder.categories or encoder.polynomial):
        return means
    row = np.empty(encoder.width)
    if encoder.polynomial:
        row[encoder.is_numeric] = encoder.polynomial.expand(means[None])[0]
    else:
        row[number_features(encoder)] = means
    for category, features in zip(encoder.categories, category_features(encoder), strict=True):
        row[features] = 1 / (category.width + category.drop_first)
    return row
