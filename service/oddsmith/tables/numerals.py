"""How numbers and missing values are spelt in a file."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

USUAL_MISSING = frozenset(
    {"na", "n/a", "#n/a", "n.a.", "<na>", "nan", "-nan", "null", "none", "nil", "?", ".", "\\n"}
)


@dataclass(frozen=True)
class Numerals:
    """One file's spelling of numbers. `missing` is in lower case, and None means the usual."""

    decimal: str = "."
    thousands: str | None = None
    missing: frozenset[str] | None = None

    @cached_property
    def pattern(self) -> str:
        """A regular expression for one whole number, in syntax that Python and Arrow share."""
        point = re.escape(self.decimal)
        whole = "[0-9]+"
        if self.thousands:
            mark = f"[{self.thousands}]"
            whole = f"(?:[0-9]{{1,3}}(?:{mark}[0-9]{{2,3}})*{mark}[0-9]{{3}}|[0-9]+)"
        return f"[+-]?(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?"

    @property
    def missing_numbers(self) -> frozenset[str]:
        """What stands for a missing value among numbers."""
        return (USUAL_MISSING if self.missing is None else self.missing) | {""}

    @property
    def missing_words(self) -> frozenset[str]:
        """What stands for a missing value among words, where `NA` may be a region."""
        return (self.missing or frozenset()) | {""}

    def parse(self, cell: str) -> float | None:
        """The cell's finite number, NaN if it is missing, or None if it is anything else."""
        text = cell.strip()
        if text.lower() in self.missing_numbers:
            return math.nan
        if not re.fullmatch(self.pattern, text):
            return None
        number = float(self.plain(text))
        return number if math.isfinite(number) else None

    def plain(self, numeral: str) -> str:
        """A numeral with a decimal point and no thousands separators."""
        return numeral.replace(self.thousands or " ", "").replace(self.decimal, ".")
