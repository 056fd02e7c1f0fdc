"""The refusals of bad data that several modules share, with their cures."""

import re

from oddsmith.errors import JOINED_LINES_HINT, InvalidError, count, quote
from oddsmith.readers.formats import format_of
from oddsmith.readers.numerals import is_numeral
from oddsmith.readers.table import Table

_SUMMARY = re.compile(r"(grand |sub)?totals?\b.*|sum|average|mean", re.IGNORECASE)


def if_no_data(table: Table, row: int, cell: str) -> str:
    """A sentence to add where a cell suggests that its whole line is something else."""
    if "header" not in format_of(table.reading).options:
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
    location, line = table.where(row)
    kind, cures = format_of(table.reading), ["Correct it"]
    if "decimal" in kind.options and is_numeral(cell.strip()):
        cures.append("set `decimal` or `thousands`")
    elif kind.cure:
        cures.append(kind.cure)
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
    location, line = table.where(row)
    detail = f"{location} has no label in column {quote(name)}. Give it one, or remove it, or set "
    detail += "`unlabelled=skip`."
    return InvalidError("missing_label", detail + if_no_data(table, row, ""), line, name)


def refused_value(code: str, table: Table, row: int, name: str) -> InvalidError:
    """Refuse a cell that the training options rule out: `missing_value` or `not_positive`."""
    location, line = table.where(row)
    fault = f"no value in column {quote(name)}, which `if_missing=refuse` forbids. Fill it in"
    if code == "not_positive":
        fault = f"0 or less in column {quote(name)}, of which `log` takes the logarithm. Correct it"
    return InvalidError(code, f"{location} has {fault}, or train without that option.", line, name)


def too_few_rows(table: Table, rows: int) -> InvalidError:
    hint = f" {JOINED_LINES_HINT}" if "encoding" in format_of(table.reading).options else ""
    detail = f"The data has {count(rows, 'row')}, and training needs at least two.{hint}"
    return InvalidError("too_few_rows", detail)


def parts_disagree(
    part: str, fault: str, other: str, has: str, cure: str = "Make them alike, or narrow `source`."
) -> InvalidError:
    detail = f"The part {part!r} {fault}, and {other!r} has {has}. {cure}"
    return InvalidError("parts_disagree", detail)


def two_classes_only(option: str, classes: int) -> InvalidError:
    detail = f"{option} applies to two classes only, and there are {classes}. Leave it out."
    return InvalidError("inapplicable_option", detail)


def not_for_format(table: Table, option: str) -> InvalidError:
    detail = f"`{option}` does not apply to {format_of(table.reading).title} data. Leave it out."
    return InvalidError("inapplicable_option", detail)
