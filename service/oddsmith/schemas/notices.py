"""Keeping a list of warnings short enough to read."""

from collections import defaultdict
from collections.abc import Iterable

from oddsmith.errors import count
from oddsmith.schemas.replies import Notice

_MOST_OF_A_KIND = 10


def abridged(notices: Iterable[Notice]) -> list[Notice]:
    """The first few of each code, and one that sums up the rest."""
    kinds: dict[str, list[Notice]] = defaultdict(list)
    for notice in notices:
        kinds[notice.code].append(notice)
    shown = []
    for code, kind in kinds.items():
        shown += kind[:_MOST_OF_A_KIND]
        if rest := kind[_MOST_OF_A_KIND:]:
            message = f"The same goes for {count(len(rest), 'more column')}."
            rows = sum(notice.count or 0 for notice in rest)
            shown.append(Notice(code=code, message=message, count=rows or None))
    return shown
