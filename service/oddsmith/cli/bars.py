"""A progress bar for an upload and the work after it, on a terminal only."""

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Display

from oddsmith.client.display import printable
from oddsmith.schemas.bodies import Progress


class Upload(io.RawIOBase):
    """A file that shows how much of it has been read."""

    def __init__(self, file: IO[bytes], display: Display) -> None:
        self._file, self._display, self._sent = file, display, 0
        status = os.fstat(file.fileno())
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self._task = display.add_task("uploading", total=size)

    @property
    def file(self) -> IO[bytes]:
        return cast(IO[bytes], self)

    def read(self, size: int = -1) -> bytes:
        piece = self._file.read(size)
        self._sent += len(piece)
        text = f"uploading {decimal(self._sent)}"
        self._display.update(self._task, completed=self._sent, description=text)
        if size and not piece:
            self._display.remove_task(self._task)
            self._task = self._display.add_task("waiting", total=None)
        return piece

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._sent = self._file.seek(offset, whence)
        return self._sent

    def show(self, progress: Progress) -> None:
        text = printable(progress.stage)
        if progress.iteration is not None and progress.loss is not None:
            text += f": iteration {progress.iteration:,}, loss {progress.loss:.5g}"
        self._display.update(self._task, description=text)


@contextmanager
def uploading(name: str, *, wanted: bool = True) -> Iterator[Upload]:
    """`-` is standard input. The bar is gone when this ends."""
    columns: Any = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    is_typed = name == "-" and sys.stdin.isatty()
    display = Display(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not wanted or is_typed or not sys.stderr.isatty(),
    )
    with ExitStack() as stack:
        file = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
        stack.enter_context(display)
        yield Upload(file, display)
