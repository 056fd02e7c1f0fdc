"""Finding the columns of a training table whose numbers are written with a unit."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from oddsmith.columns.levels import Spellings, spellings
from oddsmith.columns.roles import Roles
from oddsmith.columns.survey import Survey
from oddsmith.errors import InvalidError, quote
from oddsmith.readers.cell_rules import ruled_chunks
from oddsmith.readers.parts import PartsTable
from oddsmith.readers.units import AmbiguousUnitError, Amount, Unit, find_unit
from oddsmith.schemas.options import TrainOptions

_TASTED = 5_000
_FEW_LEVELS = 20


def find_units(survey: Survey, roles: Roles, options: TrainOptions) -> Iterator[tuple[int, Unit]]:
    """Give the units of the columns that should be numbers, but were not read as such."""
    rules = survey.rules
    spoilt = {each.column: each.spellings for each in survey.strays()}
    asked = {*roles.asked["numeric"], *roles.asked.shaped}
    barred = {*roles.left_out, *roles.categorical, *roles.asked["dates"], *roles.asked["text"]}
    for column in [*spoilt, *survey.spellings.keys() - barred]:
        if survey.table.reading.sparse or (column in rules and rules[column].unit):
            continue
        if column not in spoilt:
            cells = survey.spellings[column]
            if not (options.features == "auto" or column in asked or _is_varied(cells)):
                continue
        elif all(map(Amount.of, spoilt[column])):
            table = survey.table.parts[0] if isinstance(survey.table, PartsTable) else survey.table
            first = next(ruled_chunks(table, rules, [], [column]))
            cells = Counter(spoilt[column]) + spellings(first.strings[0])
        else:
            continue
        tasted = dict(islice(cells.items(), _TASTED))
        try:
            unit = find_unit(tasted, survey.table.numerals, options.decimal, column in asked)
        except AmbiguousUnitError as error:
            name = roles.heading.names[column]
            detail = (
                f"In column {quote(name)}, the mark in {quote(error.args[0])} could stand before "
                "decimals or before thousands. Set `decimal` to `.` or `,`."
            )
            raise InvalidError("ambiguous_numbers", detail, column=name) from None
        if unit:
            yield column, unit


def _is_varied(cells: Spellings) -> bool:
    """Tell whether it has too many values for a category, or would be left out as ids."""
    sizes = [size for cell, size in islice(cells.items(), 2 * _FEW_LEVELS) if cell.strip()]
    return len(sizes) > _FEW_LEVELS or len(sizes) == sum(sizes) >= 8
