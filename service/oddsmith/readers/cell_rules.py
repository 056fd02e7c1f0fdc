"""Rules for one column's cells, which hold for every format: its unit and its missing values."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oddsmith.readers.numerals import Numerals
from oddsmith.readers.parts import Part
from oddsmith.readers.table import Chunk, Strays, Strings, Table
from oddsmith.readers.units import Unit


@dataclass(frozen=True)
class CellRule:
    unit: Unit | None = None
    missing: tuple[str, ...] = ()
    """More spellings of a missing value, in lower case."""

    def blanked(self, cells: Strings, numerals: Numerals) -> Strings:
        """Make a blank of each cell that `missing` names, as a word or as a number."""
        if not self.missing:
            return cells
        own = replace(numerals, missing=frozenset(self.missing))
        levels = ["" if np.isnan(own.parse(cell) or 0) else cell for cell in cells.levels]
        return Strings(cells.codes, levels)

    def parse(self, cell: str, numerals: Numerals, sentinels: frozenset[float]) -> float:
        """Read a number: NaN if it is missing, and infinity if it is none."""
        number = self.unit.parse(cell, numerals) if self.unit else numerals.parse(cell)
        return np.inf if number is None else np.nan if number in sentinels else number


Rules = Mapping[int, CellRule]


def ruled_chunks(
    table: Table | Part,
    rules: Rules,
    numbers: Sequence[int],
    strings: Sequence[int],
    as_written: Container[int] = (),
) -> Iterator[Chunk]:
    """Read as `Table.chunks` does, but by the rules, except at some positions of `strings`."""
    if not rules:
        yield from table.chunks(numbers, strings)
        return
    numerals = (table.table if isinstance(table, Part) else table).numerals
    ruled = {at: column for at, column in enumerate(numbers) if column in rules}
    plain = [at for at in range(len(numbers)) if at not in ruled]
    wanted = [*strings, *ruled.values()]
    for chunk in table.chunks([numbers[at] for at in plain], wanted):
        texts = [
            rules[column].blanked(cells, numerals)
            if column in rules and at not in as_written
            else cells
            for at, (column, cells) in enumerate(zip(wanted, chunk.strings, strict=True))
        ]
        values, strays = np.empty((chunk.rows, len(numbers))), [*chunk.strays]
        values[:, plain] = np.asarray(chunk.numbers)
        for (at, column), cells in zip(ruled.items(), texts[len(strings) :], strict=True):
            rule = rules[column]
            sentinels = Numerals(missing=frozenset(rule.missing)).sentinels | numerals.sentinels
            parsed = np.array([rule.parse(cell, numerals, sentinels) for cell in cells.levels])
            values[:, at] = parsed[cells.codes]
            if len(bad := np.flatnonzero(np.isinf(values[:, at]))):
                seen = dict.fromkeys(cells.levels[code] for code in cells.codes[bad].tolist())
                strays.append(Strays(column, len(bad), chunk.first_row + int(bad[0]), (*seen,)[:3]))
                values[bad, at] = np.nan
        yield Chunk(chunk.first_row, values, tuple(texts[: len(strings)]), tuple(strays))
