"""A file's bytes, unpacked up to a limit if they are compressed, and readable again and again."""

import gzip
import io
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, ClassVar

from oddsmith.errors import InvalidError, TooLargeError

HEAD_BYTES = 4096
"""How many of the first bytes it takes to tell a format."""


@dataclass(frozen=True)
class Codec:
    """A kind of compression. `decoder` wraps a stream in one that has `readinto`."""

    name: str
    magic: bytes
    decoder: Callable[[IO[bytes]], Any]
    fault: str
    best_ratio: int = 1032


_CODECS = (Codec("gzip", b"\x1f\x8b", gzip.open, "The gzip file is damaged or cut short."),)


def codec_of(head: bytes) -> Codec | None:
    """The compression that some first bytes show, if any."""
    return next((codec for codec in _CODECS if head.startswith(codec.magic)), None)


@dataclass(frozen=True)
class Packed:
    """A file that may be compressed, and the most bytes that it may unpack to."""

    path: Path
    most_bytes: int
    read_bytes: ClassVar[int] = 1 << 16
    """How much is worth reading after each seek."""

    def raw(self) -> IO[bytes]:
        return self.path.open("rb")

    def for_arrow(self) -> AbstractContextManager[Path | IO[bytes]]:
        return nullcontext(self.path)

    @cached_property
    def codec(self) -> Codec | None:
        with self.raw() as file:
            return codec_of(file.read(HEAD_BYTES))

    @cached_property
    def head(self) -> bytes:
        """The first bytes, unpacked."""
        with self.open() as stream:
            return stream.read(HEAD_BYTES)

    def open(self) -> IO[bytes]:
        return io.BufferedReader(_Unpacked(self, self.codec)) if self.codec else self.raw()

    def check_unpacked_size(self) -> None:
        """Refuse a file that unpacks past the limit, before any of it takes memory."""
        if self.codec and self.path.stat().st_size * self.codec.best_ratio > self.most_bytes:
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
    """A file of a `source`, read where it lies. It has no size limit, and only `raw` opens it."""

    most_bytes: int = 1 << 62
    name: str
    version: str
    """A tag that changes when the contents do."""

    def for_arrow(self) -> AbstractContextManager[Path | IO[bytes]]:
        return self.raw()

    def check_unpacked_size(self) -> None:
        pass


class _Unpacked(io.RawIOBase):
    def __init__(self, file: Packed, codec: Codec) -> None:
        self._file, self._fault, self._size = file, codec.fault, 0
        self._raw = file.raw()
        self._stream = codec.decoder(self._raw)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size: int = self._stream.readinto(buffer)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InvalidError("bad_file", f"{self._fault} Pack it and send it again.") from None
        self._size += size
        self._file.require_room(self._size)
        return size

    def close(self) -> None:
        self._raw.close()
        super().close()


class _OneStream:
    """Decodes one gzip or zlib stream with nothing after it. The library has no file for zlib."""

    def __init__(self, raw: IO[bytes]) -> None:
        self._raw, self._stream = raw, zlib.decompressobj(32 + zlib.MAX_WBITS)

    def readinto(self, buffer: Any) -> int:
        stream, piece = self._stream, b""
        while not (piece or stream.eof):
            packed = stream.unconsumed_tail or self._raw.read(1 << 16)
            piece = stream.decompress(packed, len(buffer))
            if not (packed or piece):
                raise EOFError
        if stream.eof and (stream.unused_data or self._raw.read(1)):
            raise zlib.error
        buffer[: len(piece)] = piece
        return len(piece)


class _EncodedBody(Packed):
    codec = Codec("deflate", b"", _OneStream, "The body is not one whole gzip or deflate stream.")


def inflate(path: Path, most_bytes: int) -> memoryview:
    """Unpack a saved body whose Content-Encoding is gzip or deflate, unless it is too large."""
    file, body = _EncodedBody(path, most_bytes), bytearray()
    file.check_unpacked_size()
    with file.open() as stream:
        while piece := stream.read(1 << 20):
            body += piece
    return memoryview(body)
