"""Opens a file as a table."""

from pathlib import Path

from oddsmith.schemas.options import ReadOptions
from oddsmith.tables.table import Known, Table
from oddsmith.tables.text.lines import Source
from oddsmith.tables.text.table import open_text


def open_table(path: Path, options: ReadOptions, known: Known | None = None) -> Table:
    """Settle a file's shape from its first rows. `known` is given for a file to be scored."""
    source = Source(lambda: path.open("rb"), options.encoding or "utf-8")
    return open_text(source, options, known)
