"""Reading a whole training table, and settling which of its columns are numbers."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from oddsmith.errors import InvalidError, count, quote
from oddsmith.limits import MAX_CLASSES
from oddsmith.schemas.replies import Notice
from oddsmith.tables.levels import Spellings, spellings
from oddsmith.tables.numerals import Numerals
from oddsmith.tables.table import Chunk, Strays, Table

_LITTLE_TEXT = 0.05
_FEW_SPELLINGS = 2
_TASTE = 2_000
_DRESSED_NUMBER = re.compile(r"[-+(]?[$€£¥]? ?-?\d[\d.,' \u00a0]*(?:[%$€£¥)]| [%€])?")


@dataclass(frozen=True)
class Survey:
    """A table in memory."""

    table: Table
    number_columns: Sequence[int]
    word_columns: Sequence[int]
    chunks: list[Chunk]
    spellings: dict[int, Spellings]

    @classmethod
    def of(cls, table: Table, numbers: Sequence[int], words: list[int], label: int) -> "Survey":
        """It stops early once the label has more values than classes could."""
        chunks = []
        found: dict[int, Spellings] = {column: Counter() for column in words}
        for chunk in table.chunks(numbers, words):
            chunks.append(chunk)
            for column, cells in zip(words, chunk.words, strict=True):
                found[column].update(spellings(cells))
            if len(found.get(label, ())) > 20 * MAX_CLASSES:
                break
        return cls(table, numbers, words, chunks, found)

    @property
    def rows(self) -> int:
        return sum(chunk.rows for chunk in self.chunks)

    def cells(self, column: int) -> np.ndarray:
        """One whole column of numbers."""
        place = self.number_columns.index(column)
        return np.concatenate([np.asarray(chunk.numbers)[:, place] for chunk in self.chunks])

    def first_of(self, column: int, cells: set[str]) -> tuple[int, str]:
        """The first row in which a column of words holds one of these cells, and the cell."""
        place = self.word_columns.index(column)
        for chunk in self.chunks:
            words = chunk.words[place]
            hits = np.array([level in cells for level in words.levels])[words.codes]
            if hits.any():
                row = int(hits.argmax())
                return chunk.first_row + row, words.levels[words.codes[row]]
        raise LookupError(column)

    def strays(self) -> list[Strays]:
        """Over the whole table, in order of appearance."""
        found: dict[int, Strays] = {}
        for chunk in self.chunks:
            for new in chunk.strays:
                old = found.get(new.column, Strays(new.column, 0, new.first_row, ()))
                seen = tuple(dict.fromkeys(old.spellings + new.spellings))[: _FEW_SPELLINGS + 1]
                found[new.column] = Strays(new.column, old.count + new.count, old.first_row, seen)
        return sorted(found.values(), key=lambda strays: (strays.first_row, strays.column))


@dataclass(frozen=True)
class Mix:
    """What a column's cells hold, missing values aside."""

    numbers: int
    distinct_numbers: int
    texts: Spellings

    @classmethod
    def of(cls, cells: Spellings, numerals: Numerals) -> "Mix":
        if len(cells) > 10 * _TASTE:  # Ids and free text: a taste of them is enough.
            tasted = Counter(dict(islice(cells.items(), 0, None, len(cells) // _TASTE)))
            taste = cls.of(tasted, numerals)
            if len(taste.texts) > _TASTE / 2:
                return taste
        numbers: Counter[float] = Counter()
        texts: Spellings = Counter()
        for cell, size in cells.items():
            if (number := numerals.parse(cell)) is None:
                texts[cell] = size
            elif not math.isnan(number):
                numbers[number] += size
        return cls(numbers.total(), len(numbers), texts)

    @property
    def is_spoilt(self) -> bool:
        """Whether it is a column of numbers with a little text in it."""
        kinds = len({cell.strip().lower() for cell in self.texts})
        return _is_spoilt(self.numbers, self.texts.total(), kinds, self.distinct_numbers)


def _is_spoilt(numbers: int, texts: int, kinds: int, distinct_numbers: int = 0) -> bool:
    among_numbers = numbers >= texts or distinct_numbers > _FEW_SPELLINGS
    little = texts < _LITTLE_TEXT * (numbers + texts) or kinds <= _FEW_SPELLINGS
    return texts > 0 and among_numbers and little


def mistyped(
    survey: Survey, names: Sequence[str], fixed: set[int]
) -> tuple[set[int], list[Notice]]:
    """The columns that were read as the wrong type, going by all their rows, and any warnings.

    The type of a column in `fixed` is not in question.
    """
    wrong = set()
    for strays in survey.strays():
        is_input, cell = strays.column not in fixed, strays.spellings[0]
        numbers = int(np.isfinite(survey.cells(strays.column)).sum()) if is_input else 0
        if not is_input or _is_spoilt(numbers, strays.count, len(strays.spellings)):
            raise not_a_number(survey.table, strays.first_row, names[strays.column], cell, is_input)
        wrong.add(strays.column)
    notices = []
    for column in (column for column in survey.word_columns if column not in fixed):
        mix = Mix.of(survey.spellings[column], survey.table.numerals)
        if not mix.texts:
            wrong.add(column)
        elif mix.is_spoilt:
            row, cell = survey.first_of(column, set(mix.texts))
            raise not_a_number(survey.table, row, names[column], cell, may_be_category=True)
        elif notice := _doubt(mix, names[column]):
            notices.append(notice)
    return wrong, notices


def _doubt(mix: Mix, name: str) -> Notice | None:
    example = quote(next(iter(mix.texts)))
    if all(_DRESSED_NUMBER.fullmatch(cell.strip()) for cell in islice(mix.texts, 100)):
        message = (
            f"Column {quote(name)} is read as text because of cells such as {example}. If these "
            "are numbers, remove their units, or set `thousands` or `decimal`."
        )
        return Notice(code="numbers_as_text", message=message, column=name)
    if mix.numbers:
        message = (
            f"Column {quote(name)} mixes numbers with text such as {example}, and is read as "
            "text. If the text stands for missing values, list it in `missing`."
        )
        return Notice(code="mixed_column", message=message, column=name)
    return None


def where(table: Table, row: int) -> tuple[str, int | None]:
    """A row's place in words, and its line if the data has lines."""
    line = table.line(row)
    return (f"Row {row + 1}" if line is None else f"Line {line}"), line


def not_a_number(
    table: Table, row: int, name: str, cell: str, may_be_category: bool = False
) -> InvalidError:
    place, line = where(table, row)
    cures = ["Correct it"]
    if table.reading.format == "json":
        cures.append("send null for a missing value")
    elif table.reading.format == "table":
        dressed = _DRESSED_NUMBER.fullmatch(cell.strip())
        cures.append("set `decimal` or `thousands`" if dressed else "list it in `missing`")
    if may_be_category:
        cures.append("name the column in `categorical` or `ignore`")
    return InvalidError(
        "not_a_number",
        f"{place} has {quote(cell.strip())} in column {quote(name)}, where a finite number "
        f"belongs. {', or '.join(cures)}.",
        line,
        name,
    )


def too_few_rows(table: Table, rows: int) -> InvalidError:
    hint = (
        " `curl -d` joins a file's lines into one: use `--data-binary @FILE`."
        if table.reading.format in ("table", "libsvm")
        else ""
    )
    detail = f"The data has {count(rows, 'row')}, and training needs at least two.{hint}"
    return InvalidError("too_few_rows", detail)
