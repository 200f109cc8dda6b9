"""Deviations that a trained detector finds, such as series that stay in range but no longer move together.

A detector's own threshold suits one machine. A store watches many, so a score must also stay above a ceiling.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from graphsvc.analysis.metrics.curves import Curve, align, step_of
from graphsvc.analysis.metrics.deviations import deviation, runs
from graphsvc.analysis.metrics.levels import FAR, Level, sustained
from graphsvc.analysis.metrics.model import Machine, MetricModel
from graphsvc.detect.metrics import methods
from graphsvc.detect.metrics.detector import MetricDetector
from graphsvc.model.diagnosis import Deviation
from graphsvc.model.forest import Ints
from graphsvc.model.window import Window

SUSTAINED_ROWS = 3
LEAST_RISES = 5  # of the score in an event. After a single spike it only fades.
CALM_QUANTILE = 0.99  # of the training scores; incidents among them lie beyond it
MARGIN = 1.5
MOST_BLAMED, LEAST_BLAME = 3, 0.25  # series, and their share of the top one's blame


@dataclass(frozen=True)
class Watch:
    """One machine under its detector."""

    detector: MetricDetector
    name: str
    machine: Machine
    levels: Mapping[str, Level]

    def deviations(self, curves: Sequence[Curve], window: Window) -> Iterator[Deviation]:
        columns, step = self.machine.columns, self.machine.step
        known = {columns[curve.series.id]: curve for curve in curves if curve.series.id in columns}
        if not known:
            return
        frame = align(_steady(list(known.values()), self.levels), step).set_axis(list(known), axis=1)
        frame = frame.reindex(columns=list(columns.values()))
        terms = self.detector.explain(frame, self.name).to_numpy()
        time = _times(frame)
        scores = terms.sum(axis=1)
        rises = np.diff(scores, prepend=scores[0]) >= 0
        flags = sustained(scores > self.machine.ceiling, SUSTAINED_ROWS)
        for rows in runs(time, flags & (time >= window.start_ns) & (time < window.end_ns), step):
            if rises[rows].sum() < LEAST_RISES:
                continue
            during = Window(int(time[rows[0]]), int(time[rows[-1]]) + step)
            blame = (terms[rows] - np.median(terms, axis=0)).mean(axis=0)
            blamed = np.argsort(-blame, kind="stable")[:MOST_BLAMED]
            for column in blamed[blame[blamed] >= LEAST_BLAME * blame.max()]:
                curve = known.get(frame.columns[column])
                if curve and len(own := np.flatnonzero(curve.during(during))):
                    found = deviation(curve, self.levels[curve.series.id], own)
                    if found.size:  # or else it only blipped
                        yield replace(found, size=max(found.size, FAR * float(blame[column] / blame.max())))

    def calibrated(self, normal: pd.DataFrame, false_alarms: Sequence[Window] = ()) -> "Watch":
        """With a ceiling well beyond the detector's threshold, its calm scores and the false alarms."""
        scores = self.detector.score(normal, self.name).to_numpy()
        time = _times(normal)
        excused = [scores[(time >= each.start_ns) & (time < each.end_ns)] for each in false_alarms]
        most = np.concatenate([np.quantile(scores, [CALM_QUANTILE]), *excused]).max()
        usual = np.median(scores)
        return replace(
            self,
            machine=replace(
                self.machine, ceiling=float(usual + MARGIN * (max(most, self.detector.threshold_of(self.name)) - usual))
            ),
        )


def _times(frame: pd.DataFrame) -> Ints:
    return pd.DatetimeIndex(frame.index).as_unit("ns").astype("int64").to_numpy()


def _steady(curves: Sequence[Curve], levels: Mapping[str, Level]) -> list[Curve]:
    """A series that wanders soon leaves all that was learned of it. So the detector sees it stand still."""
    return [
        replace(curve, value=np.full(len(curve), level.usual)) if (level := levels[curve.series.id]).wanders else curve
        for curve in curves
    ]


def frame_of(curves: Sequence[Curve], levels: Mapping[str, Level], method: str) -> tuple[pd.DataFrame, int] | None:
    """The curves as a frame with its step, if that is long enough for the method."""
    if not curves:
        return None
    frame = align(_steady(curves, levels), step := step_of(curves))
    return (frame, step) if len(frame) >= methods.load(method).fewest_rows else None


class Watches:
    """One request's detectors. A new machine joins a fleet that shares its model, with its earliest data as normal."""

    def __init__(self, model: MetricModel) -> None:
        self._model = model
        self._fleets = {frozenset(machine.columns.values()): machine.fleet for machine in model.machines.values()}
        self._copies: dict[int, MetricDetector] = {}

    def find(self, feed: str, first_page: Sequence[Curve]) -> Watch | None:
        model = self._model
        if machine := model.machines.get(feed):
            return Watch(model.detectors[machine.fleet], feed, machine, model.levels)
        fleet = self._fleets.get(frozenset(curve.series.column for curve in first_page))
        if fleet is None or not methods.load(model.method).shares_metrics:
            return None
        early = [curve[np.arange(len(curve)) < len(curve) / 2] for curve in first_page]
        levels = {curve.series.id: level for curve in early if (level := Level.fit(curve.value))}
        if len(levels) < len(early) or not (framed := frame_of(early, levels, model.method)):
            return None
        if fleet not in self._copies:
            self._copies[fleet] = model.detector(fleet)
        detector, (frame, step) = self._copies[fleet], framed
        detector.join(feed, frame)
        columns = {curve.series.id: curve.series.column for curve in early}
        return Watch(detector, feed, Machine(fleet, step, columns), levels).calibrated(frame)
