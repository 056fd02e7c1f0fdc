"""A store in a folder: `models/<id>.npz`, a one-line file for each of the `aliases`, and jobs."""

import errno
import heapq
import os
import time
from functools import lru_cache
from pathlib import Path

from oddsmith.schemas.names import ALIAS
from oddsmith.store.files import read_short, remove_durably, replace_durably
from oddsmith.store.folder_jobs import FolderJobs
from oddsmith.store.folder_layout import FolderLayout, ids_in
from oddsmith.store.ids import nanoseconds
from oddsmith.store.interface import (
    Stored,
    model_in_use,
    unknown_alias,
    unknown_model,
)
from oddsmith.store.lookup import look_up
from oddsmith.store.pointers import Pointer, alias_name, file_name, read_pointer


class FolderStore:
    """The store. Changes, not reads, share a lock: no alias dangles, and no deleted job returns."""

    def __init__(self, root: Path) -> None:
        self._at = FolderLayout(root.absolute())
        self.jobs = FolderJobs(self._at)

    def check(self) -> None:
        for folder in self._at.folders:
            if not (folder.is_dir() and os.access(folder, os.R_OK | os.W_OK | os.X_OK)):
                raise OSError(errno.EACCES, f"its folder {folder.name!r} is missing or read-only")

    def publish(self, model_id: str, file: Path) -> None:
        replace_durably(file, self.path(model_id))

    def find(self, name: str) -> Stored:
        return look_up(name, self._target, self._stored, self.jobs.get)

    recent = recall = find

    def path(self, model_id: str) -> Path:
        return self._at.model(model_id)

    def newest(self, limit: int, after: str | None) -> list[str]:
        ids = self.jobs.unfinished() | ids_in(self._at.failed) | ids_in(self._at.models, ".npz")
        return heapq.nlargest(limit, (one for one in ids if after is None or one < after))

    def delete(self, model_id: str) -> None:
        path = self.path(model_id)
        with self._at.lock():
            if names := [name for name, target in self.aliases().items() if target == model_id]:
                raise model_in_use(names)
            had_job = self._at.remove_records(model_id)  # First, or a restart would train again.
            if not remove_durably(path) and not had_job:
                raise unknown_model(model_id)

    def aliases(self) -> dict[str, str]:
        return {name: one.model_id for name, one in self._pointers().items() if one.model_id}

    def move_alias(self, name: str, model_id: str, asked_at: int | None = None) -> bool:
        with self._at.lock():
            if not self.path(model_id).exists():
                raise unknown_model(model_id)
            old = self._pointer(name)
            if old and asked_at is not None and old.asked_at > asked_at:
                return False
            self._point(name, model_id, asked_at or time.time_ns())
            return True

    def delete_alias(self, name: str) -> None:
        with self._at.lock():
            old = self._pointer(name)
            if not (old and old.model_id):
                raise unknown_alias(name)
            self._point(name, None, time.time_ns())

    def forget(self, before: int) -> None:
        under_way = ids_in(self._at.claims) | self.jobs.unfinished()
        before = min([before, *map(nanoseconds, under_way)])
        for key in self._at.keys.iterdir():
            if (receipt := self.jobs.receipt(key.name)) and nanoseconds(receipt.model_id) < before:
                key.unlink(missing_ok=True)
        with self._at.lock():
            self._at.draft.unlink(missing_ok=True)
            for name, pointer in self._pointers().items():
                if pointer.model_id is None and pointer.asked_at < before:
                    self._alias_path(name).unlink()

    def _stored(self, model_id: str) -> Stored | None:
        try:
            return Stored(model_id, self.path(model_id).stat().st_size)
        except FileNotFoundError:
            return None

    def _target(self, name: str) -> str | None:
        pointer = self._pointer(name)
        return pointer.model_id if pointer else None

    def _pointers(self) -> dict[str, Pointer]:
        names = sorted(alias_name(file.name) for file in self._at.aliases.iterdir())
        return {name: pointer for name in names if (pointer := self._pointer(name))}

    def _pointer(self, name: str) -> Pointer | None:
        if not ALIAS.fullmatch(name):
            return None
        try:
            return read_pointer(read_short(self._alias_path(name)))
        except FileNotFoundError:
            return None

    def _point(self, name: str, target: str | None, asked_at: int) -> None:
        self._at.write(self._alias_path(name), Pointer(target, asked_at).line())

    def _alias_path(self, name: str) -> Path:
        return _alias_file(self._at.aliases, name)


@lru_cache(1024)
def _alias_file(folder: Path, name: str) -> Path:
    return folder / file_name(name)
