"""From the `source` option to its files."""

import hashlib
import json
from collections.abc import Sequence

from oddsmith.errors import InvalidError
from oddsmith.readers.compression import NamedFile
from oddsmith.sources.folder_files import files_in_folder
from oddsmith.sources.patterns import refusal, steps_below


def find_files(source: str, allowed: Sequence[str]) -> list[NamedFile]:
    """At least one, in the order of their names."""
    if not allowed:
        raise InvalidError(
            "sources_off",
            "`source` is off. Send the data as the body, or list the folders and bucket prefixes "
            "that may be read in ODDSMITH_SOURCES.",
        )
    if "**" in source:
        detail = "`source` takes no `**`. Write a `*` for each level, as in /data/*/*.parquet."
        raise InvalidError("bad_option", detail)
    for prefix in allowed:
        if (steps := steps_below(prefix, source)) and (files := _files(prefix, steps, allowed)):
            return sorted(files, key=lambda file: file.name)
    raise refusal(source)


def digest_of(source: str, files: Sequence[NamedFile]) -> str:
    """Of the listing. That of the contents would take another pass over all of them."""
    listing = [source, *((file.name, file.version) for file in files)]
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()


def _files(prefix: str, steps: list[str], allowed: Sequence[str]) -> list[NamedFile]:
    if not prefix.startswith("s3://"):
        return files_in_folder(prefix, steps, allowed)
    from oddsmith.sources.bucket import files_in_bucket  # It needs an extra.

    return files_in_bucket(prefix, steps)
