"""What the first rows of a text file show that their numbers, once read, no longer do."""

import re
from collections.abc import Iterator

from oddsmith.errors import quote
from oddsmith.readers.table import Doubt
from oddsmith.readers.text.head import Sample
from oddsmith.readers.text.splitting import TextRecord

_CHOICES = re.compile(r"([1-9]\d?)(?:,([1-9]\d?))?")


def first_doubts(sample: Sample, guessed_commas: bool, title: TextRecord | None) -> Iterator[Doubt]:
    """Find codes with leading zeros and, if commas were taken for decimals, lists of choices."""
    if title:
        message = (
            f"Line {title.line:,} is skipped as a title. If it is the header, put two spaces "
            "between its names."
        )
        yield Doubt("skipped_title", None, message)
    text = "\n" + "\n".join(map("\n".join, sample.rows))
    if not (guessed_commas or re.search(r"\n0\d\d+(?!\S)", text)):
        return
    lists, has_decimals = [], False
    for column in sorted(sample.numeric):
        cells = sample.values(column)
        padded = (cell for cell in cells if re.fullmatch(r"0\d\d+", cell))
        if code := next(padded, None):
            yield Doubt("looks_like_codes", column, f"{{column}} has leading zeros, as in {code}")
        if marked := [cell for cell in cells if "," in cell]:
            found = [*map(_CHOICES.fullmatch, cells)]
            if all(each and int(each[1]) < int(each[2] or 100) <= 100 for each in found):
                lists.append((column, marked[0]))
            else:
                has_decimals = True
    for column, cell in lists if guessed_commas and not has_decimals else ():
        message = (
            f"{{column}} has cells such as {quote(cell)}, read as decimals. If they are, set "
            "`decimal` to a comma; if they list choices, name it in `categorical`."
        )
        yield Doubt("looks_like_lists", column, message)
