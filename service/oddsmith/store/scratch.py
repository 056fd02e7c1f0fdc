"""Room for uploads and unfinished files."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from oddsmith.store.files import locked


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A folder of this process's own, locked while it lives. Those of dead ones are removed."""
    parent.mkdir(exist_ok=True)
    folder = parent / secrets.token_hex(8)
    with ExitStack() as stack:
        with locked(parent):  # Or another process might sweep ours before it is locked.
            for other in parent.iterdir():
                with suppress(OSError), locked(other, wait=False):
                    shutil.rmtree(other)
            folder.mkdir()
            stack.enter_context(locked(folder))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder
