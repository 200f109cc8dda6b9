"""Turning a request into an inbox entry. Decoding holds the GIL, so large requests go to processes of their own."""

import multiprocessing
import os
import signal
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass

from graphsvc.ingest.secrets import mask
from graphsvc.live import inbox_entry
from graphsvc.live.intake_requests import Decoded
from graphsvc.live.supervisor import exit_with_parent
from graphsvc.model.errors import StoreError
from graphsvc.model.logs import LogBatch
from graphsvc.model.prov import ProvBatch
from graphsvc.model.series import SeriesBatch

LARGE_BYTES = 32 << 10  # about a millisecond of decoding
MOST_PROCESSES = 2  # they decode faster than the store writes

Decode = Callable[[bytes], Decoded]  # it must be picklable


@dataclass(frozen=True)
class Prepared:
    entry: bytes  # empty if the request holds no record
    counts: Counter[str]
    rejected: int
    reason: str


class Decoders:
    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._pool: ProcessPoolExecutor | None = None

    def prepare(self, source: str, decode: Decode, body: bytes) -> Prepared:
        if len(body) < LARGE_BYTES or (pool := self.started()) is None:
            return _prepare(source, decode, body)
        try:
            return pool.submit(_prepare, source, decode, body).result()
        except BrokenExecutor:
            with self._mutex:
                self._pool = None if self._pool is pool else self._pool
            raise StoreError("the process that decodes requests has ended; it starts again with the next") from None

    def started(self) -> ProcessPoolExecutor | None:
        """Start the processes if none run. They take a second to get ready, and until then there are none."""
        with self._mutex:
            if self._pool is None:
                processes = min(max((os.cpu_count() or 1) // 2, 1), MOST_PROCESSES)
                self._pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start)
                self._first_call = self._pool.submit(int)
            return self._pool if self._first_call.done() else None

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()


def _start() -> None:
    exit_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the service finishes its requests


def _prepare(source: str, decode: Decode, body: bytes) -> Prepared:
    decoded = decode(body)
    batches = [mask(batch) for batch in decoded.batches if _size(batch).total()]
    entry = inbox_entry.encode(source, batches) if batches else b""
    return Prepared(entry, sum(map(_size, batches), Counter()), decoded.rejected, decoded.reason)


def _size(batch: inbox_entry.Batch) -> Counter[str]:
    if isinstance(batch, ProvBatch):
        return Counter(statements=len(batch.statements))
    if isinstance(batch, SeriesBatch):
        return Counter(samples=len(batch.samples))
    return Counter({"log_records" if isinstance(batch, LogBatch) else "spans": len(batch.table)})
