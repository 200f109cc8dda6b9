"""Spikes that are a metric's habit. One pod may show few of them, so they are counted across its namesakes.

A percentile of few requests, say, leaps to a timeout now here and now there. Such a leap opens no incident, unless it
goes farther, lasts longer or reaches more of the fleet than those before it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from graphsvc.analysis.metrics.curves import Curve, step_of
from graphsvc.analysis.metrics.deviations import SLACK_POINTS
from graphsvc.analysis.metrics.levels import HABIT
from graphsvc.model.diagnosis import Deviation
from graphsvc.model.forest import Floats, Ints
from graphsvc.model.window import Window

if TYPE_CHECKING:
    from graphsvc.analysis.series import History

SPIKE = 10  # times the usual value. A smaller move may be plain noise in one series, and a fault in its namesake.
ALIKE = 0.5  # of a spike's height, length or spread
OCCASIONS = 20  # in a few days: too many to be faults, which also recur
MOST_NAMESAKES = 32  # that are looked at


@dataclass(frozen=True)
class Spikes:
    """The samples that spike in the series of one name, by series and time."""

    namesakes: int
    step: int
    series: Ints
    time: Ints
    height: Floats  # above the usual value

    @classmethod
    def of(cls, curves: Sequence[Curve]) -> Spikes:
        parts = []
        for number, curve in enumerate(curves):
            usual = np.median(curve.value)
            rows = np.flatnonzero(curve.value > SPIKE * abs(usual))
            parts.append((np.full(len(rows), number), curve.time[rows], curve.value[rows] - usual))
        return cls(len(curves), step_of(curves), *map(np.concatenate, zip(*parts, strict=True)))

    def explain(self, spike: Deviation) -> bool:
        """Whether most namesakes have spiked as high at other times, often, and at times as long and as widely."""
        window = spike.window
        series, start, end = self._stretches(ALIKE * (spike.observed - spike.normal))
        elsewhen = (end <= window.start_ns) | (start >= window.end_ns)
        occasions = len(np.unique(start[elsewhen] // (SLACK_POINTS * self.step)))
        if occasions < OCCASIONS or len(np.unique(series[elsewhen])) <= self.namesakes / 2:
            return False
        # How many namesakes spike at once, at the start of each stretch.
        spread = np.searchsorted(np.sort(start), start, "right") - np.searchsorted(np.sort(end), start, "right")
        as_long = end - start >= ALIKE * (window.end_ns - window.start_ns)
        as_wide = spread >= ALIKE * spread[~elsewhen & (start >= window.start_ns - self.step)].max(initial=1)
        return all(np.count_nonzero(elsewhen & each) >= HABIT for each in (as_long, as_wide))

    def _stretches(self, least_height: float) -> tuple[Ints, Ints, Ints]:
        """The series, start and end of each."""
        series, time = self.series[self.height >= least_height], self.time[self.height >= least_height]
        is_first = np.ones(len(time), dtype=bool)
        is_first[1:] = (np.diff(series) > 0) | (np.diff(time) > SLACK_POINTS * self.step)
        return series[is_first], time[is_first], time[np.roll(is_first, -1)] + self.step


def without_habits(deviations: list[Deviation], histories: Sequence[History], window: Window) -> list[Deviation]:
    """Habits are taken from the last page of the window, with the page beside it."""
    curves = defaultdict(list)
    for history, names in _sample(histories, {each.name for each in deviations if _is_spike(each)}).items():
        for page in history.pages(window)[-1:]:
            for curve in history.read(history.around(page)):
                if curve.series.column in names:
                    curves[curve.series.column].append(curve)
    spikes = {name: Spikes.of(namesakes) for name, namesakes in curves.items()}
    return [
        each for each in deviations if not (_is_spike(each) and each.name in spikes and spikes[each.name].explain(each))
    ]


def _is_spike(deviation: Deviation) -> bool:
    return deviation.observed > SPIKE * abs(deviation.normal)


def _sample(histories: Sequence[History], names: set[str]) -> dict[History, set[str]]:
    """The names to read from each feed."""
    owners, chosen = defaultdict(list), defaultdict(set)
    for history in histories:
        for name in names.intersection(series.column for series in history.series):
            owners[name].append(history)
    for name, own in owners.items():
        for history in own[:: -(-len(own) // MOST_NAMESAKES)]:
            chosen[history].add(name)
    return chosen
