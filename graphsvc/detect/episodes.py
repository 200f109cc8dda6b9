"""Stretches of time in which a step keeps deviating, by a cumulative sum of log-likelihood ratios.

Page, "Continuous inspection schemes", Biometrika 41, 1954. The sum counts requests, so it needs no window length and
serves busy and rare steps alike. An episode runs from where the sum leaves zero to its peak.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from graphsvc.detect.baseline import Baseline
from graphsvc.detect.charges import Charges, Step
from graphsvc.detect.deviations import Deviations, Signal
from graphsvc.detect.outages import Outages
from graphsvc.model.forest import Floats, Ints, Mask, SpanForest, combine, first_rows
from graphsvc.model.window import EARLIEST, LATEST, MINUTE, SECOND, Window

MOST_PER_SECOND = 4.0  # nats. One pause stalls every request in flight, so a second's requests aren't independent.
RECOVERY = 3 * MOST_PER_SECOND  # a fall this far from the peak ends an episode
SILENCE_NS, SILENT_TRACES = 2 * MINUTE, 10  # so does a gap longer than both of these

Key = tuple[Signal, Step]


class Observations(Protocol):
    """Per signal and span: whether it deviates, and the log-likelihood ratio of faulty to healthy."""

    @property
    def charges(self) -> Charges: ...

    @property
    def signals(self) -> tuple[Signal, ...]: ...

    def hits(self, signal: Signal) -> Mask: ...

    def surprise(self, signal: Signal) -> Floats: ...


@dataclass(slots=True)
class Episode:
    signal: Signal
    step: Step
    start_ns: int
    end_ns: int = EARLIEST
    peak: float = 0.0
    level: float = 0.0
    last_second: int = 0

    @property
    def window(self) -> Window:
        return Window(self.start_ns, self.end_ns)


class EpisodeFinder:
    """Takes batches of whole traces in time order, and keeps only the episodes."""

    def __init__(self, baseline: Baseline) -> None:
        self._silence_s = max(SILENCE_NS, SILENT_TRACES * baseline.trace_spacing_ns) // SECOND
        self._open: dict[Key, Episode] = {}
        self._closed: list[Episode] = []
        self._outages = Outages(self._silence_s)
        self._seconds = 0

    @property
    def threshold(self) -> float:
        """The peak that makes an episode. More data gives chance more tries: 3 bad seconds in 12, or 7 in an hour."""
        return 2 + 3 * math.log(max(self._seconds, 1))

    def add(self, observed: Observations, counted: Mask) -> None:
        forest = observed.charges.forest
        second = (forest.start[first_rows(forest.trace.codes)] // SECOND)[forest.trace.codes]
        self._seconds += len(np.unique(second[counted]))
        for signal in observed.signals:
            for step, at, surprise, start_ns, end_ns in self._ticks(observed, signal, second, counted):
                self._advance((signal, step), at, surprise, start_ns, end_ns)
        if isinstance(observed, Deviations):
            self._outages.add(observed, second, counted)

    def episodes(self) -> list[Episode]:
        """Those of the sums, then the outages that no sum shows."""
        threshold = self.threshold
        found = [episode for episode in (*self._closed, *self._open.values()) if episode.peak >= threshold]
        shown: dict[Key, list[Window]] = defaultdict(list)
        for episode in found:
            shown[episode.signal, episode.step].append(episode.window)
        for run, surprise in self._outages.found():
            outage = Episode(Signal.ERRORS, run.step, run.start_ns, run.end_ns, surprise * threshold)
            if not any(map(outage.window.overlaps, shown[Signal.ERRORS, run.step])):
                found.append(outage)
        return found

    @property
    def sureness(self) -> float:
        """Of the strongest episode: from 0.5 at the threshold towards 1, or 0 with none."""
        return max((episode.peak / (episode.peak + self.threshold) for episode in self.episodes()), default=0.0)

    def during(self, forest: SpanForest, counted: Mask) -> dict[Signal, Mask]:
        """Per signal, the spans during its episodes, so that a wide window doesn't dilute a short fault."""
        # Rows are in start order, so an episode is a range of them.
        edges = {signal: np.zeros(len(forest) + 1, dtype=np.int64) for signal in Signal}
        for episode in self.episodes():
            edges[episode.signal][np.searchsorted(forest.start, [episode.start_ns, episode.end_ns])] += [1, -1]
        return {signal: counted & (np.cumsum(edges[signal][:-1]) > 0) for signal in Signal}

    def _ticks(
        self, observed: Observations, signal: Signal, second: Ints, counted: Mask
    ) -> Iterator[tuple[Step, int, float, int, int]]:
        """For each step that can have an episode, second by second: the surprise, and the extent of the hits."""
        charges, hits = observed.charges, observed.hits(signal) & counted
        watched = np.array([(signal, step) in self._open for step in charges.steps], dtype=bool)
        watched[charges.step[hits]] = True
        rows = np.flatnonzero(watched[charges.step] & counted)
        if not len(rows):
            return
        tick = combine(charges.step[rows], second[rows] - second.min())
        surprise = np.bincount(tick, observed.surprise(signal)[rows]).clip(-MOST_PER_SECOND, MOST_PER_SECOND)
        start, end = np.full(len(surprise), LATEST), np.full(len(surprise), EARLIEST)
        np.minimum.at(start, tick[hits[rows]], charges.forest.start[hits])
        np.maximum.at(end, tick[hits[rows]], charges.forest.end[hits] + 1)
        first = rows[first_rows(tick)]
        steps = [charges.steps[code] for code in charges.step[first].tolist()]
        yield from zip(steps, second[first].tolist(), surprise.tolist(), start.tolist(), end.tolist(), strict=True)

    def _advance(self, key: Key, second: int, surprise: float, start_ns: int, end_ns: int) -> None:
        episode = self._open.get(key)
        if episode and second - episode.last_second > self._silence_s:
            self._close(key)
            episode = None
        if episode is None:
            if surprise <= 0:
                return
            episode = self._open[key] = Episode(*key, start_ns)
        episode.level += surprise
        episode.last_second = second
        if episode.level > episode.peak:
            episode.peak, episode.end_ns = episode.level, max(episode.end_ns, end_ns)
        elif episode.level <= max(0.0, episode.peak - RECOVERY):
            self._close(key)

    def _close(self, key: Key) -> None:
        episode = self._open.pop(key)
        if episode.peak >= self.threshold:  # which only rises
            self._closed.append(episode)
