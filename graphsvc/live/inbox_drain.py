"""Moving the inbox's entries into the store, many in one write. An entry is deleted only once the store has it."""

import logging
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from graphsvc.ingest import loader
from graphsvc.ingest.planning import Sourced
from graphsvc.live import inbox_entry
from graphsvc.live.inbox import Inbox
from graphsvc.live.inbox_round import Round
from graphsvc.live.inbox_suspects import Suspects
from graphsvc.model.errors import InputError, StoreError
from graphsvc.store import Store
from graphsvc.store.schema import SPAN

GAP_SECONDS = 0.15  # between writes, so that small requests gather
BACKLOG_BYTES = 1 << 20  # with this much waiting, there is no gap
POLL_SECONDS = 1  # for the entries of another process that has died
MAX_PAUSE_SECONDS = 5
STOP_SECONDS = 20

log = logging.getLogger("graphsvc")


class Drain(threading.Thread):
    def __init__(self, inbox: Inbox, store: Store) -> None:
        super().__init__(name="graphsvc-drain", daemon=True)
        self.counts = Counter(dict.fromkeys(("writes", "failed_writes", "damaged_entries"), 0))
        self.arrived = threading.Event()
        self._inbox, self._store = inbox, store
        self._stopping, self._deadline = threading.Event(), float("inf")
        self._unfinished: dict[Path, int] = {}

    def stop(self) -> None:
        """Write for a while longer. What is left stays in the inbox for the next start."""
        self._deadline = time.monotonic() + STOP_SECONDS / 2
        self._stopping.set()
        self.arrived.set()
        self.join(STOP_SECONDS)

    def run(self) -> None:
        pause, last_problem, is_last = GAP_SECONDS, "", False
        while not is_last:
            is_last = self._stopping.is_set()
            self.arrived.clear()
            try:
                if not self._round():
                    self.arrived.wait(0 if is_last else POLL_SECONDS)
                    continue
                pause, last_problem = GAP_SECONDS, ""
                is_last = time.monotonic() > self._deadline
                if self._inbox.size() >= BACKLOG_BYTES:
                    continue
            except Exception as error:
                self.counts["failed_writes"] += 1
                if (problem := f"{error}") != last_problem:
                    unexpected = not isinstance(error, StoreError | OSError)
                    log.warning("received data waits in the inbox: %s", problem, exc_info=unexpected)
                pause, last_problem = min(2 * pause, MAX_PAUSE_SECONDS), problem
            self._stopping.wait(pause)

    def _round(self) -> bool:
        """Whether there was something to write. Of the processes that share an inbox, one drains it at a time."""
        if self._inbox.entries():
            with suppress(Timeout), FileLock(self._inbox.folder / "lock", timeout=0, mode=0o600):
                suspects = Suspects(self._inbox.folder)
                if suspects.due(self._inbox.entries()):
                    self._write(suspects)
                    return True
        self._inbox.sweep()
        return False

    def _write(self, suspects: Suspects) -> None:
        # Asking for the room also rebuilds a graph that needs it, so a kill during that blames no entry.
        taken = Round(self._store.block_room(SPAN), self._unfinished)
        try:
            self._gather(taken, suspects)
            with self._store.session():
                suspects.writing(taken.entries)
                loader.write(self._store, taken.batches())
        except Exception:
            suspects.writing([])
            self._store.revision()  # where this fails too, the entries are not to blame
            suspects.writing(taken.entries)
            suspects.failed()
            raise
        suspects.succeeded()
        self._unfinished = taken.unfinished
        self._inbox.remove([entry for entry in taken.entries if entry not in taken.unfinished])
        self.counts["writes"] += 1

    def _gather(self, taken: Round, suspects: Suspects) -> None:
        while fresh := sorted(set(suspects.due(self._inbox.entries())).difference(taken.entries)):
            for entry in fresh:
                taken.entries.append(entry)
                taken.add(entry, self._read(entry))
                if taken.is_full:
                    return
            if not taken.fills_soon or self._stopping.wait(GAP_SECONDS):
                return

    def _read(self, entry: Path) -> list[Sourced[Any]]:
        try:
            return inbox_entry.decode(entry.read_bytes())
        except InputError as error:
            log.warning("set aside %s: %s", entry.rename(entry.with_suffix(".damaged")), error)
            self.counts["damaged_entries"] += 1
            return []
