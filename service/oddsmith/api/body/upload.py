"""The data in a request's body, on its way to a file: counted, hashed and told from JSON."""

import asyncio
import hashlib
import os
import sys
from pathlib import Path

from oddsmith.api.service import SMALL_FILE_BYTES, Service, remove
from oddsmith.errors import InvalidError, TooLargeError, disk_full
from oddsmith.readers.compression import HEAD_BYTES, codec_of
from oddsmith.readers.formats import JSON


class Upload:
    """A small one stays in memory until it is saved. Close it, and nothing is left on disk."""

    def __init__(self, service: Service, *, hashed: bool, kept: bool) -> None:
        """One that is not `kept` is only hashed."""
        self.size = 0
        self.is_json = False
        self._has_line_break = False
        self.charset: str | None = None
        self._service = service
        self._hash = hashlib.sha256() if hashed else None
        self._kept = kept
        self._head = b""
        self._pieces: list[bytes] = []
        self._saved = 0
        self._path: Path | None = None
        self._in_memory: int | None = None
        self._writing: asyncio.Future[None] | None = None

    async def sha256(self) -> str:
        """The digest of all of it. Ask after `save`, if it is to be saved."""
        assert self._hash is not None
        await self._written()
        self._write(*self._batch())
        return self._hash.hexdigest()

    @property
    def is_gzip(self) -> bool:
        return codec_of(self._head) is not None

    @property
    def is_one_line_of_text(self) -> bool:
        return bool(self.size) and not (self._has_line_break or self.is_gzip or b"\0" in self._head)

    @property
    def content(self) -> bytes | None:
        """All of it, if it is still in memory."""
        return None if self._path else b"".join(self._pieces)

    async def add(self, piece: bytes) -> None:
        if len(self._head) < HEAD_BYTES:
            self._head += piece[: HEAD_BYTES - len(self._head)]
            self.is_json = JSON.recognises(self._head)
        self._has_line_break = self._has_line_break or b"\n" in piece or b"\r" in piece
        self.size += len(piece)
        self.check_size(self.size)
        self._pieces.append(piece)
        if self.size - self._saved > SMALL_FILE_BYTES:
            # One batch is hashed and written in a thread while the next one arrives.
            await self._written()
            self._writing = asyncio.ensure_future(asyncio.to_thread(self._write, *self._batch()))

    def check_size(self, size: int) -> None:
        settings = self._service.settings
        if self.is_json and size > settings.max_json_bytes:
            raise TooLargeError(
                "json_too_large",
                f"JSON is limited to {settings.max_json_bytes:,} bytes. Send the rows as a file "
                "or in batches, or raise ODDSMITH_MAX_JSON_BYTES.",
            )
        if size > settings.max_upload_bytes:
            raise TooLargeError(
                "upload_too_large",
                f"Uploads are limited to {settings.max_upload_bytes:,} bytes. Send less, or "
                "raise ODDSMITH_MAX_UPLOAD_BYTES.",
            )

    async def save(self) -> Path:
        """The file that holds all of it."""
        if self.size == 0:
            raise InvalidError(
                "empty_file",
                "The upload is empty. Send a file as the body (curl --data-binary @FILE) or as "
                "the form field `file` (curl -F file=@FILE).",
            )
        await self._written()
        path, pieces = self._batch()
        try:
            self._write(path, pieces)
        except OSError as error:
            # So that small files are still scored on a full disk. Training would fail later.
            whole = sum(map(len, pieces)) == self.size
            if sys.platform != "linux" or self._hash or not (whole and disk_full(error)):
                raise
            self._in_memory = os.memfd_create("upload")
            path = Path(f"/proc/{os.getpid()}/fd/{self._in_memory}")
            path.write_bytes(b"".join(pieces))
        return path

    async def save_empty(self) -> Path:
        path, _ = self._batch()
        path.touch()
        return path

    async def close(self) -> None:
        if self._in_memory is not None:
            os.close(self._in_memory)
        if self._path is not None:
            try:
                await self._written()
            finally:
                await remove(self._path)

    def _batch(self) -> tuple[Path, list[bytes]]:
        self._path = self._path or self._service.scratch_path()
        pieces, self._pieces, self._saved = self._pieces, [], self.size
        return self._path, pieces

    def _write(self, path: Path, pieces: list[bytes]) -> None:
        batch = b"".join(pieces)
        if self._hash is not None:
            self._hash.update(batch)
        if batch and self._kept:
            with path.open("ab") as file:
                file.write(batch)

    async def _written(self) -> None:
        writing, self._writing = self._writing, None
        if writing is not None:
            await writing
