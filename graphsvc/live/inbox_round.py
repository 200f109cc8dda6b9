"""The entries that go into the store in one write."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphsvc.ingest.own import split
from graphsvc.ingest.planning import Sourced
from graphsvc.live.inbox import age
from graphsvc.model.prov import ProvBatch
from graphsvc.model.spans import SpanBatch

ROUND_BYTES = 192 << 20  # of tables in memory; the write takes several times this
GATHER_SECONDS = 5  # the longest that an entry waits for a block to fill
_STATEMENT_BYTES = 500


class Round:
    """It holds at most `room` spans, since the embedded engine writes whole blocks at half the cost of parts."""

    def __init__(self, room: int, written: dict[Path, int]) -> None:
        """`written` is the `unfinished` of the round before."""
        self.entries: list[Path] = []
        self.unfinished: dict[Path, int] = {}  # an entry that didn't fit, and how many of its spans did
        self._room, self._written = room, written
        self._spans: defaultdict[str, list[pa.Table]] = defaultdict(list)
        self._others: list[Sourced[Any]] = []
        self._span_count = self._bytes = 0

    @property
    def is_full(self) -> bool:
        return self._span_count >= self._room or self._bytes >= ROUND_BYTES

    @property
    def fills_soon(self) -> bool:
        """Whether spans come fast enough to be worth the wait."""
        return self._span_count * GATHER_SECONDS > self._room * age(self.entries[0])

    def add(self, entry: Path, batches: list[Sourced[Any]]) -> None:
        for source, batch in batches:
            if isinstance(batch, ProvBatch):
                self._bytes += _STATEMENT_BYTES * len(batch.statements)
                self._others += [(source, part) for part in split(batch)]
                continue
            self._bytes += sum(table.get_total_buffer_size() for table in vars(batch).values())
            if isinstance(batch, SpanBatch):
                rows = self._fitting(entry, batch.table) if len(batches) == 1 else batch.table
                self._spans[source].append(rows)
                self._span_count += len(rows)
            else:
                self._others.append((source, batch))

    def batches(self) -> list[Sourced[Any]]:
        """Each source's spans are one batch, since every batch has a cost of its own."""
        joined = {source: pa.concat_tables(tables).combine_chunks() for source, tables in self._spans.items()}
        self._spans.clear()
        return [*((source, SpanBatch(table)) for source, table in joined.items()), *self._others]

    def _fitting(self, entry: Path, spans: pa.Table) -> pa.Table:
        start = self._written.get(entry, 0)
        end = start + self._room - self._span_count
        if end < len(spans):
            self.unfinished[entry] = end
        return spans[start:end]
