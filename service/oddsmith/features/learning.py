"""Learning an encoder from the training rows, and encoding rows as blocks."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from oddsmith.columns.levels import Spellings, spellings
from oddsmith.columns.records import Records
from oddsmith.columns.table_schema import TableSchema
from oddsmith.core.arrays import Floats, Ints, Matrix
from oddsmith.core.dataset import Block, Dataset
from oddsmith.core.moments import Moments, moments, moments_of_present
from oddsmith.errors import InvalidError
from oddsmith.features.category import Category
from oddsmith.features.encoder import Encoder
from oddsmith.features.input_rows import NumberColumns
from oddsmith.features.lines import Lines
from oddsmith.features.polynomial import Polynomial, monomial_count
from oddsmith.features.sparse_indexes import SparseIndexes, SparseNumbers
from oddsmith.features.term import Term
from oddsmith.limits import MAX_POLYNOMIAL_TERMS
from oddsmith.readers.numerals import Numerals


@dataclass(frozen=True)
class Design:
    """The options that shape the features."""

    degree: int
    standardize: bool
    intercept: bool
    penalised: bool


@dataclass(frozen=True)
class _Seen:
    """What some rows hold in each column."""

    spread: Moments
    low: Floats
    high: Floats
    missing: Ints
    level_weights: list[Spellings]
    level_rows: list[Spellings]

    @classmethod
    def of(cls, x: Matrix, records: Records) -> "_Seen":
        missing = np.zeros(x.shape[1], np.int64)
        if isinstance(x, np.ndarray):
            low, high = np.fmin.reduce(x), np.fmax.reduce(x)
            if (gaps := np.isnan(x)).any():
                missing = gaps.sum(axis=0)
            spread = (moments_of_present if missing.any() else moments)(x, records.weight)
        else:
            low, high = np.zeros(x.shape[1]), np.zeros(x.shape[1])
            np.minimum.at(low, x.indices, x.data)
            np.maximum.at(high, x.indices, x.data)
            spread = moments(x, records.weight)
        weights = [spellings(strings, records.weight) for strings in records.strings]
        return cls(
            spread, low, high, missing, weights, [spellings(strings) for strings in records.strings]
        )

    def merge(self, other: "_Seen") -> "_Seen":
        """It adds to this one's counts in place."""
        ours, theirs = self.level_weights + self.level_rows, other.level_weights + other.level_rows
        for total, part in zip(ours, theirs, strict=True):
            Counter.update(total, part)
        return _Seen(
            self.spread.merge(other.spread),
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            self.missing + other.missing,
            self.level_weights,
            self.level_rows,
        )


def learn_encoder(schema: TableSchema, data: Dataset[Records], design: Design) -> Encoder:
    """Choose and fit the terms, from these rows alone."""
    layout, used = schema.layout, schema.used
    _check_degree(len(layout.number_columns), design.degree)
    seen = data.reduce(
        lambda part: _Seen.of(used.narrow(part.numbers) if used else part.numbers, part),
        _Seen.merge,
    )
    low, high = np.nan_to_num(seen.low), np.nan_to_num(seen.high)
    # Clipping undoes the rounding that would make a constant column vary once it is filled.
    found = np.clip(seen.spread.mean, low, high), low, high, seen.missing
    if used:
        sparse = SparseNumbers(used.places + 1, *found, used, layout.reading.first_index or 0)
        return Encoder(layout, sparse, (SparseIndexes(sparse),))
    numbers = NumberColumns(layout.number_columns, *found)
    terms: list[Term] = [Lines(numbers)]
    if design.degree > 1:
        centre = numbers.mean * (design.standardize and design.intercept)
        scale = np.where(design.standardize & ~seen.spread.constant, seen.spread.deviation, 1.0)
        terms = [Polynomial(numbers, design.degree, centre, scale)]
    for at, column in enumerate(layout.category_columns):
        # With no penalty, a full set of indicators would repeat the intercept, or the first set.
        drop_first = not design.penalised and (design.intercept or at > 0)
        counts = seen.level_weights[at], seen.level_rows[at]
        terms.append(Category.learn(column, *counts, schema.numerals, drop_first))
    return Encoder(layout, numbers, tuple(terms))


def encode(encoder: Encoder, records: Records, numerals: Numerals) -> Block:
    x = encoder.encode(encoder.rows(records.numbers, records.strings, numerals))
    if encoder.degree > 1 and not np.isfinite(x if isinstance(x, np.ndarray) else x.data).all():
        raise InvalidError(
            "out_of_range",
            "Products of the columns are too large for a float. Lower `degree`, or leave "
            "`standardize` on.",
        )
    return Block(x, records.y, records.weight, records.rows)


def _check_degree(columns: int, degree: int) -> None:
    if degree > 1 and not columns:
        raise InvalidError(
            "inapplicable_option", "`degree` applies to numeric columns; there are none."
        )
    if degree > 1 and (terms := monomial_count(columns, degree)) > MAX_POLYNOMIAL_TERMS:
        raise InvalidError(
            "too_many_terms",
            f"`degree={degree}` on {columns:,} numeric columns makes {terms:,} terms, and the "
            f"limit is {MAX_POLYNOMIAL_TERMS:,}. Lower `degree`, or `ignore` some columns.",
        )
