"""Reading series by time, at a cost that depends on the window and not on the size of the store."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from graphsvc.analysis.metrics.curves import Curve, Series, align, step_of
from graphsvc.model.recording import RUN_IRI
from graphsvc.model.window import EARLIEST, LATEST, Window
from graphsvc.store import Reader
from graphsvc.store import samples as stored
from graphsvc.store.samples import Samples
from graphsvc.store.schema import FEED, SERIES

if TYPE_CHECKING:
    import pandas as pd

PAGE_SAMPLES = 1_000_000


@dataclass(frozen=True)
class Feed:
    """The series that measure one thing: a service, a pod or machine, or nothing that is named."""

    id: str
    service: str | None
    instance: str | None
    start_ns: int
    end_ns: int
    samples: int
    longest_ns: int

    @property
    def window(self) -> Window:
        return Window(self.start_ns, self.end_ns)


class Feeds:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        rows = reader.nodes(FEED, columns=tuple(Feed.__dataclass_fields__)).sort_by("id").to_pylist()
        # A recorded run's series swing by design, and have detectors of their own.
        self._feeds = [Feed(**row) for row in rows if not (row["instance"] or "").startswith(RUN_IRI)]

    @property
    def extent(self) -> Window | None:
        return Window.spanning([feed.window for feed in self._feeds]) if self._feeds else None

    def histories(self, window: Window, points: int) -> list[History]:
        """The feeds that overlap the window. Each can be read to about `points` samples a series on either side."""
        feeds = [feed for feed in self._feeds if feed.window.overlaps(window)]
        if not feeds:
            return []
        series = [self._series[feed.service, feed.instance] for feed in feeds]
        steps = ((f.end_ns - f.start_ns) * len(each) // f.samples for f, each in zip(feeds, series, strict=True))
        margin = 2 * points * max(steps)
        reach = Window(max(window.start_ns - margin, EARLIEST), min(window.end_ns + margin, LATEST))
        chunks = stored.headers(self._reader, reach, max(feed.longest_ns for feed in feeds))
        chunks = chunks.sort_by([("feed", "ascending"), ("start_ns", "ascending")])
        owners = chunks["feed"].to_numpy()
        found = []
        for feed, own in zip(feeds, series, strict=True):
            first, last = np.searchsorted(owners, feed.id), np.searchsorted(owners, feed.id, "right")
            page = min(points * len(own), PAGE_SAMPLES)
            found.append(History(self._reader, feed, own, chunks.slice(first, last - first), page))
        return found

    def frames(self, window: Window) -> dict[Feed, pd.DataFrame]:
        """For each measured thing, a column per series on one grid of times. A gap is NaN, and a counter a rate."""
        found = {}
        for history in self.histories(window, points=2):  # a rate needs the sample before
            curves = [curve.within(window) for curve in history.read(history.around(window))]
            if curves := [curve for curve in curves if len(curve)]:
                found[history.feed] = align(curves, step_of(curves))
        return found

    @cached_property
    def _series(self) -> dict[tuple[str | None, str | None], list[Series]]:
        rows = defaultdict(list)
        for row in self._reader.nodes(SERIES).sort_by("id").to_pylist():
            rows[row["service"], row["instance"]].append(row)
        return defaultdict(list, {measured: Series.named(own) for measured, own in rows.items()})


class History:
    """One feed's samples near a window, which are read a page at a time."""

    def __init__(self, reader: Reader, feed: Feed, series: list[Series], chunks: pa.Table, page: int) -> None:
        self._reader, self.feed, self.series, self.page_samples = reader, feed, series, page
        self._ids = chunks["id"].to_numpy()
        self._start, self._end, self._size = (chunks[name].to_numpy() for name in ("start_ns", "end_ns", "samples"))

    def pages(self, window: Window) -> list[Window]:
        """The window in parts that fit in memory, in time order."""
        rows = self._overlapping(window)
        if not len(rows):
            return []
        after = np.cumsum(self._size[rows])
        page = (after - self._size[rows]) * -(-after[-1] // self.page_samples) // after[-1]
        cuts = np.unique(self._start[rows][1:][np.diff(page) > 0])
        edges = [window.start_ns, *cuts[cuts > window.start_ns].tolist(), window.end_ns]
        return list(map(Window, edges, edges[1:]))

    def around(self, window: Window) -> Window:
        """The window with a page of samples beside it: earlier ones, and later ones where those are too few."""
        before = np.flatnonzero(self._end <= window.start_ns)[::-1]
        before = before[np.cumsum(self._size[before]) - self._size[before] < self.page_samples]
        after = np.flatnonzero(self._start >= window.end_ns)
        after = after[np.cumsum(self._size[after]) - self._size[after] < self.page_samples - self._size[before].sum()]
        rows = np.concatenate([before, self._overlapping(window), after])
        return Window(int(self._start[rows].min()), int(self._end[rows].max())) if len(rows) else window

    def read(self, *windows: Window) -> list[Curve]:
        """The series that have samples in these windows."""
        rows = np.unique(np.concatenate([self._overlapping(window) for window in windows]))
        samples = Samples.concat(part.within(*windows) for _, part in stored.read(self._reader, list(self._ids[rows])))
        return [curve for curve in self._curves(samples[np.lexsort((samples.time, samples.key))]) if len(curve)]

    def _curves(self, samples: Samples) -> Iterator[Curve]:
        keys = stored.keys(series.id for series in self.series)
        firsts, lasts = np.searchsorted(samples.key, keys), np.searchsorted(samples.key, keys, "right")
        for series, first, last in zip(self.series, firsts, lasts, strict=True):
            yield Curve.of(series, samples.time[first:last], samples.value[first:last])

    def _overlapping(self, window: Window) -> np.ndarray:
        return np.flatnonzero((self._start < window.end_ns) & (self._end > window.start_ns))
