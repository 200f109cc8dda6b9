"""The inbox: what the service has acknowledged and the store doesn't hold yet, as a file for each request.

A file is written under another name, then renamed and flushed, so processes can share the folder. A power cut can
leave one incomplete, but not one that was acknowledged.
"""

import os
import secrets
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path

from graphsvc.live.state import state_folder
from graphsvc.model.errors import StoreError
from graphsvc.store import Store
from graphsvc.store.embedded.journal import flush

SPARE_DISK_BYTES = 64 << 20  # left for the store, which must write before the inbox can shrink
MIN_ENTRY_BYTES = 16 << 10  # what a smaller entry counts for, which bounds the number of files
_RECOUNT_SECONDS = 1  # another process may add and remove entries
_ABANDONED_SECONDS = 600


class BusyError(StoreError):
    """More is being sent than can be stored. The sender should try again."""


def inbox_folder(store: Store) -> Path:
    return state_folder(store, "inbox")


def age(entry: Path) -> float:
    """The seconds since it was received."""
    return max(time.time_ns() - int(entry.name.partition("-")[0]), 0) / 1e9


class Inbox:
    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder, self._max_bytes = folder, max_bytes
        self._mutex = threading.Lock()
        self._bytes, self._counted_at = 0, float("-inf")

    def check_room(self) -> None:
        """Raise `StoreError` if nothing can be added now."""
        try:
            if not self.folder.is_dir():
                self._create()
            free = shutil.disk_usage(self.folder).free
        except OSError as error:
            raise self._unwritable(error.strerror) from None
        if free < SPARE_DISK_BYTES:
            raise self._unwritable(f"the disk is full (under {SPARE_DISK_BYTES >> 20} MiB left)")
        if self.size() >= self._max_bytes:
            raise BusyError(
                f"the inbox is full: {self._max_bytes:,} bytes (GRAPHSVC_MAX_QUEUE_BYTES) wait for the store"
            )

    def put(self, content: bytes) -> None:
        """Return once the content would outlast a power cut. Call `check_room` first."""
        partial = self.folder / f"{time.time_ns():020d}-{secrets.token_hex(6)}.partial"
        try:
            with open(partial, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(content)
                file.flush()
                partial.rename(partial.with_suffix(".entry"))  # first, so that one commit of the file system has both
                os.fsync(file.fileno())
            flush(self.folder)
        except OSError as error:
            with suppress(OSError):
                partial.unlink()
            raise self._unwritable(error.strerror) from None
        with self._mutex:
            self._bytes += max(len(content), MIN_ENTRY_BYTES)

    def entries(self) -> list[Path]:
        """Oldest first."""
        return [self.folder / name for name in sorted(file.name for file in self._files(".entry"))]

    def remove(self, entries: list[Path]) -> None:
        """No flush is needed: an entry that comes back after a crash is loaded again, which changes nothing."""
        for entry in entries:
            entry.unlink(missing_ok=True)
        self._counted_at = float("-inf")

    def size(self) -> int:
        with self._mutex:
            if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
                self._bytes = 0
                for file in self._files(".entry"):
                    with suppress(FileNotFoundError):
                        self._bytes += max(file.stat().st_size, MIN_ENTRY_BYTES)
                self._counted_at = time.monotonic()
            return self._bytes

    def sweep(self) -> None:
        """Delete what a killed process left half written. It was never acknowledged."""
        for file in self._files(".partial"):
            with suppress(OSError):
                if time.time() - file.stat().st_mtime > _ABANDONED_SECONDS:
                    Path(file).unlink()

    def _files(self, suffix: str) -> list[os.DirEntry[str]]:
        with suppress(FileNotFoundError), os.scandir(self.folder) as files:
            return [file for file in files if file.name.endswith(suffix)]
        return []

    def _create(self) -> None:
        for folder in reversed([each for each in (self.folder, *self.folder.parents) if not each.is_dir()]):
            folder.mkdir(mode=0o700, exist_ok=True)
            flush(folder.parent)

    def _unwritable(self, reason: str | None) -> StoreError:
        return StoreError(f"can't write to the inbox in {self.folder}: {reason}")
