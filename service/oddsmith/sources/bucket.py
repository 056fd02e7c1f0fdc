"""A source's objects in a bucket, read by ranges, so that they need no disk."""

import io
import logging
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, ClassVar

from obstore.exceptions import BaseError
from obstore.store import S3Store

from oddsmith.errors import InvalidError
from oddsmith.readers.compression import NamedFile
from oddsmith.sources.patterns import is_pattern, matches, unreadable
from oddsmith.store.bucket.s3_client import s3_client

_log = logging.getLogger("oddsmith")


@dataclass(frozen=True, kw_only=True)
class BucketFile(NamedFile):
    """An object in a bucket. Its `path` is its key, and its `version` its ETag."""

    bucket: str
    size: int
    read_bytes: ClassVar[int] = 1 << 20

    def raw(self) -> IO[bytes]:
        return io.BufferedReader(_Ranges(self), self.read_bytes)


def files_in_bucket(prefix: str, steps: list[str]) -> list[NamedFile]:
    bucket, *above = prefix.removeprefix("s3://").rstrip("/").split("/")
    fixed = [*above, *takewhile(lambda step: not is_pattern(step), steps)]
    try:
        store, start = _store(bucket), "/".join(fixed)
        is_one = len(fixed) == len(above) + len(steps)
        objects = [store.head(start)] if is_one else store.list(start).collect()
    except FileNotFoundError:
        return []
    except (BaseError, OSError, ValueError) as error:
        _log.warning("A source cannot be listed: %s", error)
        detail = "The bucket of `source` cannot be read. The service's log says why."
        raise InvalidError("source_unreadable", detail) from None
    return [
        BucketFile(
            Path(found["path"]),
            name="/".join(names),
            version=found["e_tag"] or "",
            bucket=bucket,
            size=found["size"],
        )
        for found in objects
        if len(names := found["path"].split("/")[len(above) :]) == len(steps)
        and all(map(matches, names, steps))
    ]


@cache
def _store(bucket: str) -> S3Store:
    """This process's client for a bucket, with credentials from the usual AWS variables."""
    return s3_client(f"s3://{bucket}", {"retry_timeout": timedelta(seconds=30)})


class _Ranges(io.RawIOBase):
    def __init__(self, file: BucketFile) -> None:
        self._file, self._at = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = offset + (0, self._at, self._file.size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        file, start = self._file, self._at
        end = min(start + len(buffer), file.size)
        if end <= start:
            return 0
        try:
            got = _store(file.bucket).get(
                str(file.path), options={"range": (start, end), "if_match": file.version or "*"}
            )
            buffer[: end - start] = memoryview(got.bytes())
        except (BaseError, OSError) as error:
            _log.warning("A source cannot be read: %s", error)
            raise unreadable() from None
        self._at = end
        return end - start
