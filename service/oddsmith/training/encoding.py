"""Fitting the Encoder to the training rows, and encoding rows as blocks."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from oddsmith.columns.levels import Spellings, spellings
from oddsmith.columns.table_schema import Records, TableSchema
from oddsmith.core.arrays import Floats, Ints, Matrix
from oddsmith.core.dataset import Block, Dataset
from oddsmith.core.moments import Moments, moments, moments_of_present
from oddsmith.errors import InvalidError
from oddsmith.features.category import Category
from oddsmith.features.encoder import Encoder, NumberColumns
from oddsmith.features.polynomial import Polynomial, term_count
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


def fit_encoder(schema: TableSchema, data: Dataset[Records], design: Design) -> Encoder:
    _check_degree(len(schema.layout.number_columns), design.degree)
    used = schema.used
    seen = data.reduce(
        lambda part: _Seen.of(used.narrow(part.numbers) if used else part.numbers, part),
        _Seen.merge,
    )
    low, high = np.nan_to_num(seen.low), np.nan_to_num(seen.high)
    # Clipping undoes the rounding that would make a constant column vary once it is filled.
    numbers = NumberColumns(np.clip(seen.spread.mean, low, high), low, high, seen.missing)
    categories = tuple(
        # With no penalty, a full set of indicators would repeat the intercept, or the first set.
        Category.of(
            weights, rows, schema.numerals, not design.penalised and (design.intercept or at > 0)
        )
        for at, (weights, rows) in enumerate(zip(seen.level_weights, seen.level_rows, strict=True))
    )
    polynomial = None
    if design.degree > 1:
        centred = design.standardize and design.intercept
        scaled = design.standardize & ~seen.spread.constant
        polynomial = Polynomial(
            design.degree, numbers.mean * centred, np.where(scaled, seen.spread.deviation, 1.0)
        )
    return Encoder(schema.layout, numbers, categories, polynomial, used)


def encode(encoder: Encoder, records: Records, numerals: Numerals) -> Block:
    pairs = zip(encoder.categories, records.strings, strict=True)
    x = encoder.encode(
        records.numbers, [each.levels.codes(strings, numerals) for each, strings in pairs]
    )
    if encoder.polynomial and not np.isfinite(x if isinstance(x, np.ndarray) else x.data).all():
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
    if degree > 1 and (terms := term_count(columns, degree)) > MAX_POLYNOMIAL_TERMS:
        raise InvalidError(
            "too_many_terms",
            f"`degree={degree}` on {columns:,} numeric columns makes {terms:,} terms, and the "
            f"limit is {MAX_POLYNOMIAL_TERMS:,}. Lower `degree`, or `ignore` some columns.",
        )
