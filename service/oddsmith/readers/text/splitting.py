"""Splits text into records: a line each, or more where a quoted cell holds line breaks."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddsmith.errors import InvalidError, count
from oddsmith.limits import MAX_COLUMNS, MAX_LINE_BYTES
from oddsmith.readers.text.decoding import TextBlock, count_lines

BLANKS = " "
"""The delimiter that stands for any run of spaces and tabs."""

csv.field_size_limit(4 * MAX_LINE_BYTES)


@dataclass(frozen=True)
class TextRecord:
    """One record's cells, trimmed, and the line on which it starts."""

    line: int
    cells: list[str]

    @cached_property
    def filled(self) -> int:
        """The number of cells up to the last one that is not blank."""
        size = len(self.cells)
        while size and not self.cells[size - 1]:
            size -= 1
        return size

    def fits(self, width: int) -> bool:
        """Whether it has so many cells, apart from trailing separators."""
        return self.filled <= width <= len(self.cells)


def split_records(lines: Sequence[str], first_line: int, delimiter: str) -> Iterator[TextRecord]:
    """Split lines into the records that are not blank: slowly, forgiving spaces around quotes.

    A lone `""` is kept, as that is how a file of one column writes a missing value.
    """
    if delimiter == BLANKS:
        lines = [line.replace("\t", " ") for line in lines]
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    start = 0
    for row in reader:
        if delimiter == BLANKS and lines[reader.line_num - 1].endswith(" "):
            row.pop()
        cells = list(map(str.strip, row))
        if any(cells) or lines[start].strip() == '""':
            yield TextRecord(first_line + start, cells)
        start = reader.line_num


def split_line(line: str, delimiter: str) -> list[str]:
    """The trimmed cells of a line without quotes, stopping just past the most that are allowed."""
    if delimiter == BLANKS:
        return line.split(None, MAX_COLUMNS)
    return list(map(str.strip, line.split(delimiter, MAX_COLUMNS)))


def whole_records(blocks: Iterable[TextBlock], delimiter: str) -> Iterator[tuple[TextBlock, bool]]:
    """Blocks cut again so that none ends inside quotes, and whether each is quoted strictly."""
    rest = TextBlock(1, b"")
    for block in blocks:
        line = rest.first_line if rest.data else block.first_line
        data = rest.data + block.data + (b"" if block.data.endswith(b"\n") else b"\n")
        strict_end = _strict_end(data, delimiter) if b'"' in data else len(data)
        end = _lenient_end(data, delimiter) if strict_end is None else strict_end
        if end:
            yield TextBlock(line, data[:end]), strict_end is not None
        rest = TextBlock(line + count_lines(data[:end]) if end < len(data) else 0, data[end:])
        if len(rest.data) > MAX_LINE_BYTES:
            break
    if rest.data:
        raise InvalidError(
            "unclosed_quote",
            f"A quote in the row on line {rest.first_line:,} is not closed at the end of its cell. "
            'Close it, and write a quote inside a quoted cell twice: "5"" disk".',
            rest.first_line,
        )


def _strict_end(data: bytes, delimiter: str) -> int | None:
    """Where the last whole record ends, or None unless all quotes stand as RFC 4180 has them."""
    text = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(text == ord('"'))
    # Before the first byte comes, by wrapping round, the final line end.
    beside = np.concatenate([text[quotes[::2] - 1], text[quotes[1::2] + 1]])
    if not ((beside == ord(delimiter)) | (beside == ord("\n")) | (beside == ord('"'))).all():
        return None
    if len(quotes) % 2 == 0:
        return len(data)
    ends = np.flatnonzero(text == ord("\n"))
    outside = ends[np.searchsorted(quotes, ends) % 2 == 0]
    return int(outside[-1]) + 1 if len(outside) else 0


def _lenient_end(data: bytes, delimiter: str) -> int:
    """Where the last whole record ends, as `split_records` reads quotes.

    Text may follow a closing quote only on the line of the opening one: further down, it shows
    that one cell's quote was left open and has met another's.
    """
    mark, pad = (r" \t", r"[ \t]*+") if delimiter == BLANKS else (re.escape(delimiter), " *+")
    quoted = rf'"(?:[^"]++|"")*+"(?:(?=[{mark}\n])| ++(?=[{mark}\n]))'
    bare = rf'(?:"(?:[^"\n]++|"")*+"|(?!"))[^{mark}\n]*+'
    cell = f"{pad}(?>{quoted}|{bare})"
    whole = re.match(rf"(?:{cell}(?:[{mark}]{cell})*+\n)*+".encode(), data)
    return whole.end() if whole else 0


def ragged(line: int, cells: int, width: int) -> InvalidError:
    """The refusal of a row with the wrong number of cells."""
    note = "If it is a note, remove it or start it with `# `. " if cells == 1 else ""
    return InvalidError(
        "ragged_row",
        f"Line {line:,} has {count(cells, 'cell')}, but the table has {count(width, 'column')}. "
        f"{note}Give every row the same number, and quote cells that hold the separator. If the "
        "table starts further down or has another separator, set `skip_rows` or `delimiter`.",
        line,
    )
