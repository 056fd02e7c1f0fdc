"""Warnings about columns of words that may not be what they seem."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from oddsmith.columns.levels import Spellings
from oddsmith.errors import quote, quote_some
from oddsmith.readers.headings import fold
from oddsmith.schemas.replies import Notice

_CURRENCY = r"(?:[$€£¥₹]|[A-Z]{3} )"
_DRESSED_NUMBER = re.compile(
    rf"[-+(\u2212]?{_CURRENCY}?\s?-?\d[\d.,'\s]*+(?:[-%$€£¥₹)]|(?<=\s)[^\W\d]{{1,3}})?"
)


def text_warning(texts: Spellings, has_numbers: bool, name: str) -> Notice | None:
    """Warn if a text column may be meant as numbers. `texts` are its cells that are no numbers."""
    example = quote(next(iter(texts)))
    if all(_DRESSED_NUMBER.fullmatch(cell.strip()) for cell in islice(texts, 100)):
        message = (
            f"Column {quote(name)} is read as text, though cells such as {example} look like "
            "numbers. If they are, remove their units, or set `thousands` or `decimal`."
        )
        return Notice(code="numbers_as_text", message=message, column=name)
    if has_numbers:
        message = (
            f"Column {quote(name)} mixes numbers with text such as {example}, and is read as "
            "text. If the text stands for missing values, list it in `missing`."
        )
        return Notice(code="mixed_column", message=message, column=name)
    return None


def level_warnings(cells: Spellings, name: str) -> Iterator[Notice]:
    """Warn of spellings that became one level, and of levels that were perhaps meant as one."""
    written = list(dict.fromkeys(cell.strip() for cell in cells))
    if merged := _alike(written, fold):
        message = (
            f"Column {quote(name)} has values that differ only by case or spacing, such as "
            f"{quote_some(merged)}, which count as one. If they differ in meaning, rename them."
        )
        yield Notice(code="merged_levels", message=message, column=name)
    levels = {fold(cell): cell for cell in written if cell[:1].isalpha()}
    if similar := _alike(levels.values(), lambda cell: fold(cell).rstrip(".,;")):
        message = (
            f"Column {quote(name)} has values that differ only by a final mark, such as "
            f"{quote_some(similar)}, which count as different. If they mean the same, respell them."
        )
        yield Notice(code="similar_levels", message=message, column=name)


def _alike(cells: Iterable[str], key: Callable[[str], str]) -> list[str] | None:
    """The first cells that share a key."""
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return next((group for group in groups.values() if len(group) > 1), None)
