"""Which of the inbox's entries to write next, so that one that can't be stored holds up no others.

A failed write is narrowed down by halves. The entry at fault is then tried alone, ever more rarely, and is never
dropped, since a full disk or a kill fails in the same way. The state is a file, so it outlasts a crash of the engine.
"""

import json
import logging
import time
from contextlib import suppress
from pathlib import Path

ROUND_ENTRIES = 4096
FIRST_DELAY_SECONDS = 10
LONGEST_AFTER_ERROR, LONGEST_AFTER_CRASH = 300, 86_400  # a crash costs a rebuild of the graph
_VERSION = 1

log = logging.getLogger("graphsvc")


class Suspects:
    """Used under the inbox's lock only, for one round."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "suspects.json"
        self._most, self._now = ROUND_ENTRIES, time.time()
        self._writing: list[str] = []
        self._postponed: dict[str, list[float]] = {}  # the last delay, and when it ends
        with suppress(OSError, ValueError):  # losing it only starts the search again
            version, *state = json.loads(self._file.read_bytes())
            if version == _VERSION:
                self._most, self._writing, self._postponed = state
        if self._writing:
            self.failed(LONGEST_AFTER_CRASH)

    def due(self, entries: list[Path]) -> list[Path]:
        self._postponed = {e.name: self._postponed[e.name] for e in entries if e.name in self._postponed}
        again = [name for name, (_, until) in self._postponed.items() if until <= self._now]
        fresh = [entry for entry in entries if entry.name not in self._postponed]
        return [self._file.with_name(again[0])] if again else fresh[: self._most]

    def writing(self, entries: list[Path]) -> None:
        """If the process dies before the next call, these are suspected."""
        self._writing = [entry.name for entry in entries]
        self._save()

    def succeeded(self) -> None:
        self._most = min(2 * self._most, ROUND_ENTRIES)
        self.writing([])

    def failed(self, longest_delay: float = LONGEST_AFTER_ERROR) -> None:
        self._most = len(self._writing) // 2 or ROUND_ENTRIES
        if len(self._writing) == 1:
            [name] = self._writing
            delay = min(2 * self._postponed[name][0] if name in self._postponed else FIRST_DELAY_SECONDS, longest_delay)
            self._postponed[name] = [delay, time.time() + delay]
            log.warning("%s was not stored; the next try is in %d s", self._file.with_name(name), delay)
        self.writing([])

    def _save(self) -> None:
        with suppress(OSError):
            self._file.write_text(json.dumps([_VERSION, self._most, self._writing, self._postponed]), encoding="utf-8")
