"""Dates and times as people write them, read as seconds since 1970."""

import calendar
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from oddsmith.core.arrays import Floats
from oddsmith.errors import InvalidError, quote
from oddsmith.readers.numerals import Numerals
from oddsmith.readers.table import Strings, Table
from oddsmith.schemas.options import DateOrder

EPOCH = datetime(1970, 1, 1)

_MONTHS = {name.lower(): at for at, name in enumerate(calendar.month_name) if at}
_MONTHS |= {name[:3]: at for name, at in _MONTHS.items()} | {"sept": 9}
_NAME, _DAY, _YEAR = r"(?P<m>[a-z]{3,9})\.?", r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<y>\d{4})"
_ANY_YEAR = r"(?P<y>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:t|:|,? +(?:at )?)(?P<H>\d\d?)"
    r"(?::?(?P<M>\d\d)(?::?(?P<S>\d\d(?:[.,]\d+)?))?|(?= ?[ap]))"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt)?(?:(?P<zone>[-+]\d\d?):?(?P<minutes>\d\d)?)?)?"
)
_FORMS = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?{date}{_TIME}", re.ASCII)
    for date in (
        rf"{_YEAR}([-/.])(?P<m>\d\d?|[a-z]{{3,9}})\2(?P<d>\d\d?)",
        # In `24-03-01` the year could be first, and `1.2.10` is more likely a version.
        r"(?!\d\d?-\d\d?-\d\d\b|(?:\d\.\d\d?|\d\d\.\d)\.\d\d\b)"
        rf"(?P<a>\d\d?)([-/.])(?P<b>\d\d?)\2{_ANY_YEAR}",
        rf"{_DAY}[- /]?(?:of )?{_NAME},?[- /]?{_ANY_YEAR}",
        rf"{_NAME}[- /]?{_DAY},?[- /]{_ANY_YEAR}",
        rf"{_YEAR}(?P<m>\d\d)(?P<d>\d\d)",
        rf"{_YEAR}[-/](?P<m>\d\d)",
        rf"(?:{_NAME}|(?P<n>\d\d?)(?=/))[- /]{_YEAR}",
    )
]
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d+)?)?", re.ASCII)
_MOSTLY = 0.9


class BadDateError(ValueError):
    """A cell that is no date, or that could be either of two."""

    def __init__(self, column: int, row: int, cell: str, order: DateOrder | None) -> None:
        super().__init__(column, row, cell, order)
        self.column, self.row, self.cell, self.order = column, row, cell.strip(), order

    def refusal(self, table: Table, names: Sequence[str]) -> InvalidError:
        """Put it in the user's terms."""
        (location, line), name = table.where(self.row), names[self.column]
        fault = f"{location} has {quote(self.cell)} in column {quote(name)}"
        readings = _readings(self.cell)
        if not any(readings):
            detail = (
                f"{fault}, which is no date. Write it like 2024-03-31, or list it in `missing`."
            )
            return InvalidError("not_a_date", detail, line, name)
        if self.order is None:
            detail = f"{fault}, whose day could be first or second. Set `date_order` to dmy or mdy."
            return InvalidError("ambiguous_date", detail, line, name)
        detail = f"{fault}, which is no date in the order {self.order}. Check it and `date_order`."
        return InvalidError("not_a_date", detail, line, name)


class _Readings(NamedTuple):
    dmy: datetime | None
    mdy: datetime | None


def look_like_dates(cells: Iterable[str], numerals: Numerals) -> bool:
    """Tell whether nearly all of these cells are dates in some order, missing values aside."""
    found = [any(_readings(cell)) for cell in cells if not _is_missing(cell, numerals)]
    return bool(found) and sum(found) >= _MOSTLY * len(found)


def shown_order(cells: Iterable[str]) -> DateOrder | None:
    """Find the order of day and month, from the first cell that can be read in only one."""
    for cell in cells:
        if not _PLAIN_ISO.fullmatch(cell) and (found := _readings(cell)).count(None) == 1:
            return "dmy" if found.dmy else "mdy"
    return None


def read_dates(
    cells: Strings, numerals: Numerals, order: DateOrder | None, column: int, first_row: int
) -> Floats:
    """Read each row's seconds, in UTC where it has a zone, or NaN where it is missing."""

    def seconds(cell: str) -> float:
        if _is_missing(cell, numerals):
            return math.nan
        dmy, mdy = _readings(cell)
        time = dmy if order == "dmy" or dmy == mdy else mdy if order else None
        return (time - EPOCH).total_seconds() if time else math.inf

    values: Floats = np.array([seconds(cell) for cell in cells.levels], float)[cells.codes]
    if (bad := np.isinf(values)).any():
        row = int(bad.argmax())
        raise BadDateError(column, first_row + row, cells.levels[cells.codes[row]], order)
    return values


def _is_missing(cell: str, numerals: Numerals) -> bool:
    return (text := cell.strip().lower()) in numerals.missing_numbers or text == "nat"


def _readings(cell: str) -> _Readings:
    """Read a cell with the day first, and with the month first. Most forms allow only one way."""
    if _PLAIN_ISO.fullmatch(cell):
        with suppress(ValueError):
            return _Readings(*[datetime.fromisoformat(cell)] * 2)
    text = " ".join(cell[:100].lower().split())
    found = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if not found:
        return _Readings(None, None)
    parts = found.groupdict()
    if "a" in parts:
        return _Readings(_time(parts, parts["b"], parts["a"]), _time(parts, parts["a"], parts["b"]))
    return _Readings(time := _time(parts, parts["m"] or parts["n"], parts.get("d", "1")), time)


def _time(parts: dict[str, str], month: str, day: str) -> datetime | None:
    year, hour, zone = int(parts["y"]), int(parts["H"] or 0), parts["zone"] or "+0"
    if len(parts["y"]) == 2:  # As POSIX has it.
        year += 1900 if year >= 69 else 2000
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    seconds = float((parts["S"] or "0").replace(",", "."))
    offset = 3600 * int(zone) + 60 * int(zone[0] + (parts["minutes"] or "0"))
    with suppress(ValueError, OverflowError):
        start = datetime(year, int(_MONTHS.get(month, month)), int(day), hour, int(parts["M"] or 0))
        if seconds < 61 and abs(offset) <= 18 * 3600:
            return start + timedelta(seconds=seconds - offset)
    return None
