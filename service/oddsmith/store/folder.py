"""A store in a folder: `models/<id>.npz`, a one-line file for each of the `aliases`, and jobs."""

import errno
import os
import time
from pathlib import Path

from oddsmith.errors import NotFoundError
from oddsmith.store.files import read_short, remove_durably, replace_durably
from oddsmith.store.folder_jobs import FolderJobs
from oddsmith.store.folder_layout import FolderLayout, ids_in
from oddsmith.store.ids import nanoseconds
from oddsmith.store.interface import Store, Stored, unknown_alias, unknown_model
from oddsmith.store.pointers import ABSENT, Pointer, alias_file, alias_name, read_pointer


class FolderStore(Store):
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

    recent = recall = Store.find

    def path(self, model_id: str) -> Path:
        return self._at.model(model_id)

    def delete(self, model_id: str) -> None:
        path = self.path(model_id)
        with self._at.lock():
            self._require_unused(model_id)
            had_job = self._at.remove_records(model_id)  # First, or a restart would train again.
            if not remove_durably(path) and not had_job:
                raise unknown_model(model_id)

    def aliases(self) -> dict[str, str]:
        return {name: one.model_id for name, one in self._pointers().items() if one.model_id}

    def move_alias(self, name: str, model_id: str, asked_at: int | None = None) -> bool:
        with self._at.lock():
            if not self.path(model_id).exists():
                raise unknown_model(model_id)
            if asked_at is not None and self._pointer(name).asked_at > asked_at:
                return False
            self._point(name, model_id, asked_at or time.time_ns())
            return True

    def delete_alias(self, name: str) -> None:
        with self._at.lock():
            if not self._target(name):
                raise unknown_alias(name)
            self._point(name, None, time.time_ns())

    def forget(self, before: int) -> None:
        before = min([before, *map(nanoseconds, self.jobs.under_way())])
        for key in self._at.keys.iterdir():
            if (receipt := self.jobs.receipt(key.name)) and nanoseconds(receipt.model_id) < before:
                key.unlink(missing_ok=True)
        with self._at.lock():
            self._at.draft.unlink(missing_ok=True)
            for name, pointer in self._pointers().items():
                if pointer.model_id is None and pointer.asked_at < before:
                    alias_file(self._at.aliases, name).unlink()

    def _ids(self) -> set[str]:
        return self.jobs.unfinished() | ids_in(self._at.failed) | ids_in(self._at.models, ".npz")

    def _stored(self, model_id: str) -> Stored | None:
        try:
            return Stored(model_id, self.path(model_id).stat().st_size)
        except FileNotFoundError:
            return None

    def _target(self, name: str) -> str | None:
        return self._pointer(name).model_id

    def _pointers(self) -> dict[str, Pointer]:
        names = sorted(alias_name(file.name) for file in self._at.aliases.iterdir())
        return {name: pointer for name in names if (pointer := self._pointer(name)) != ABSENT}

    def _pointer(self, name: str) -> Pointer:
        try:
            return read_pointer(read_short(alias_file(self._at.aliases, name)))
        except (FileNotFoundError, NotFoundError):  # The latter is a name that no alias can have.
            return ABSENT

    def _point(self, name: str, target: str | None, asked_at: int) -> None:
        self._at.write(alias_file(self._at.aliases, name), Pointer(target, asked_at).line())
