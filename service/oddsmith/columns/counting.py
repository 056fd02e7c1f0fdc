"""One reading of a training table: its chunks kept, and the cells of its words counted."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np

from oddsmith.columns.chunking import resized
from oddsmith.columns.levels import Spellings, spellings
from oddsmith.core.dataset import Cluster, Dataset, Engine, collect
from oddsmith.limits import MAX_CLASSES
from oddsmith.readers.parts import Part, PartsTable
from oddsmith.readers.table import Chunk, Strings, Table

_PLAINLY_IDS = 50_000


@dataclass(frozen=True)
class ReadPlan:
    """What to read."""

    numbers: Sequence[int]
    strings: Sequence[int]
    label: int
    needed: set[int]
    """Any other column is given up once it is plainly ids: they would fill memory."""
    degree: int


@dataclass
class _Counts:
    plan: ReadPlan
    found: dict[int, Spellings]
    given_up: set[int] = field(default_factory=set)
    rows: int = 0

    @classmethod
    def none(cls, plan: ReadPlan) -> "_Counts":
        return cls(plan, {column: Counter() for column in plan.strings})

    def read(self, table: Table | Part) -> Iterator[Chunk]:
        chunks = table.chunks(self.plan.numbers, self.plan.strings)
        return resized(self._counted(chunks), self.plan.degree)

    def merge(self, other: "_Counts") -> "_Counts":
        """In place. Where a part gave a column up, its counts stand for all, and show ids."""
        self.rows += other.rows
        for column in self.found.keys() - self.given_up:
            if column in other.given_up:
                self.found[column] = other.found[column]
                self.given_up.add(column)
            else:
                self._add(column, other.found[column])
        return self

    def _counted(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """It stops early once the label has more values than classes could."""
        for chunk in chunks:
            self.rows += chunk.rows
            kept = []
            for column, cells in zip(self.plan.strings, chunk.strings, strict=True):
                if column in self.given_up:
                    cells = Strings(np.zeros(chunk.rows, np.int8), [""])
                else:
                    self._add(column, spellings(cells))
                kept.append(cells)
            yield replace(chunk, strings=tuple(kept))
            if len(self.found.get(self.plan.label, ())) > 20 * MAX_CLASSES:
                return

    def _add(self, column: int, cells: Spellings) -> None:
        self.found[column].update(cells)
        plenty = max(_PLAINLY_IDS, 0.9 * self.rows)
        if len(self.found[column]) > plenty and column not in self.plan.needed:
            self.given_up.add(column)


@dataclass(frozen=True)
class _ReadPart:
    place: int
    chunks: list[Chunk]
    counts: _Counts


def read_counting(
    table: Table, plan: ReadPlan, engine: Engine
) -> tuple[Dataset[Chunk], dict[int, Spellings]]:
    if isinstance(engine, Cluster) and isinstance(table, PartsTable):
        return _read_on(engine, table, plan)
    counts = _Counts.none(plan)
    return engine.keep(counts.read(table)), counts.found


def _read_on(
    cluster: Cluster, table: PartsTable, plan: ReadPlan
) -> tuple[Dataset[Chunk], dict[int, Spellings]]:
    """Each part on a worker. Its rows get their numbers once all parts' sizes are known."""

    def read(numbered: tuple[int, Part]) -> list[_ReadPart]:
        counts = _Counts.none(plan)
        return [_ReadPart(numbered[0], list(counts.read(numbered[1])), counts)]

    parts = cluster.scatter(enumerate(table.parts)).expand(read)
    table.starts = starts = [0, *accumulate(collect(parts, lambda part: part.counts.rows))][:-1]
    counts = parts.reduce(lambda part: part.counts, _Counts.merge)
    chunks = parts.expand(lambda part: (one.moved(starts[part.place]) for one in part.chunks))
    return chunks, counts.found
