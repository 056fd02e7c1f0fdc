"""Warnings about the rows being scored: filled values, unseen levels, values far out of range."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from oddsmith.columns.levels import MISSING, UNSEEN
from oddsmith.core.arrays import Floats, Ints, Mask, Matrix
from oddsmith.errors import InvalidError, count, quote
from oddsmith.features.encoder import Encoder
from oddsmith.readers.faults import where
from oddsmith.readers.sparse import UsedColumns, as_sparse, index_of
from oddsmith.readers.table import Strings, Table
from oddsmith.schemas.notices import abridged
from oddsmith.schemas.replies import Notice

_MESSAGES = {
    "filled_values": "{column} has no value in {rows}, where its training mean stands in.",
    "out_of_range": "{column} is far outside its training range in {rows}: {example}. "
    "Check its units.",
    "unseen_level": "{column} has a level with no weight of its own in {rows}, such as {example}. "
    "Check its spelling.",
    "unseen_index": "Indexes that training never saw count for nothing in {rows}, such as "
    "{example}.",
    "not_a_class": "{column} is passed over as the label, but is no class in {rows}, such as "
    "{example}. Check the order and the number of the columns.",
}


class RowChecks:
    """Counts each column's doubtful rows. If `strict`, the first of them is refused."""

    def __init__(self, encoder: Encoder, table: Table, strict: bool) -> None:
        self._encoder, self._table, self._strict = encoder, table, strict
        self._counts: Counter[tuple[str, int | None]] = Counter()
        self._examples: dict[tuple[str, int | None], str] = {}
        self._general: list[Notice] = []

    def notices(self) -> list[Notice]:
        found = [self._notice(key, rows) for key, rows in self._counts.items()]
        return abridged(self._general + found)

    def add(self, notice: Notice) -> None:
        if self._strict:
            raise InvalidError(notice.code, f"{notice.message} `strict` refuses that.")
        self._general.append(notice)

    def numbers(self, first_row: int, numbers: Matrix) -> None:
        seen = self._encoder.numbers
        if self._encoder.used:
            self._sparse_numbers(first_row, numbers, self._encoder.used)
            return
        assert isinstance(numbers, np.ndarray)
        usual = (numbers >= seen.floor) & (numbers <= seen.ceiling)
        if np.count_nonzero(usual) == usual.size:  # On one row, thrice as fast as `all`.
            return
        for place in np.flatnonzero(~usual.all(axis=0)).tolist():
            column, cells = self._encoder.layout.number_columns[place], numbers[:, place]
            gaps = np.isnan(cells)
            far = ~usual[:, place] & ~gaps
            self._note("filled_values", column, first_row, gaps, "")
            self._note(
                "out_of_range", column, first_row, far, self._far(cells[far.argmax()], place)
            )

    def levels(self, first_row: int, columns: Sequence[Strings], codes: Sequence[Ints]) -> None:
        encoder = self._encoder
        for column, category, strings, code in zip(
            encoder.layout.category_columns, encoder.categories, columns, codes, strict=True
        ):
            unseen = code == UNSEEN if category.missing else code <= MISSING
            self.strings("unseen_level", column, first_row, unseen, strings)

    def strings(self, code: str, column: int, first_row: int, rows: Mask, strings: Strings) -> None:
        if rows.any():
            cell = strings.levels[strings.codes[rows.argmax()]].strip()
            self._note(code, column, first_row, rows, quote(cell) if cell else "a blank")

    def _sparse_numbers(self, first_row: int, numbers: Matrix, used: UsedColumns) -> None:
        x, seen = as_sparse(numbers), self._encoder.numbers
        ranks = used.rank(x.indices)
        unseen = (ranks < 0) & (x.data != 0)
        far = (ranks >= 0) & ((x.data < seen.floor[ranks]) | (x.data > seen.ceiling[ranks]))
        found = {"unseen_index": unseen, "out_of_range": far, "filled_values": np.isnan(x.data)}
        for code, entries in found.items():
            if entries.any():
                rows = np.zeros(x.shape[0], bool)
                rows[np.searchsorted(x.indptr, np.flatnonzero(entries), "right") - 1] = True
                at, first_index = entries.argmax(), self._encoder.layout.reading.first_index
                example = f"index {index_of(int(x.indices[at]), first_index or 0)}"
                if code == "out_of_range":
                    example += f" is {self._far(x.data[at], ranks[at])}"
                self._note(code, None, first_row, rows, example)

    def _far(self, value: float | Floats, place: int) -> str:
        seen = self._encoder.numbers
        return f"{value:g}, where training had {seen.low[place]:g} to {seen.high[place]:g}"

    def _note(
        self, code: str, column: int | None, first_row: int, rows: Mask, example: str
    ) -> None:
        if not rows.any():
            return
        self._examples.setdefault((code, column), example)
        if self._strict:
            notice = self._notice((code, column), 1)
            location, line = where(self._table, first_row + int(rows.argmax()))
            detail = f"{location} is refused, as `strict` is set. {notice.message}"
            raise InvalidError(code, detail, line, notice.column)
        self._counts[code, column] += int(rows.sum())

    def _notice(self, key: tuple[str, int | None], rows: int) -> Notice:
        code, column = key
        name = None if column is None else self._encoder.layout.names[column]
        message = _MESSAGES[code].format(
            column="A column" if name is None else f"Column {quote(name)}",
            rows=count(rows, "row"),
            example=self._examples[key],
        )
        return Notice(code=code, message=message, column=name, count=rows)
