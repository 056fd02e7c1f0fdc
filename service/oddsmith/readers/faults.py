"""The refusals that training and scoring share."""

import re

from oddsmith.errors import InvalidError, quote
from oddsmith.readers.numerals import is_numeral
from oddsmith.readers.table import InParts, Table

_SUMMARY = re.compile(r"(grand |sub)?totals?\b.*|sum|average|mean", re.IGNORECASE)


def where(table: Table, row: int) -> tuple[str, int | None]:
    """A row's place in words, and its line if the data has lines."""
    if isinstance(table, InParts):
        name, part, own_row = table.locate(row)
        location, line = where(part, own_row)
        return f"{location} of {name!r}", line
    line = table.line(row)
    return (f"Row {row + 1}" if line is None else f"Line {line}"), line


def if_no_data(table: Table, row: int, cell: str) -> str:
    """A sentence to add where a cell suggests that its whole line is something else."""
    if table.reading.format != "table":
        return ""
    if _SUMMARY.fullmatch(cell.strip()):
        return " If the line is a row of totals, remove it."
    if row == 0 and table.names and not any(map(str.isdigit, cell[:1])):
        return " If the line is a row of units or a second header, remove it."
    if table.names and cell.strip() in table.names and cell.strip():
        return " If the line repeats the header, remove it."
    return ""


def not_a_number(
    table: Table, row: int, name: str, cell: str, may_be_category: bool = False
) -> InvalidError:
    location, line = where(table, row)
    cures = ["Correct it"]
    if table.reading.format == "json":
        cures.append("send null for a missing value")
    elif table.reading.format == "table":
        has_marks = is_numeral(cell.strip())
        cures.append("set `decimal` or `thousands`" if has_marks else "list it in `missing`")
    if may_be_category:
        cures.append("name the column in `categorical` or `ignore`")
    return InvalidError(
        "not_a_number",
        f"{location} has {quote(cell.strip())} in column {quote(name)}, where a finite number "
        f"belongs. {', or '.join(cures)}.{if_no_data(table, row, cell)}",
        line,
        name,
    )


def no_label(table: Table, row: int, name: str) -> InvalidError:
    location, line = where(table, row)
    detail = f"{location} has no label in column {quote(name)}. Fill it in, or remove the row."
    return InvalidError("missing_label", detail + if_no_data(table, row, ""), line, name)


def two_classes_only(option: str, classes: int) -> InvalidError:
    detail = f"{option} applies to two classes only, and there are {classes}. Leave it out."
    return InvalidError("inapplicable_option", detail)


def not_for_libsvm(option: str) -> InvalidError:
    detail = f"`{option}` does not apply to LIBSVM data. Leave it out."
    return InvalidError("inapplicable_option", detail)
