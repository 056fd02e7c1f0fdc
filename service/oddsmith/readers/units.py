"""Numbers that are written with a unit: `$1,000.00`, `5%`, `36 months`, or `(45)` for -45."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from oddsmith.readers.numerals import SPELLINGS, Numerals

_MONEY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|MXN)"
_SIGN = r"[-+\u2212]"
_WORD = r"[^\W\d_]{1,12}\.?[²³23]?(?:/[^\W\d_]{1,12}[²³23]?)?"
_AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>{_SIGN})?\s*(?P<money>{_MONEY})?\s*(?P<late>{_SIGN}|\()?"
    rf"(?P<digits>[.,]?\d(?:[\d.,'\u2019\s]*\d)?)(?P<shut>\))?"
    rf"(?P<unit>\s*(?:[%‰]|{_MONEY}|°[CF]?)|\s{_WORD}|(?=[a-z]|[KMGT]B$)(?!(?:st|nd|rd|th)$){_WORD})?"
    r"\s*(?P<close>\))?"
)
_LONGEST = 60


class Amount(NamedTuple):
    """A cell taken apart."""

    unit: str
    digits: str
    is_negative: bool

    @classmethod
    def of(cls, cell: str) -> "Amount | None":
        found = _AMOUNT.fullmatch(cell.strip()) if len(cell) <= _LONGEST else None
        if not found:
            return None
        opened = [found["open"], found["late"]].count("(")
        signs = [found["sign"], found["late"] if found["late"] != "(" else None]
        marks = [mark for mark in signs if mark] + ["-"] * opened
        if len(marks) > 1 or opened != [found["shut"], found["close"]].count(")"):
            return None
        unit = " ".join(filter(None, [found["money"], (found["unit"] or "").strip()]))
        return cls(unit, found["digits"], marks not in ([], ["+"]))

    def value(self, decimal: str) -> float | None:
        readings = (each.parse(self.digits) for each in SPELLINGS if each.decimal == decimal)
        size = next((number for number in readings if number is not None), None)
        return -size if size and self.is_negative else size


@dataclass(frozen=True)
class Unit:
    """How one column's numbers are written. Its name is empty if they only have brackets."""

    name: str
    decimal: Literal[".", ","]

    def parse(self, cell: str, numerals: Numerals) -> float | None:
        """Read a cell with or without the unit, as `Numerals.parse` does."""
        if (number := numerals.parse(cell)) is not None:
            return number
        amount = Amount.of(cell)
        is_ours = amount and _stem(amount.unit) in ("", _stem(self.name))
        return amount.value(self.decimal) if amount and is_ours else None


class AmbiguousUnitError(ValueError):
    """Its cell's mark could stand before decimals or before thousands."""


def find_unit(
    cells: Mapping[str, int], numerals: Numerals, decimal: str | None, is_asked: bool
) -> Unit | None:
    """Find the one unit of some counted cells, if they are amounts. `decimal` is the option."""
    bare, amounts = 0, {}
    for cell, size in cells.items():
        if (number := numerals.parse(cell)) is not None:
            bare += size * (abs(number) > 0)
        elif amount := Amount.of(cell):
            amounts[cell] = amount
        else:
            return None
    names = Counter(amount.unit for amount in amounts.values() if amount.unit)
    if len(set(map(_stem, names))) > 1 or not (names or any("(" in cell for cell in amounts)):
        return None
    name = names.most_common(1)[0][0] if names else ""
    is_money = not name or re.fullmatch(_MONEY, name)
    # Among bare numbers, a word may be a slip, and `5%` could be 5 or 0.05.
    is_code = any(re.match(r"0\d", amount.digits) for amount in amounts.values())
    if not is_asked and (is_code or (bare and not is_money)):
        return None
    mark = _decimal(amounts, name, numerals, decimal)
    return Unit(name, "," if mark == "," else ".") if mark else None


def _decimal(
    amounts: dict[str, Amount], name: str, numerals: Numerals, given: str | None
) -> str | None:
    """Choose the decimal mark that reads every amount, preferring the file's."""
    marks: Iterable[str] = given or dict.fromkeys([numerals.decimal, ".", ","])
    fitting = [m for m in marks if all(each.value(m) is not None for each in amounts.values())]
    if len(fitting) > 1 and numerals.decimal == "." and not numerals.thousands:
        for cell, amount in amounts.items():
            # Dollars and pounds have points. Euros have either, and so have other units.
            doubted = "" if re.search("[$£¥₹]", name) else ",." if name in ("€", "EUR") else ","
            if any(mark in amount.digits for mark in doubted):
                raise AmbiguousUnitError(cell)
    return fitting[0] if fitting else None


def _stem(unit: str) -> str:
    """Make `1 year` and `2 Years` one unit. In a short symbol, as in mW and MW, case matters."""
    return re.sub(r"(?<=\w\w)s$", "", unit.rstrip(".").lower() if len(unit) > 2 else unit)
