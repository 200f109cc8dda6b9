"""Outages: seconds in a row in which every span of a step fails, where traffic is too sparse for a sum to show it.

A run is judged by how often as many failures, shuffled among the step's spans, would fall in a row. That needs no
estimate of the healthy error rate, which a small sample can't give.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from graphsvc.detect.charges import Step
from graphsvc.detect.deviations import Deviations
from graphsvc.model.forest import Ints, Mask, combine, first_rows
from graphsvc.model.window import EARLIEST, LATEST

SHORTEST = 4  # seconds with traffic
BY_CHANCE = 1e-3  # the most runs that shuffled failures may be expected to make


@dataclass(slots=True)
class Run:
    step: Step
    start_ns: int
    end_ns: int
    last_second: int
    seconds: int = 0


class Outages:
    """Takes batches of whole traces in time order."""

    def __init__(self, silence_s: int) -> None:
        self._silence_s = silence_s
        self._open: dict[Step, Run] = {}
        self._long: list[Run] = []
        self._spans, self._failures = Counter[Step](), Counter[Step]()
        self._normal: dict[Step, tuple[int, float]] = {}  # the baseline's count and error rate

    def add(self, deviations: Deviations, second: Ints, counted: Mask) -> None:
        charges = deviations.charges
        spans, failures = (
            np.bincount(charges.step[mask], minlength=len(charges.steps))
            for mask in (counted, counted & charges.starts_error)
        )
        self._spans.update(dict(zip(charges.steps, spans.tolist(), strict=True)))
        self._failures.update(dict(zip(charges.steps, failures.tolist(), strict=True)))
        self._normal.update(zip(charges.steps, deviations.normal[["count", "error_rate"]].tolist(), strict=True))
        watched = (failures > 0) | np.array([step in self._open for step in charges.steps], dtype=bool)
        rows = np.flatnonzero(watched[charges.step] & counted)
        if not len(rows):
            return
        tick = combine(charges.step[rows], second[rows] - second.min())
        is_down = np.bincount(tick, ~charges.starts_error[rows]) == 0
        start, end = np.full(len(is_down), LATEST), np.full(len(is_down), EARLIEST)
        np.minimum.at(start, tick, charges.forest.start[rows])
        np.maximum.at(end, tick, charges.forest.end[rows] + 1)
        first = rows[first_rows(tick)]
        columns = (charges.step[first], second[first], is_down, start, end)
        for code, at, down, start_ns, end_ns in zip(*(each.tolist() for each in columns), strict=True):
            if down:
                self._extend(charges.steps[code], at, start_ns, end_ns)
            else:
                self._open.pop(charges.steps[code], None)

    def found(self) -> Iterator[tuple[Run, float]]:
        """Each outage with its surprise, as a multiple of the least that counts."""
        for run in self._long:
            count, rate = self._normal[run.step]
            spans = max(self._spans[run.step], count)  # a window may hold nothing but the run
            failures = min(max(self._failures[run.step], run.seconds + rate * spans), spans)
            drawn = np.arange(run.seconds)
            log_expected = np.log(spans - run.seconds + 1) + np.log((failures - drawn) / (spans - drawn)).sum()
            log_expected += np.log1p(failures - run.seconds)  # a step that fails anyway needs a plainer run
            if (surprise := float(log_expected / np.log(BY_CHANCE))) >= 1:
                yield run, surprise

    def _extend(self, step: Step, second: int, start_ns: int, end_ns: int) -> None:
        run = self._open.get(step)
        if run is None or second - run.last_second > self._silence_s:
            run = self._open[step] = Run(step, start_ns, end_ns, second)
        run.seconds, run.last_second, run.end_ns = run.seconds + 1, second, max(run.end_ns, end_ns)
        if run.seconds == SHORTEST:
            self._long.append(run)
