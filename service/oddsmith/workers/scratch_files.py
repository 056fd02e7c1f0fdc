"""Naming and removing the files in which data travels to and from workers."""

import asyncio
import secrets
from contextlib import suppress
from pathlib import Path

SMALL_FILE_BYTES = 1 << 20
"""A file this small is written, read or removed in less time than a thread takes to wake."""


def new_path(scratch: Path) -> Path:
    return scratch / secrets.token_hex(8)


async def remove(path: Path) -> None:
    with suppress(FileNotFoundError):
        if path.stat().st_size <= SMALL_FILE_BYTES:
            path.unlink()
        else:
            await asyncio.to_thread(path.unlink)
