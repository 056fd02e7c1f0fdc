"""A source as steps down from an allowed prefix, each a name or a pattern of names."""

import re
from fnmatch import fnmatchcase

from oddsmith.errors import InvalidError, quote


def steps_below(prefix: str, source: str) -> list[str] | None:
    """None unless the source lies under the prefix as it is written. Nothing is decoded."""
    start = prefix.rstrip("/") + "/"
    steps = source.removeprefix(start).split("/")
    is_plain = source.isprintable() and not {"", ".", ".."} & set(steps)
    return steps if source.startswith(start) and is_plain else None


def is_pattern(step: str) -> bool:
    return bool(re.search(r"[*?\[]", step))


def matches(name: str, step: str) -> bool:
    """A wildcard passes over hidden files, and markers such as Spark's `_SUCCESS`."""
    is_hidden = name.startswith((".", "_")) and name[0] != step[0]
    return name == step or (not is_hidden and fnmatchcase(name, step))


def refusal(source: str) -> InvalidError:
    """The same for what is out of bounds and what is not there, so that it reveals neither."""
    return InvalidError(
        "bad_source",
        f"`source` is {quote(source)}, which names no file that the service may read. Give the "
        "whole path or s3:// URL of a file, or a pattern such as /data/part-*.csv, under one of "
        "ODDSMITH_SOURCES. Neither `..` nor a link may lead out of them.",
    )


def unreadable() -> InvalidError:
    return InvalidError(
        "source_unreadable",
        "The file cannot be read, or has changed since the work began. Leave the files alone "
        "meanwhile, let the service and any Dask workers read them, and try again.",
    )
