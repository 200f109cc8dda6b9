"""The engine's file as an index over the journal: trusted only while it is exactly as we left it."""

import hashlib
import json
import logging
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from graphsvc.model.errors import StoreError
from graphsvc.store.embedded.budget import Budget
from graphsvc.store.embedded.database import VERSION
from graphsvc.store.embedded.engine import Engine
from graphsvc.store.embedded.journal import Journal, flush
from graphsvc.store.embedded.statements import ddl

log = logging.getLogger("graphsvc")


class Index:
    """A stamp, written after a clean close and removed before any write, vouches for the file."""

    def __init__(self, folder: Path, journal: Journal, budget: Budget) -> None:
        self._folder = folder
        self._file = folder / "graph.lbug"
        self._stamp = folder / "stamp.json"
        self._journal, self._budget = journal, budget
        self._engine: Engine | None = None

    @property
    def engine(self) -> Engine:
        self._engine = self._engine or self._open() or self._rebuild()
        return self._engine

    def closed_file(self) -> Path:
        """The file, up to date and closed, for another process to read."""
        self.close()
        if not self._is_vouched_for():
            self._rebuild()
            self.close()
        return self._file

    def unstamp(self) -> None:
        self._stamp.unlink(missing_ok=True)

    def discard(self) -> None:
        """Give the file up, because it may disagree with the journal."""
        self.unstamp()
        self._close_engine()

    def close(self) -> None:
        # Without a stamp the next open rebuilds, so a full disk costs time and no data.
        with suppress(OSError):
            if self._close_engine() and (state := self._state()) != self._stamped():
                flush(self._file)
                self._stamp.write_text(json.dumps(state), encoding="utf-8")

    def _close_engine(self) -> bool:
        engine, self._engine = self._engine, None
        with suppress(RuntimeError):
            if engine is not None:
                engine.close()
                return True
        return False

    def _open(self) -> Engine | None:
        with suppress(RuntimeError):
            if self._is_vouched_for():
                return Engine(self._file, self._budget)
        return None

    def _is_vouched_for(self) -> bool:
        stamped = self._stamped()
        if stamped.get("revision", 0) > self._journal.revision:
            raise StoreError(
                f"the journal in {self._folder.parent} has lost its last entries; restore it from a backup"
            )
        with suppress(OSError):
            return stamped == self._state()
        return False

    def _rebuild(self) -> Engine:
        if self._journal.revision:
            log.warning("rebuilding the graph in %s from its journal", self._folder.parent)
        return self.build()

    def remove(self) -> None:
        self.discard()
        shutil.rmtree(self._folder, ignore_errors=True)

    def build(self) -> Engine:
        self.remove()
        self._folder.mkdir()
        self._engine = Engine(self._file, Budget())  # speed counts here, in a service too
        try:
            for change in self._journal.changes():
                self._engine.apply(change)
            if self._budget.is_frugal:
                built, self._engine = self._engine, None
                built.close()
                self._engine = Engine(self._file, self._budget)
        except BaseException:
            self.discard()
            raise
        return self._engine

    def _stamped(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._stamp.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _state(self) -> dict[str, Any]:
        files = {path.name: path.stat() for path in self._folder.iterdir() if path != self._stamp}
        return {
            "engine": VERSION,
            "schema": hashlib.sha256("\n".join(ddl()).encode()).hexdigest(),
            "revision": self._journal.revision,
            "files": {name: [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns] for name, stat in files.items()},
        }
