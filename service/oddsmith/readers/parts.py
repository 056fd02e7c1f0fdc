"""Several files as one table. The first sets the columns, and the others must agree with it."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from oddsmith.errors import InvalidError, count, quote, quote_some
from oddsmith.readers import npy, parquet
from oddsmith.readers.compression import NamedFile
from oddsmith.readers.formats import open_table
from oddsmith.readers.headings import Heading, PlainNames, distinct_names
from oddsmith.readers.libsvm import LibsvmTable
from oddsmith.readers.table import Chunk, Known, Table
from oddsmith.readers.text.text_table import TextTable
from oddsmith.schemas.options import ReadOptions


@dataclass(frozen=True)
class Part:
    """One file, read by the whole table's columns and by its own row numbers."""

    name: str
    table: Table
    places: Sequence[int] | None = None
    """Where it has each column, if not in the same place."""

    def chunks(self, numbers: Sequence[int], strings: Sequence[int]) -> Iterator[Chunk]:
        with _reading(self.name):
            if (places := self.places) is None:
                yield from self.table.chunks(numbers, strings)
                return
            own = [places[at] for at in numbers], [places[at] for at in strings]
            for chunk in self.table.chunks(*own):
                strays = (replace(one, column=places.index(one.column)) for one in chunk.strays)
                yield replace(chunk, strays=tuple(strays))


Opener = Callable[[Callable[[NamedFile], Part | None], Sequence[NamedFile]], Iterable[Part | None]]
"""A `map`, here or on other machines."""


class PartsTable:
    def __init__(self, parts: Sequence[Part]) -> None:
        first = parts[0].table
        self.parts = parts
        self.reading, self.numerals, self.width = first.reading, first.numerals, first.width
        self.names, self.text_columns = first.names, first.text_columns
        self.starts = [0]
        """The first row of each part, as far as they have been read."""

    def chunks(self, numbers: Sequence[int], strings: Sequence[int]) -> Iterator[Chunk]:
        self.starts, rows = [], 0
        for part in self.parts:
            self.starts.append(start := rows)
            for chunk in part.chunks(numbers, strings):
                yield moved(chunk, start)
                rows += chunk.rows
        if not rows:
            raise _no_rows()

    def locate(self, row: int) -> tuple[str, Table, int]:
        at = bisect_right(self.starts, row) - 1
        return self.parts[at].name, self.parts[at].table, row - self.starts[at]

    def line(self, row: int) -> int | None:
        _, table, own_row = self.locate(row)
        return table.line(own_row)


def moved(chunk: Chunk, rows: int) -> Chunk:
    """The same chunk, so many rows further down."""
    strays = (replace(one, first_row=one.first_row + rows) for one in chunk.strays)
    return replace(chunk, first_row=chunk.first_row + rows, strays=tuple(strays))


def open_parts(
    files: Sequence[NamedFile], options: ReadOptions, known: Known | None, each: Opener = map
) -> PartsTable:
    """Files without rows are left out."""
    rest = iter(files)
    opened = (part for file in rest for part in each(partial(_open, options, known), [file]))
    if (first := next(filter(None, opened), None)) is None:
        raise _no_rows()
    others = filter(None, each(partial(_open_like, first.table, options, known), list(rest)))
    parts = [first, *(_aligned(part, first) for part in others)]
    kept = {part.name for part in parts}
    list(each(partial(_require_no_row, first, options), [f for f in files if f.name not in kept]))
    if first.table.reading.format == "libsvm" and not known:
        parts = _with_one_numbering(parts)
    elif first.table.reading.format == "table":
        parts = _with_one_spelling(parts)
    return PartsTable(parts)


def _open(options: ReadOptions, known: Known | None, file: NamedFile) -> Part | None:
    with _reading(file.name):
        if file.head.startswith(npy.MAGIC):
            detail = "A `source` cannot be .npy. Save it as Parquet, or upload it."
            raise InvalidError("unsupported_format", detail)
        return Part(file.name, open_table(file, options, known)) if file.head else None
    return None


def _open_like(
    first: Table, options: ReadOptions, known: Known | None, file: NamedFile
) -> Part | None:
    """What a later part leaves in doubt, such as whether it has a header, the first one settles."""
    if first.reading.format != "libsvm":
        names = distinct_names(first.names) if first.names else PlainNames(first.width, 0)
        like = Known(first.reading, names, range(first.width), first.text_columns)
        return _open(options, known or like, file)
    with _reading(file.name):
        if not file.head.startswith(parquet.MAGIC):
            options = options.model_copy(update={"format": "libsvm"})
    return _open(options, known, file)


def _require_no_row(first: Part, options: ReadOptions, file: NamedFile) -> None:
    """A lone line passes for a header. Unless it is the first part's, something would be lost."""
    if file.head.startswith(parquet.MAGIC) and b"\0" in file.head:
        return
    if part := _open(options.model_copy(update={"header": False}), None, file):
        names = {name.lower() for name in first.table.names or ()}
        for chunk in part.chunks([], range(part.table.width)):
            cells = [strings.levels[strings.codes[-1]].strip() for strings in chunk.strings]
            if not {cell.lower() for cell in cells} <= names:
                fault = f"has only the line {quote_some(cells)}"
                raise _disagree(part, fault, first, "no such header")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """A part may have no rows. Any other fault is given its name."""
    try:
        yield
    except InvalidError as error:
        if error.code != "no_rows":
            detail = f"In {name!r}: {error.detail}"
            raise InvalidError(error.code, detail, error.line, error.column) from None


def _aligned(part: Part, first: Part) -> Part:
    """By name or, if it has no header, by position."""
    ours, theirs = part.table, first.table
    if (kind := ours.reading.format) != theirs.reading.format:
        raise _disagree(part, f"has the format `{kind}`", first, f"`{theirs.reading.format}`")
    if ours.names and not theirs.names:
        raise _disagree(part, "has a header", first, "none")
    places = None
    if ours.names and theirs.names and ours.names != theirs.names:
        wanted, names = distinct_names(theirs.names), distinct_names(ours.names)
        with _reading(part.name):
            found = Heading(names).locate(wanted)
        if lacking := [name for name, at in zip(wanted, found, strict=True) if at is None]:
            raise _disagree(part, f"has no column {quote_some(lacking)}", first, "it")
        places = [at for at in found if at is not None]
        if extra := sorted(set(range(ours.width)) - set(places)):
            having = f"has the column {quote_some(names[at] for at in extra)}"
            raise _disagree(part, having, first, "not")
    if kind != "libsvm" and ours.width != theirs.width:
        raise _disagree(part, f"has {count(ours.width, 'column')}", first, f"{theirs.width:,}")
    return replace(part, places=places)


def _with_one_numbering(parts: list[Part]) -> list[Part]:
    tables = [part.table for part in parts if isinstance(part.table, LibsvmTable)]
    first = min(table.indexes.start for table in tables)
    indexes = range(first, max(table.indexes.stop for table in tables))
    return [Part(p.name, table.over(indexes)) for p, table in zip(parts, tables, strict=True)]


def _with_one_spelling(parts: list[Part]) -> list[Part]:
    """A part whose numbers are all small shows no mark of thousands."""
    marked = next((part for part in parts if part.table.numerals.thousands), parts[0])
    agreed, result = marked.table.numerals, []
    for part in parts:
        table = part.table
        assert isinstance(table, TextTable)
        if table.numerals not in (agreed, replace(agreed, thousands=None)):
            cure = "Set `decimal` and `thousands`, or write all parts one way."
            ours, theirs = _marks(table), _marks(marked.table)
            raise _disagree(part, f"has numbers like {ours}", marked, f"them like {theirs}", cure)
        reading = table.reading.model_copy(update={"thousands": agreed.thousands})
        result.append(replace(part, table=replace(table, numerals=agreed, reading=reading)))
    return result


def _marks(table: Table) -> str:
    return quote(f"1{table.numerals.thousands or ''}234{table.numerals.decimal}5")


def _disagree(
    part: Part,
    fault: str,
    other: Part,
    has: str,
    cure: str = "Make them alike, or narrow `source`.",
) -> InvalidError:
    detail = f"The part {part.name!r} {fault}, and {other.name!r} has {has}. {cure}"
    return InvalidError("parts_disagree", detail)


def _no_rows() -> InvalidError:
    return InvalidError("no_rows", "No file of `source` has a row. Name some that have.")
