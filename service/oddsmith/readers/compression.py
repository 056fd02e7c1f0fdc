"""An upload's bytes: unpacked if they are gzip, and refused if they are of a kind with no table."""

import gzip
import io
import zlib
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, ClassVar

from oddsmith.errors import InvalidError, TooLargeError

_HEAD_BYTES = 4096
_BEST_PACKING = 1032
GZIP = b"\x1f\x8b"

_SAVE_AS_CSV = "Save the sheet as CSV, and send that."
_UNPACK = "Unpack it and send the data file, plain or as gzip."
_SEND_DATA = "Send the data as CSV, LIBSVM, Parquet, .npy or JSON."
_OTHER_KINDS = (
    ((b"\xd0\xcf\x11\xe0",), "an Excel workbook or another Office file", _SAVE_AS_CSV),
    ((b"PK\x03\x04", b"PK\x05\x06"), "a ZIP archive", _UNPACK),
    ((b"7z\xbc\xaf", b"Rar!\x1a"), "a 7-Zip or RAR archive", _UNPACK),
    ((b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", GZIP), "a compressed archive", _UNPACK),
    (
        (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*"),
        "an image",
        _SEND_DATA,
    ),
    ((b"%PDF-",), "a PDF document", _SEND_DATA),
    ((b"SQLite format 3\0",), "an SQLite database", _SEND_DATA),
    ((b"ARROW1\0",), "an Arrow or Feather file", _SEND_DATA),
    ((b"\x89HDF",), "an HDF5 file", _SEND_DATA),
    ((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"), "a Python pickle", _SEND_DATA),
    ((b"<!DOCTYPE html", b"<!doctype html", b"<html", b"<?xml"), "an HTML or XML page", _SEND_DATA),
)


@dataclass(frozen=True)
class Packed:
    """A file, and the most bytes that it may unpack to."""

    path: Path
    most_bytes: int
    read_bytes: ClassVar[int] = 1 << 16
    """How much is worth reading at one place."""

    def raw(self) -> IO[bytes]:
        return self.path.open("rb")

    def for_arrow(self) -> AbstractContextManager[Path | IO[bytes]]:
        return nullcontext(self.path)

    @cached_property
    def is_gzip(self) -> bool:
        with self.raw() as file:
            return file.read(2) == GZIP

    @cached_property
    def head(self) -> bytes:
        """The first bytes, unpacked."""
        with self.open() as stream:
            return stream.read(_HEAD_BYTES)

    def open(self) -> IO[bytes]:
        if not self.is_gzip:
            return self.raw()
        return io.BufferedReader(_Unpacked(self))

    def measure(self) -> None:
        """Refuse gzip that unpacks past the limit, before any of it takes memory as rows."""
        if self.is_gzip and self.path.stat().st_size * _BEST_PACKING > self.most_bytes:
            with self.open() as stream:
                while stream.read(1 << 20):
                    pass

    def require_room(self, size: int) -> None:
        if size > self.most_bytes:
            raise TooLargeError(
                "upload_too_large",
                f"Unpacked, the data is past the limit of {self.most_bytes:,} bytes. Send less, or "
                "raise ODDSMITH_MAX_UPLOAD_BYTES (for JSON, ODDSMITH_MAX_JSON_BYTES).",
            )


@dataclass(frozen=True, kw_only=True)
class NamedFile(Packed):
    """A file that stays where it is. It may be of any size, and is opened by `raw` alone."""

    most_bytes: int = 1 << 62
    name: str
    version: str
    """It changes when the contents do."""

    def for_arrow(self) -> AbstractContextManager[Path | IO[bytes]]:
        return self.raw()

    def measure(self) -> None:
        pass


class _Unpacked(io.RawIOBase):
    def __init__(self, packed: Packed) -> None:
        self._packed = packed
        self._raw = packed.raw()
        self._stream = gzip.GzipFile(fileobj=self._raw)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._stream.readinto(buffer)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            detail = "The gzip file is damaged or cut short. Pack it and send it again."
            raise InvalidError("bad_file", detail) from None
        self._packed.require_room(self._stream.tell())
        return size

    def close(self) -> None:
        self._stream.close()
        self._raw.close()
        super().close()


def refuse_other_kinds(head: bytes) -> None:
    """Say what the file is, where its first bytes show that it is no format of ours."""
    if found := _other_kind(head):
        raise InvalidError("unsupported_format", f"The upload is {found[0]}. {found[1]}")


def _other_kind(head: bytes) -> tuple[str, str] | None:
    if head.startswith(b"PK\x03\x04"):
        if any(
            part in head for part in (b"[Content_Types].xml", b"xl/", b"docProps/", b".spreadsheet")
        ):
            return "an Excel workbook or another spreadsheet", _SAVE_AS_CSV
        if b".npy" in head[:200]:
            return "a NumPy .npz archive", "Send one array as .npy; a model goes to POST /models."
    if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]:
        return "a tar archive", _UNPACK
    if head.startswith(b"BZh") and head[4:10] == b"1AY&SY":
        return "a bzip2 archive", _UNPACK
    if head[8:12] == b"WEBP" or (head.startswith(b"BM") and head[6:10] == bytes(4)):
        return "an image", _SEND_DATA
    return next(
        ((kind, cure) for marks, kind, cure in _OTHER_KINDS if head.startswith(marks)), None
    )
