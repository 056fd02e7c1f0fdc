"""Free text, as weighted words."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from oddsmith.core.arrays import Floats, Matrix, largest
from oddsmith.errors import require
from oddsmith.features.input_rows import InputRows
from oddsmith.features.term import Names, Points, Term, indicators
from oddsmith.limits import MAX_WORDS
from oddsmith.readers.headings import fold
from oddsmith.readers.sparse import from_entries
from oddsmith.readers.table import Strings

_LONGEST_WORD = 40
_LISTED_WORDS = 50


class _Spacing(dict[int, str]):
    """A table for `str.translate` that leaves only words. Unlike `\\w`, it keeps vowel signs."""

    def __missing__(self, code: int) -> str:
        mark, kind = chr(code), unicodedata.category(chr(code))
        apart = f" {mark} " if kind in ("Sc", "So") else "" if kind == "Cf" else " "
        return self.setdefault(code, mark if kind[0] in "LMN" else apart)


_SPACING = _Spacing()


def words_in(cell: str) -> set[str]:
    """Find the runs of letters and digits, in lower case. A currency sign or emoji is a word."""
    return set(fold(cell).translate(_SPACING).split())


@dataclass(frozen=True, kw_only=True)
class Text(Term):
    """A feature is its word's `idf` where a row has the word, scaled to give the row length 1."""

    kind: Literal["text"] = "text"
    column: int
    words: tuple[str, ...]
    idf: tuple[Annotated[float, Field(ge=1, le=100)], ...]
    """The inverse document frequency: `1 + log((1 + rows) / (1 + rows with the word))`."""

    def __post_init__(self) -> None:
        require(len(set(self.words)) == len(self.words) == len(self.idf), "`words` are unsound")

    @classmethod
    def learn(cls, column: int, cells: Strings) -> "Text":
        """Keep the commonest words, of those that more than one row has."""
        rows: Counter[str] = Counter()
        for code in cells.codes.tolist():
            rows.update(words_in(cells.levels[code]))
        ranked = sorted((-n, w) for w, n in rows.items() if n > 1 and len(w) <= _LONGEST_WORD)
        words = tuple(sorted(word for _, word in ranked[:MAX_WORDS]))
        idf = 1 + np.log((1 + len(cells.codes)) / np.array([1.0 + rows[word] for word in words]))
        return cls(column=column, words=words, idf=tuple(idf.tolist()))

    @property
    def columns(self) -> tuple[int]:
        return (self.column,)

    @property
    def width(self) -> int:
        return len(self.words)

    @property
    def per_row(self) -> int:
        return 1

    @property
    def shown_as(self) -> Literal["text"]:
        return "text"

    @property
    def is_smooth(self) -> bool:
        return True

    def names(self, names: Names) -> list[str]:
        return [f"{names[self.column]}~{word}" for word in self.words]

    def transform(self, rows: InputRows) -> Matrix:
        cells, (index, idf) = rows.cells(self.column), self._lookup
        blanks = rows.numerals.missing_strings
        found = [
            [] if fold(cell) in blanks else sorted(index[w] for w in words_in(cell) if w in index)
            for cell in cells.levels
        ]
        sizes = np.array([len(each) for each in found], np.intp)
        features = np.array([feature for each in found for feature in each], np.intp)
        owners = np.repeat(np.arange(len(sizes)), sizes)
        values = idf[features] / np.sqrt(np.bincount(owners, np.square(idf[features])))[owners]
        return from_entries(values, features, sizes, self.width)[cells.codes]

    def points(self, rows: InputRows, weights: Floats, means: Floats) -> Points:
        """List the strongest words, each as a text of that word alone."""
        strongest = largest(np.abs(weights).max(axis=0), _LISTED_WORDS)
        return Points([self.words[at] for at in strongest], indicators(strongest))

    @cached_property
    def _lookup(self) -> tuple[dict[str, int], Floats]:
        return {word: at for at, word in enumerate(self.words)}, np.array(self.idf, float)
