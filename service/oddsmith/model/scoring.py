"""A table's rows through a model, chunk by chunk: the one path that every route scores by."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from oddsmith.columns.levels import UNSEEN
from oddsmith.columns.matching import Match
from oddsmith.core.arrays import Floats, Ints, Matrix
from oddsmith.errors import InvalidError
from oddsmith.model.model import FittedModel
from oddsmith.model.row_checks import RowChecks
from oddsmith.readers.faults import not_a_number, where
from oddsmith.readers.table import Chunk, Strings, Table
from oddsmith.schemas.replies import Notice

_CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Scored:
    margin: Floats
    """(outputs, rows)"""
    extra: Chunk
    """The other columns that were asked for."""
    numbers: Matrix
    """The inputs as they were read, and each category's level codes."""
    strings: Sequence[Strings]
    codes: Sequence[Ints]


class Scorer:
    def __init__(self, model: FittedModel, table: Table, match: Match, strict: bool) -> None:
        self._model, self._table, self._match = model, table, match
        self._checks = RowChecks(model.encoder, table, strict)
        for notice in match.notices:
            self._checks.add(notice)

    def notices(self) -> list[Notice]:
        """About the rows scored so far."""
        return self._checks.notices()

    def score(
        self, numbers: Sequence[int] = (), strings: Sequence[int] = (), room: int = 0
    ) -> Iterator[Scored]:
        """Every row, along with these other columns. The caller makes `room` numbers of each."""
        model, match = self._model, self._match
        # Without names, a column that holds no classes is the only sign of a shifted layout.
        passed_over = []
        if match.by_position and model.classes and match.label not in (None, *strings):
            passed_over = [match.label or 0]
        all_numbers = [*numbers, *match.numbers] if numbers else match.numbers
        if numbers and isinstance(match.numbers, range):
            all_numbers = range(match.numbers.stop)
        inputs = len(match.strings)
        for chunk in self._table.chunks(all_numbers, [*match.strings, *strings, *passed_over]):
            if chunk.strays:
                strays = min(chunk.strays, key=lambda strays: strays.first_row)
                name = match.heading.names[strays.column]
                raise not_a_number(self._table, strays.first_row, name, strays.spellings[0])
            if passed_over and model.classes:
                unseen = model.classes.codes(chunk.strings[-1], self._table.numerals) == UNSEEN
                label = model.encoder.layout.label
                self._checks.strings(
                    "not_a_class", label, chunk.first_row, unseen, chunk.strings[-1]
                )
            own = chunk.numbers[:, len(numbers) :] if numbers else chunk.numbers
            extra_numbers = chunk.numbers[:, : len(numbers)]
            extra = Chunk(
                chunk.first_row, extra_numbers, chunk.strings[inputs : inputs + len(strings)]
            )
            yield from self._pieces(own, chunk.strings[:inputs], extra, room)

    def _pieces(
        self, numbers: Matrix, strings: Sequence[Strings], extra: Chunk, room: int
    ) -> Iterator[Scored]:
        """A short row of text can become thousands of products or classes, so chunks are cut."""
        model, encoder, first_row = self._model, self._model.encoder, extra.first_row
        pairs = zip(encoder.categories, strings, strict=True)
        codes = [category.levels.codes(cells, self._table.numerals) for category, cells in pairs]
        self._checks.numbers(first_row, numbers)
        self._checks.levels(first_row, strings, codes)
        terms = len(encoder.polynomial.terms) if encoder.polynomial else 0
        size = max(1, _CELLS_AT_ONCE // (terms + len(model.intercepts) + room))
        if extra.rows <= size:
            yield self._scored(numbers, strings, codes, extra)
            return
        for start in range(0, extra.rows, size):
            rows = slice(start, start + size)
            piece = Chunk(first_row + start, extra.numbers[rows], _cut(extra.strings, rows))
            yield self._scored(numbers[rows], _cut(strings, rows), [c[rows] for c in codes], piece)

    def _scored(
        self, numbers: Matrix, strings: Sequence[Strings], codes: Sequence[Ints], extra: Chunk
    ) -> Scored:
        margin = self._model.margin(self._model.encoder.encode(numbers, codes))
        if np.count_nonzero(finite := np.isfinite(margin)) < margin.size:
            location, line = where(self._table, extra.first_row + int(finite.all(axis=0).argmin()))
            detail = (
                f"{location} has values so large that no float holds its score. Check its units."
            )
            raise InvalidError("out_of_range", detail, line)
        return Scored(margin, extra, numbers, strings, codes)


def _cut(columns: Sequence[Strings], rows: slice) -> tuple[Strings, ...]:
    return tuple(Strings(column.codes[rows], column.levels) for column in columns)
