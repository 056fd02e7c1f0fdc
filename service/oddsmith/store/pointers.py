"""An alias as it is stored: one line, under a name that any file system keeps apart."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from oddsmith.schemas.names import ALIAS, MODEL_ID
from oddsmith.store.interface import unknown_alias

_LINE = re.compile(rf"(?:({MODEL_ID.pattern})|-) ([0-9]{{1,20}})\n".encode())


class Pointer(NamedTuple):
    model_id: str | None
    """None once it is deleted. The time stays, so that no earlier request brings it back."""
    asked_at: int

    def line(self) -> bytes:
        return f"{self.model_id or '-'} {self.asked_at}\n".encode()


ABSENT = Pointer(None, 0)


def read_pointer(content: bytes) -> Pointer:
    """Parse a stored alias. A damaged one counts as absent, so it can be set anew."""
    line = _LINE.fullmatch(content)
    return Pointer(line[1].decode() if line[1] else None, int(line[2])) if line else ABSENT


def file_name(alias: str) -> str:
    """An alias's file name. Capitals are marked, as some file systems ignore case."""
    if not ALIAS.fullmatch(alias):
        raise unknown_alias(alias)
    return re.sub("(?=[A-Z])", "+", alias)


@lru_cache(1024)  # Every prediction needs one, and making a path takes longer than using it.
def alias_file(folder: Path, alias: str) -> Path:
    return folder / file_name(alias)


def alias_name(file: str) -> str:
    return file.replace("+", "")
