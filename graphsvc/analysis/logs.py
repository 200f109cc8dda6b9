"""Reading logs by time, at a cost that depends on the window and not on the size of the store."""

from functools import cached_property
from pathlib import PurePath

import numpy as np
import pyarrow as pa

from graphsvc.detect.logs_normal import LogNormal
from graphsvc.detect.logs_steps import PAUSE, Steps
from graphsvc.model.iris import digest
from graphsvc.model.logs import ANALYSIS_COLUMNS
from graphsvc.model.window import ALL_TIME, Window
from graphsvc.store import Store
from graphsvc.store.schema import LOG, LOG_MINUTE

PAGE_RECORDS = 100_000
SAMPLE_RECORDS = 100_000
SAMPLE_SLICES = 24

_latest_sample: dict[str, Steps] = {}  # by the store's log records, so that later requests need not read it again


class Records:
    """The store's log records, found through its LogMinute nodes."""

    def __init__(self, store: Store) -> None:
        self._store = store
        names = ("first_ns", "last_ns", "records")
        minutes = store.nodes(LOG_MINUTE).sort_by("first_ns")
        self._checksums = str(minutes["checksum"].to_pylist())
        self._first, self._last, self._records = (np.array(minutes[name].to_pylist(), np.int64) for name in names)

    @property
    def extent(self) -> Window | None:
        return Window(int(self._first[0]), int(self._last[-1]) + 1) if len(self._first) else None

    @property
    def count(self) -> int:
        return int(self._records.sum())

    def pages(self, window: Window) -> list[Window]:
        """The parts of the window that have records, cut at whole minutes."""
        rows = self._minutes(window)
        page = (np.cumsum(self._records[rows]) - self._records[rows]) // PAGE_RECORDS
        return [self._bounds(part, window) for part in np.split(rows, np.flatnonzero(np.diff(page)) + 1) if len(part)]

    def around(self, window: Window) -> pa.Table:
        """With a margin, in which the window's last sequences end."""
        return self._read(Window(window.start_ns - PAUSE, window.end_ns + PAUSE))

    def sample(self, within: Window, records: int = SAMPLE_RECORDS) -> pa.Table:
        """About this many records at most, from slices spread evenly over the window's."""
        rows = self._minutes(within)
        after = np.cumsum(self._records[rows])
        if not len(rows) or after[-1] <= records:
            return self._read(within)
        positions = np.column_stack([after - self._records[rows], after]).ravel()
        times = np.column_stack([self._first[rows], self._last[rows] + 1]).ravel()
        middles = (np.arange(SAMPLE_SLICES) + 0.5) * after[-1] / SAMPLE_SLICES
        starts, ends = (np.interp(middles + side * records / SAMPLE_SLICES / 2, positions, times) for side in (-1, 1))
        slices = np.clip(np.column_stack([starts, ends]).astype(np.int64), within.start_ns, within.end_ns)
        return pa.concat_tables(self._read(Window(*each)) for each in slices.tolist())

    def named_by_files(self, window: Window) -> set[str]:
        """The services whose records in the window all come from files that are named after them."""
        named: dict[str, bool] = {}
        for page in self.pages(window):
            rows = self._store.nodes(LOG, within=("time_ns", page.start_ns, page.end_ns), columns=("service", "source"))
            for row in rows.group_by(["service", "source"]).aggregate([]).to_pylist():
                service, file = row["service"], PurePath(row["source"] or "").name
                named[service] = named.get(service, True) and file.startswith(tuple(service + end for end in ".-_"))
        return {service for service, is_named in named.items() if is_named}

    def normal(self, outside: Window | None) -> LogNormal:
        return LogNormal.fit(self._sampled, without=[outside]) if outside else self._overall

    @cached_property
    def _overall(self) -> LogNormal:
        return LogNormal.fit(self._sampled)

    @cached_property
    def _sampled(self) -> Steps:
        # Not the store's revision, which every stored diagnosis changes.
        key = digest(self._store.location, self._records.tobytes(), self._checksums)
        if (steps := _latest_sample.get(key)) is None:
            _latest_sample.clear()
            steps = _latest_sample[key] = Steps.of(self.sample(ALL_TIME))
        return steps

    def _minutes(self, window: Window) -> np.ndarray:
        return np.flatnonzero((self._last >= window.start_ns) & (self._first < window.end_ns))

    def _bounds(self, rows: np.ndarray, window: Window) -> Window:
        return Window(
            max(int(self._first[rows[0]]), window.start_ns), min(int(self._last[rows[-1]]) + 1, window.end_ns)
        )

    def _read(self, window: Window) -> pa.Table:
        return self._store.nodes(LOG, within=("time_ns", window.start_ns, window.end_ns), columns=ANALYSIS_COLUMNS)
