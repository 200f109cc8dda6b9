"""Moving the inbox's entries into the store, many in one write. An entry is deleted only once the store has it."""

import logging
import threading
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from graphsvc.ingest import loader
from graphsvc.ingest.own import split
from graphsvc.ingest.planning import Sourced
from graphsvc.live import inbox_entry
from graphsvc.live.inbox import Inbox
from graphsvc.live.inbox_suspects import Suspects
from graphsvc.model.errors import InputError, StoreError
from graphsvc.model.prov import ProvBatch
from graphsvc.model.spans import SpanBatch
from graphsvc.store import Store
from graphsvc.store.schema import STORE

ROUND_BYTES = 64 << 20  # of tables in memory; the write takes several times this
GAP_SECONDS = 0.15  # between writes, so that small requests gather
BACKLOG_BYTES = 1 << 20  # with this much waiting, there is no gap
POLL_SECONDS = 1  # for the entries of another process that has died
MAX_PAUSE_SECONDS = 5
STOP_SECONDS = 20
_STATEMENT_BYTES = 500

log = logging.getLogger("graphsvc")


class Drain(threading.Thread):
    def __init__(self, inbox: Inbox, store: Store) -> None:
        super().__init__(name="graphsvc-drain", daemon=True)
        self.counts = Counter(dict.fromkeys(("writes", "failed_writes", "damaged_entries"), 0))
        self.arrived = threading.Event()
        self._inbox, self._store = inbox, store
        self._stopping = threading.Event()

    def stop(self) -> None:
        """Write one more round. What is left stays in the inbox for the next start."""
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
                if entries := suspects.due(self._inbox.entries()):
                    self._write(entries, suspects)
                    return True
        self._inbox.sweep()
        return False

    def _write(self, entries: list[Path], suspects: Suspects) -> None:
        taken: list[Path] = []
        batches: list[Sourced[Any]] = []
        size = 0
        try:
            for entry in entries:
                taken.append(entry)
                for source, batch in self._read(entry):
                    size += _memory(batch)
                    batches += [(source, part) for part in (split(batch) if isinstance(batch, ProvBatch) else [batch])]
                if size >= ROUND_BYTES:
                    break
            with self._store.session():
                self._store.nodes(STORE)  # a rebuild of the graph happens here, where a kill blames no entry
                suspects.writing(taken)
                loader.write(self._store, _joined(batches))
        except Exception:
            suspects.writing([])
            self._store.revision()  # where this fails too, the entries are not to blame
            suspects.writing(taken)
            suspects.failed()
            raise
        suspects.succeeded()
        self._inbox.remove(taken)
        self.counts["writes"] += 1

    def _read(self, entry: Path) -> list[Sourced[Any]]:
        try:
            return inbox_entry.decode(entry.read_bytes())
        except InputError as error:
            log.warning("set aside %s: %s", entry.rename(entry.with_suffix(".damaged")), error)
            self.counts["damaged_entries"] += 1
            return []


def _joined(batches: list[Sourced[Any]]) -> list[Sourced[Any]]:
    """Each source's spans as one batch, since every batch has a cost of its own."""
    spans: defaultdict[str, list[pa.Table]] = defaultdict(list)
    for source, batch in batches:
        if isinstance(batch, SpanBatch):
            spans[source].append(batch.table)
    joined = [(source, SpanBatch(pa.concat_tables(tables).combine_chunks())) for source, tables in spans.items()]
    return joined + [(source, batch) for source, batch in batches if not isinstance(batch, SpanBatch)]


def _memory(batch: inbox_entry.Batch) -> int:
    if isinstance(batch, ProvBatch):
        return _STATEMENT_BYTES * len(batch.statements)
    return sum(table.get_total_buffer_size() for table in vars(batch).values())
