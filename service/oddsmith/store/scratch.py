"""Room for uploads and unfinished files."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from oddsmith.store.files import locked


@contextmanager
def scratch_folder(parent: Path, name: str | None = None) -> Iterator[Path]:
    """A folder of this process's own, or of all that give its name. It lasts while one lives.

    Those of dead processes are removed.
    """
    parent.mkdir(exist_ok=True)
    folder = parent / (name or secrets.token_hex(8))
    with ExitStack() as stack:
        with locked(parent):  # Or another process might sweep ours before it is locked.
            _sweep(parent)
            folder.mkdir(exist_ok=True)
            stack.callback(_leave, parent)
            stack.enter_context(locked(folder, shared=True))
        yield folder


def private_folder(base: str, purpose: str) -> Path:
    """Make or reuse a folder for this user alone, in one where anybody may write."""
    folder = Path(base, f"oddsmith-{purpose}-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise OSError(errno.EACCES, f"{folder} belongs to another user. Remove it")
    return folder


def _leave(parent: Path) -> None:
    with suppress(OSError), locked(parent):
        _sweep(parent)


def _sweep(parent: Path) -> None:
    for folder in parent.iterdir():
        with suppress(OSError), locked(folder, wait=False):
            shutil.rmtree(folder)
