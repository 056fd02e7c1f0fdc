"""Delimited text as a `Table`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from oddsmith.core.threads import ordered_map
from oddsmith.readers.numerals import Numerals
from oddsmith.readers.table import Chunk, Known
from oddsmith.readers.text.body import DataLines
from oddsmith.readers.text.cells import Cells, split_columns, split_flat
from oddsmith.readers.text.dialect import find_layout, no_rows
from oddsmith.readers.text.lines import Lines, Source
from oddsmith.readers.text.totals import refusing_totals
from oddsmith.readers.text.values import read_numbers, read_strings
from oddsmith.schemas.options import ReadOptions
from oddsmith.schemas.replies import Reading


@dataclass(frozen=True)
class TextTable:
    """A file of delimited text whose layout is settled."""

    body: DataLines
    reading: Reading
    numerals: Numerals
    width: int
    names: tuple[str, ...] | None
    text_columns: frozenset[int]

    def chunks(self, numbers: Sequence[int], strings: Sequence[int]) -> Iterator[Chunk]:
        return refusing_totals(self, self._chunks(numbers, strings))

    def _chunks(self, numbers: Sequence[int], strings: Sequence[int]) -> Iterator[Chunk]:
        row = 0
        for chunk in ordered_map(partial(self._parse, numbers, strings), self.body.blocks()):
            if chunk is not None:
                strays = (replace(one, first_row=one.first_row + row) for one in chunk.strays)
                yield replace(chunk, first_row=row, strays=tuple(strays))
                row += chunk.rows
        if not row:
            raise no_rows("The file has no rows.")

    def line(self, row: int) -> int | None:
        for block, _ in self.body.blocks():
            lines = split_flat(block, self.body.delimiter, self.width).lines
            if row < len(lines):
                return int(lines[row])
            row -= len(lines)
        return None

    def _parse(
        self, numbers: Sequence[int], strings: Sequence[int], records: tuple[Lines, bool]
    ) -> Chunk | None:
        cells = self._split(*records, numbers, strings)
        if not cells.rows:
            return None
        values, strays = read_numbers(cells, numbers, self.numerals)
        return Chunk(
            0, values, tuple(read_strings(cells.column(index)) for index in strings), strays
        )

    def _split(
        self, block: Lines, strict: bool, numbers: Sequence[int], strings: Sequence[int]
    ) -> Cells:
        delimiter = self.body.delimiter
        if strict and (columns := split_columns(block, delimiter, self.width, numbers, strings)):
            return columns
        cells = split_flat(block, delimiter, self.width)
        cells.check(self.width)
        return cells


def open_text(source: Source, options: ReadOptions, known: Known | None = None) -> TextTable:
    """Settle the layout of delimited text."""
    layout = find_layout(source, options, known)
    numerals = layout.numerals
    reading = Reading(
        format="table",
        header=layout.names is not None,
        delimiter=layout.body.delimiter,
        decimal=numerals.decimal,
        thousands=numerals.thousands,
        missing=None if numerals.missing is None else sorted(numerals.missing),
        encoding=source.encoding,
        skipped_lines=layout.skipped_lines,
    )
    return TextTable(
        layout.body, reading, numerals, layout.width, layout.names, layout.text_columns
    )
