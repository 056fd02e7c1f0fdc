"""Columns that can teach a model nothing: ids, free text, and those with no values."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from oddsmith.columns.input_checks import guess_type
from oddsmith.columns.roles import Roles
from oddsmith.columns.survey import Survey
from oddsmith.core.arrays import Mask
from oddsmith.errors import quote
from oddsmith.readers.headings import UNNAMED
from oddsmith.readers.table import Chunk
from oddsmith.schemas.replies import Notice, Reason

_ROW_NUMBER_NAMES = {UNNAMED, "Unnamed: 0"}
"""What R and pandas call the row numbers that they write."""
_ID_NAME = re.compile(r"(?i:(.*[^a-z])?(id|index))|.*[a-z](Id|ID)")
_SEEMS = {
    "dates": ("dates", "`dates`, or set `features=auto`"),
    "text": ("free text", "`text`, or set `features=auto`"),
    None: ("ids or free text", "`categorical` or `text`"),
}
_id_notice = partial(Notice, code="identifier_column")

Unusable = tuple[int, Reason | None, Notice]
"""A column, why it is left out (None if it stays), and what to tell the user."""


def unusable_columns(survey: Survey, roles: Roles, is_auto: bool) -> Iterator[Unusable]:
    if not survey.table.reading.sparse:
        yield from _among_numbers(survey, roles, is_auto)
        yield from _among_strings(survey, roles)


def _among_numbers(survey: Survey, roles: Roles, is_auto: bool) -> Iterator[Unusable]:
    def blank(chunk: Chunk) -> Mask:
        x = np.asarray(chunk.numbers)
        found: Mask = np.isnan(x[0])
        found[found] = np.isnan(x[:, found]).all(axis=0)
        return found

    empty = survey.chunks.reduce(blank, lambda left, right: left & right)
    for column, is_empty in zip(survey.number_columns, empty, strict=True):
        name = roles.heading.names[column]
        if column in roles.left_out:
            continue
        if is_empty:
            yield _empty(column, name)
        elif column == 0 and name in _ROW_NUMBER_NAMES and _distinct_share(survey, column) == 1:
            message = f"Column {quote(name)} only numbers the rows, and is left out."
            yield column, "identifier", _id_notice(message=message, column=name)
        elif (
            survey.table.names
            and _ID_NAME.fullmatch(name)
            and _distinct_share(survey, column) > 0.5
        ):
            stays = not is_auto or any(column in named for named in roles.asked.named.values())
            fate = (
                "but is used. Name it in `ignore`"
                if stays
                else "and is left out, unless `use` names it"
            )
            message = f"Column {quote(name)} looks like an id, {fate}."
            yield column, None if stays else "identifier", _id_notice(message=message, column=name)


def _among_strings(survey: Survey, roles: Roles) -> Iterator[Unusable]:
    named = roles.categorical.union(roles.asked["dates"], roles.asked["text"])
    blanks = survey.table.numerals.missing_strings
    for column, cells in survey.spellings.items():
        name = roles.heading.names[column]
        if column in roles.left_out:
            continue
        sizes = [size for cell, size in cells.items() if cell.strip().lower() not in blanks]
        distinct, filled = len(sizes), sum(sizes)
        if not distinct:
            yield _empty(column, name)
        elif column not in named and (distinct > max(20, filled / 2) or distinct == filled >= 8):
            seems, cure = _SEEMS[guess_type(survey, column)]
            message = (
                f"Column {quote(name)} looks like {seems} ({distinct:,} distinct values in "
                f"{sum(sizes):,}), and is left out. To use it, name it in {cure}."
            )
            yield column, "identifier", _id_notice(message=message, column=name)


def _distinct_share(survey: Survey, column: int) -> float:
    """Give the share of a column of whole numbers that are distinct; 0 if a few repeat."""
    cells = survey.first_cells(column)
    distinct = len(np.unique(cells)) if (cells == np.round(cells)).all() else 0
    return distinct / len(cells) if distinct > 20 or distinct == len(cells) else 0


def _empty(column: int, name: str) -> Unusable:
    message = f"Column {quote(name)} has no values, and is left out."
    return column, "empty", Notice(code="empty_column", message=message, column=name)
