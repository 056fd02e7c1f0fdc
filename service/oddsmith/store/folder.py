"""A store in a folder: `models/<id>.npz`, and a one-line file for each of the `aliases`."""

import errno
import heapq
import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from oddsmith.errors import ConflictError, quote_some
from oddsmith.schemas.names import ALIAS, MODEL_ID
from oddsmith.store.files import locked, replace_durably, sync
from oddsmith.store.interface import Stored, unknown_alias, unknown_model

_ALIAS_LINE = re.compile(rf"({MODEL_ID.pattern}) ([0-9]{{1,20}})\n".encode())


class _Pointer(NamedTuple):
    model_id: str
    moved_at: int


class FolderStore:
    """Reads take no lock. Deletes and alias moves share one, so no alias is left dangling."""

    def __init__(self, root: Path) -> None:
        self._models = root.absolute() / "models"
        self._aliases = root.absolute() / "aliases"
        for folder in (self._models, self._aliases):
            folder.mkdir(parents=True, exist_ok=True)

    def check(self) -> None:
        for folder in (self._models, self._aliases):
            if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                raise OSError(errno.EACCES, f"its folder {folder.name!r} is missing or read-only")

    def publish(self, model_id: str, file: Path) -> None:
        replace_durably(file, self.path(model_id))

    def find(self, name: str) -> Stored:
        tried = None
        # A second round is for an alias that moved on, and whose old model went, in between.
        while (model_id := self._resolve(name)) not in (None, tried):
            assert model_id is not None
            try:
                return Stored(model_id, self.path(model_id).stat().st_size)
            except FileNotFoundError:
                tried = model_id
        raise unknown_model(name)

    def path(self, model_id: str) -> Path:
        if not MODEL_ID.fullmatch(model_id):
            raise unknown_model(model_id)
        return self._models / f"{model_id}.npz"

    def newest(self, limit: int, after: str | None) -> list[str]:
        stems = (file.stem for file in self._models.iterdir() if file.suffix == ".npz")
        ids = filter(MODEL_ID.fullmatch, stems)
        return heapq.nlargest(limit, (one for one in ids if after is None or one < after))

    def delete(self, model_id: str) -> None:
        with locked(self._aliases):
            if names := [name for name, target in self.aliases().items() if target == model_id]:
                raise ConflictError(
                    "model_in_use",
                    f"An alias points to this model: {quote_some(names)}. "
                    "Move or delete the alias first.",
                )
            try:
                self.path(model_id).unlink()
            except FileNotFoundError:
                raise unknown_model(model_id) from None
            sync(self._models)

    def aliases(self) -> dict[str, str]:
        names = sorted(file.name.replace("+", "") for file in self._aliases.iterdir())
        return {name: pointer.model_id for name in names if (pointer := self._pointer(name))}

    def move_alias(self, name: str, model_id: str, unless_moved_since: int | None = None) -> bool:
        with locked(self._aliases):
            if not self.path(model_id).exists():
                raise unknown_model(model_id)
            old = self._pointer(name)
            if old and unless_moved_since is not None and old.moved_at > unless_moved_since:
                return False
            draft = self._aliases / ".draft"
            try:
                draft.write_text(f"{model_id} {time.time_ns()}\n")
                replace_durably(draft, self._alias_path(name))
            finally:
                draft.unlink(missing_ok=True)
            return True

    def delete_alias(self, name: str) -> None:
        with locked(self._aliases):
            try:
                self._alias_path(name).unlink()
            except FileNotFoundError:
                raise unknown_alias(name) from None
            sync(self._aliases)

    def _resolve(self, name: str) -> str | None:
        if MODEL_ID.fullmatch(name):
            return name
        pointer = self._pointer(name)
        return pointer.model_id if pointer else None

    def _pointer(self, name: str) -> _Pointer | None:
        """What an alias holds. A damaged one counts as absent, so it can be set anew."""
        if not ALIAS.fullmatch(name):
            return None
        try:
            line = _ALIAS_LINE.fullmatch(self._alias_path(name).read_bytes())
        except FileNotFoundError:
            return None
        return _Pointer(line[1].decode(), int(line[2])) if line else None

    def _alias_path(self, name: str) -> Path:
        if not ALIAS.fullmatch(name):
            raise unknown_alias(name)
        # Capitals are marked, so `Iris` and `iris` stay apart where file names ignore case.
        return self._aliases / re.sub("(?=[A-Z])", "+", name)
