"""Ladybug as the store uses it: changes go in, and it is checkpointed and reopened as its memory requires."""

import ctypes
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphsvc.store.base import COUNTS, EDGE_PATTERNS, counted, counting
from graphsvc.store.change import Action, Change
from graphsvc.store.embedded.budget import Budget, checkpoint_bytes, most_bytes, saving_bytes
from graphsvc.store.embedded.database import Database, is_out_of_memory
from graphsvc.store.embedded.fold import REMOVALS
from graphsvc.store.embedded.links import Links
from graphsvc.store.schema import EDGE_TYPES, NODE_TYPES
from graphsvc.store.types import conform

# A checkpoint packs each table's last block again, so one after every COPY would cost more than the COPY.
CHECKPOINT_ROWS = 1_500_000  # it bounds the memory that unpacked rows take
STEP_ROWS = 2048  # the least that a step counts for
TRIM_SECONDS = 3
_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)  # glibc keeps freed memory until it is told


class Engine:
    """Raises RuntimeError, as Ladybug does."""

    def __init__(self, file: Path, budget: Budget) -> None:
        self._file, self._budget, self._trimmed_at = file, budget, time.monotonic()
        self._widest_blocks: dict[str, int] = {}  # by label, as last measured
        self._open(self._pool_for(0))

    @property
    def pool_bytes(self) -> int:
        return self._database.pool_bytes

    def close(self) -> None:
        """Closing would checkpoint by itself, but wouldn't tell of a failure."""
        try:
            if self._unsaved_rows:
                self._links.create_waiting()
                self._database.execute("CHECKPOINT")
        finally:
            self._database.close()

    def read(self, query: str, schema: pa.Schema, parameters: Mapping[str, Any]) -> pa.Table:
        self._links.create_waiting(query)
        try:
            return self._database.read(query, schema, parameters)
        except RuntimeError as error:
            if not is_out_of_memory(error) or self.pool_bytes == most_bytes():
                raise
        self._reopen(most_bytes())
        return self._database.read(query, schema, parameters)

    def edge_counts(self) -> dict[str, int]:
        """Those that wait go on waiting, so that watching a service's status doesn't slow its writes."""
        stored = counted(self._database.read(counting(EDGE_PATTERNS), COUNTS, {}), EDGE_PATTERNS)
        counts = Counter(stored) + self._links.waiting_counts()
        return {name: counts[name] for name in EDGE_PATTERNS if counts[name]}

    def apply(self, change: Change) -> None:
        steps = list(change.steps())
        needed = sum(saving_bytes(step, rows) for step, rows in steps)
        self._make_room({step.name for step, _ in steps} & NODE_TYPES.keys(), needed)
        if any(step.action in REMOVALS for step, _ in steps):
            self._links.forget_removed(change)
        for step, rows in steps:
            self._unsaved_rows += max(len(rows), STEP_ROWS)
            if step.action == Action.LINK:
                self._links.add(step, conform(rows, EDGE_TYPES[step.name].schema), change)
            elif step.action in REMOVALS:
                self._database.store(step, rows)
            else:
                self._database.store(step, conform(rows, NODE_TYPES[step.name].schema))
        if self._unsaved_rows >= CHECKPOINT_ROWS:
            self._reopen(self._pool_for(needed))  # which also empties the engine's cache
        if _TRIM and time.monotonic() > self._trimmed_at + TRIM_SECONDS:
            _TRIM(0)
            self._trimmed_at = time.monotonic()

    def _make_room(self, labels: set[str], needed: int) -> None:
        """A checkpoint that the pool can't hold costs a rebuild."""
        self._measure(labels)
        held = checkpoint_bytes(self._widest_blocks.values()) + self._unsaved_bytes
        if self._unsaved_rows and held + needed > self.pool_bytes:
            self._reopen(self._pool_for(needed))
            self._measure(labels)
        if not self._unsaved_rows and (wanted := self._pool_for(needed)) > self.pool_bytes:
            self._reopen(wanted)
        self._unsaved_bytes += needed

    def _measure(self, labels: set[str]) -> None:
        """Blocks change only at a checkpoint."""
        if self._budget.is_frugal:
            self._widest_blocks |= {each: self._database.widest_block_bytes(each) for each in labels - self._measured}
            self._measured |= labels

    def _pool_for(self, change_bytes: int) -> int:
        file_bytes = self._file.stat().st_size if self._file.exists() else 0
        return self._budget.pool_bytes(file_bytes, checkpoint_bytes(self._widest_blocks.values()), change_bytes)

    def _reopen(self, pool_bytes: int) -> None:
        self.close()
        self._open(pool_bytes)

    def _open(self, pool_bytes: int) -> None:
        self._database = Database(self._file, pool_bytes, self._budget)
        self._links = Links(self._database, self._budget)
        self._unsaved_rows, self._unsaved_bytes, self._measured = 0, 0, set[str]()
