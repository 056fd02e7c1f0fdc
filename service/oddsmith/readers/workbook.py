"""A workbook's sheet as a table. Its cells become text, so the rules of text files all apply."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import xlrd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from oddsmith.errors import InvalidError, quote, quote_some
from oddsmith.readers.compression import ZIP_METHODS, Packed
from oddsmith.readers.headings import Heading
from oddsmith.readers.json_rows import spelt
from oddsmith.readers.table import Known
from oddsmith.readers.text.decoding import TextSource
from oddsmith.readers.text.dialect import open_text
from oddsmith.readers.text.text_table import TextTable, no_rows
from oddsmith.schemas.options import ReadOptions

_CELL_BYTES = 32
"""What the reader takes for each cell between a sheet's corners, even an empty one."""
_BREAKS = str.maketrans("\r\n\0", "   ")
# The reader makes a blank of an error, so these turn it into its text first.
_ERRORS = (
    (b' t="e"', rb'(<(?:\w+:)?c [^>]*?)(?<= )t="e"', rb'\1t="str"'),
    (b'type="error"', rb' office:string-value=""(?=[^>]*type="error")', b""),
    (b'type="error"', rb' calcext:value-type="error"', b""),
)


@dataclass
class SheetTable(TextTable):
    """A sheet, whose row `n` is line `n` of its text."""

    sheet: str = ""

    def where(self, row: int) -> tuple[str, int | None]:
        return f"Row {(line := self.line(row))} of the sheet {quote(self.sheet)}", line


def open_file(file: Packed, options: ReadOptions, known: Known | None) -> SheetTable:
    with _reading(), CalamineWorkbook.from_filelike(content := _content(file)) as book:
        sheet = _chosen(book, options.sheet)
        file.require_room(_CELL_BYTES * sheet.height * sheet.width)
        errors = {} if file.head.startswith(b"PK") else _xls_errors(content, sheet.name)
        source = TextSource(partial(io.BytesIO, _as_text(sheet, errors, file)))
    settled = {"delimiter": "\t", "quote": "double", "decimal": "."}
    try:
        table = open_text(source, options.model_copy(update=settled), known)
    except InvalidError as error:
        detail = re.sub(r"\b([Ll])ine\b", lambda at: "Row" if at[1] == "L" else "row", error.detail)
        detail = f"In the sheet {quote(sheet.name)}: {detail}"
        raise InvalidError(error.code, detail, error.line, error.column) from None
    textual = dict.fromkeys(["delimiter", "quote", "decimal", "thousands", "encoding"])
    table.reading = table.reading.model_copy(
        update=textual | {"format": "xlsx", "sheet": sheet.name}
    )
    return SheetTable(**vars(table), sheet=sheet.name)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        detail = (
            "The upload is a damaged or locked Excel workbook, or another Office file. Save it "
            "again as .xlsx or CSV, with no password."
        )
        raise InvalidError("unsupported_format", detail) from None


def _content(file: Packed) -> io.BytesIO:
    """Load the file, checking its size unpacked and keeping the text of its error cells."""
    with file.open() as stream:
        content = io.BytesIO(stream.read())
    if not file.head.startswith(b"PK"):
        return content
    with zipfile.ZipFile(content) as old, zipfile.ZipFile(mended := io.BytesIO(), "w") as new:
        members = {member.filename: member for member in old.infolist()}
        file.require_room(sum(member.file_size for member in members.values()))
        for name, member in members.items():
            if member.compress_type not in ZIP_METHODS:
                raise zipfile.BadZipFile
            with old.open(member) as stream:
                data = stream.read(member.file_size)
            if name.endswith(".xml"):
                file.require_room(_CELL_BYTES * _extent(data))
                for sign, pattern, text in _ERRORS:
                    data = re.sub(pattern, text, data) if sign in data else data
            new.writestr(name, data)
    mended.seek(0)
    return mended


def _extent(xml: bytes) -> int:
    """Bound the cells of a sheet wider than Z, as one far cell would make the reader fill all."""
    wide = re.findall(rb' r="([A-Z]{2,3})(\d{1,9})"', xml)
    if not wide:
        return 0
    letters = max((len(name), name) for name, _ in wide)[1]
    columns = sum((letter - 64) * 26**at for at, letter in enumerate(letters[::-1]))
    last = re.match(rb'<row [^>]*?r="(\d{1,9})"', xml[xml.rfind(b"<row ") :][:200])
    return int(columns * max(int(last[1]) if last else 0, *(int(row) for _, row in wide)))


def _chosen(book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    """Find the named sheet, or else the only visible one that holds a table."""
    names = book.sheet_names
    if wanted is not None:
        at = Heading(names).find(wanted)
        if at is None and wanted.isdecimal() and len(wanted) < 9 and 0 < int(wanted) <= len(names):
            at = int(wanted) - 1
        if at is None:
            detail = f"`sheet` names {quote(wanted)}, but the sheets are {quote_some(names, 10)}."
            raise InvalidError("bad_option", f"{detail} A position from 1 works too.")
        return book.get_sheet_by_index(at)
    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    filled = [sheet for sheet in map(book.get_sheet_by_name, shown) if sheet.start is not None]
    tables = [sheet for sheet in filled if sheet.height > 1 < sheet.width] or filled
    if not tables:
        raise no_rows("The workbook's sheets are empty.")
    if len(tables) > 1:
        listed = quote_some([sheet.name for sheet in tables], 10)
        detail = f"The sheets {listed} each hold a table. Set `sheet` to one of them."
        raise InvalidError("ambiguous_sheet", detail)
    return tables[0]


def _xls_errors(content: io.BytesIO, name: str) -> dict[tuple[int, int], str]:
    """Find the error cells of an `.xls` sheet, which only this slower reader tells from blanks."""
    try:
        book = xlrd.open_workbook(
            file_contents=content.getvalue(), logfile=io.StringIO(), on_demand=True
        )
        sheet = book.sheet_by_name(name)
    except Exception as error:  # It has no one kind for a damaged file.
        raise CalamineError from error
    return {
        (row, column): xlrd.error_text_from_code.get(sheet.cell_value(row, column), "#VALUE!")
        for row in range(sheet.nrows)
        for column, kind in enumerate(sheet.row_types(row))
        if kind == xlrd.XL_CELL_ERROR
    }


def _as_text(sheet: CalamineSheet, errors: dict[tuple[int, int], str], file: Packed) -> bytes:
    if sheet.start is None:
        raise no_rows(f"The sheet {quote(sheet.name)} is empty.")
    rows = sheet.to_python()
    for (line, column), error in errors.items():
        rows[line - sheet.start[0]][column - sheet.start[1]] = error
    # A title in the corner may stand beside an empty margin.
    later = [row for row in rows if sum(cell != "" for cell in row) > 1] or rows
    margin = next((at for at in range(sheet.width) if any(row[at] != "" for row in later)), 0)
    text = io.StringIO()
    text.write("\n" * sheet.start[0])
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for row in rows:
        writer.writerow(map(_spelt, row[margin:]))
        file.require_room(text.tell())  # One long string may be shared by many cells.
    return text.getvalue().encode(errors="replace")


def _spelt(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.translate(_BREAKS)
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    return spelt(cell) if isinstance(cell, int | float) else str(cell)
