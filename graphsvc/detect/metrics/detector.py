"""One interface to every metric method."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphsvc.detect.metrics import methods, storage
from graphsvc.detect.metrics.methods.base import Flags, Fleet
from graphsvc.detect.metrics.samples import Floats, Samples, State, metric_names, read
from graphsvc.detect.metrics.scaler import Scaler
from graphsvc.model.diagnosis import Anomaly
from graphsvc.model.errors import UsageError
from graphsvc.model.progress import Progress, silent
from graphsvc.model.window import Window

ONLY = ""  # the name of the machine when one frame is fitted
SLACK_ROWS = 10  # flags this close belong to one event
NAMED_METRICS = 3


@dataclass(frozen=True)
class _Machine:
    metrics: list[str]
    scaler: Scaler
    step: int
    history: Samples  # scaled

    def before(self, samples: Samples) -> Samples:
        """The stored rows that lead up to these, if any do."""
        earlier = self.history[self.history.times < samples.times[0]]
        reach = int(np.ptp(self.history.times)) + SLACK_ROWS * self.step
        return earlier if len(earlier) and samples.times[0] - earlier.times[-1] <= reach else earlier[:0]

    def state(self) -> State:
        return vars(self.scaler) | vars(self.history) | {"step": np.array(self.step)}

    @classmethod
    def from_state(cls, metrics: list[str], state: State) -> Self:
        scaler, history = Scaler(state["mean"], state["spread"]), Samples(state["times"], state["values"])
        return cls(metrics, scaler, int(state["step"]), history)


@dataclass(frozen=True)
class _Scored:
    """Rows in time order."""

    machine: _Machine
    times: NDArray[np.int64]
    terms: Floats
    flags: Flags
    threshold: float
    frame_order: NDArray[np.intp]


class MetricDetector:
    """Learns normal metrics from a frame with a column per metric, and scores later frames against them.

    A score depends only on its own row and earlier ones. Higher is more anomalous.
    """

    def __init__(self, method: str = "auto", *, seed: int = 0, cluster: str | None = None) -> None:
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
            raise UsageError(f"the seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")
        self.method: str = methods.check(method)
        self.seed: int = int(seed)
        self.cluster: str | None = cluster
        self._fleet: Fleet | None = None
        self._machines: dict[str, _Machine] = {}

    def fit(self, normal: pd.DataFrame | Mapping[str, pd.DataFrame], *, progress: Progress | None = None) -> Self:
        """Learn from one frame, or from a fleet: a frame for each machine's name."""
        frames = normal if isinstance(normal, Mapping) else {ONLY: normal}
        if not frames:
            raise UsageError("the fleet has no machines")
        machines: dict[str, _Machine] = {}
        scaled = {}
        for name, frame in frames.items():
            machines[str(name)], scaled[str(name)] = self._prepare(str(name), frame, machines)
        self._fleet = methods.load(self.method).fit(scaled, self.seed, self.cluster, progress or silent)
        self._machines = machines
        return self

    def join(self, machine: str, normal: pd.DataFrame) -> Self:
        """Add a machine and leave the others as they are. With `ctf` it joins its nearest cluster, untrained."""
        fleet, name = self._fitted(), str(machine)
        known, scaled = self._prepare(name, normal, self._machines)
        fleet.join(name, scaled, self.seed, silent)
        self._machines[name] = known
        return self

    @property
    def machines(self) -> list[str]:
        return list(self._machines)

    def metrics(self, machine: str | None = None) -> list[str]:
        """The columns that a scored frame must have."""
        return list(self._machines[self._name(machine)].metrics)

    @property
    def threshold(self) -> float:
        """Scores above this are anomalous. In a fleet each machine has its own: see `threshold_of`."""
        return self.threshold_of(None)

    def threshold_of(self, machine: str | None) -> float:
        return self._fitted().threshold(self._name(machine))

    def score(self, frame: pd.DataFrame, machine: str | None = None) -> pd.Series:
        scored = self._scored(frame, machine)
        return pd.Series(scored.terms.sum(axis=1)[scored.frame_order], frame.index, name="score")

    def predict(self, frame: pd.DataFrame, machine: str | None = None) -> pd.Series:
        scored = self._scored(frame, machine)
        return pd.Series(scored.flags[scored.frame_order], frame.index, name="anomalous")

    def explain(self, frame: pd.DataFrame, machine: str | None = None) -> pd.DataFrame:
        """Each metric's part in each row's score. A row's parts add up to its score."""
        scored = self._scored(frame, machine)
        terms = pd.DataFrame(scored.terms[scored.frame_order], frame.index, scored.machine.metrics)
        return terms[metric_names(frame)].set_axis(frame.columns, axis=1)

    def top_metrics(self, frame: pd.DataFrame, k: int = NAMED_METRICS, machine: str | None = None) -> list[str]:
        """The `k` metrics that are most to blame for the frame's anomalous rows, or for all rows if none is."""
        scored = self._scored(frame, machine)
        if not len(frame):
            return []
        blame = self.blame(scored.terms[scored.flags] if scored.flags.any() else scored.terms)
        return [scored.machine.metrics[metric] for metric in np.argsort(-blame, kind="stable")[:k]]

    @staticmethod
    def blame(terms: Floats) -> Floats:
        """Each metric's weight in an event, from the event's rows of `explain`."""
        weights: Floats = terms.sum(axis=0)
        return weights

    def windows(self, frame: pd.DataFrame, machine: str | None = None) -> list[Anomaly]:
        """Anomalous rows, merged into windows that name their top metrics."""
        scored = self._scored(frame, machine)
        flagged = np.flatnonzero(scored.flags)
        breaks = np.flatnonzero(np.diff(scored.times[flagged]) > SLACK_ROWS * scored.machine.step) + 1
        return [self._anomaly(scored, rows, self._name(machine)) for rows in np.split(flagged, breaks) if len(rows)]

    def to_bytes(self) -> bytes:
        state = storage.nest("method", self._fitted().state())
        for number, machine in enumerate(self._machines.values()):
            state |= storage.nest(number, machine.state())
        metrics = {name: machine.metrics for name, machine in self._machines.items()}
        return storage.encode({"method": self.method, "seed": self.seed, "machines": metrics}, state)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        about, state = storage.decode(data)
        parts, detector = storage.unnest(state), cls(about["method"], seed=about["seed"])
        for number, (name, metrics) in enumerate(about["machines"].items()):
            detector._machines[name] = _Machine.from_state(metrics, parts[str(number)])
        detector._fleet = methods.load(detector.method).from_state(parts.get("method", {}), detector.machines)
        return detector

    def _prepare(self, name: str, frame: pd.DataFrame, others: dict[str, _Machine]) -> tuple[_Machine, Samples]:
        method = methods.load(self.method)
        try:
            metrics = next(iter(others.values())).metrics if others and method.shares_metrics else metric_names(frame)
            samples, _ = read(frame, metrics)
            samples = samples[np.flatnonzero(~np.isnan(samples.values).all(axis=1))]
            if len(samples) < method.fewest_rows:
                raise UsageError(
                    f"too little history: {self.method} needs at least {method.fewest_rows} rows with values, "
                    f"and got {len(samples)}"
                )
        except UsageError as error:
            raise UsageError(f"{name}: {error}" if name else str(error)) from None
        scaler = Scaler.fit(samples.values)
        scaled = scaler(samples)
        return _Machine(metrics, scaler, samples.step(), method.history(scaled)), scaled

    def _fitted(self) -> Fleet:
        if self._fleet is None:
            raise UsageError("the detector hasn't learned what is normal yet; call fit first")
        return self._fleet

    def _name(self, machine: str | None) -> str:
        self._fitted()
        if machine is None:
            if len(self._machines) > 1 and ONLY not in self._machines:
                raise UsageError(
                    f"this detector knows {len(self._machines)} machines; name one, like {self.machines[0]!r}"
                )
            return ONLY if ONLY in self._machines else self.machines[0]
        if str(machine) not in self._machines:
            raise UsageError(f"the machine {machine!r} wasn't in training; add it with join")
        return str(machine)

    def _scored(self, frame: pd.DataFrame, machine: str | None) -> _Scored:
        fleet, name = self._fitted(), self._name(machine)
        known, threshold = self._machines[name], fleet.threshold(name)
        samples, order = read(frame, known.metrics)
        terms, flags = np.zeros(samples.values.shape), np.zeros(len(samples), bool)
        if len(samples):
            rows = known.before(samples).then(known.scaler(samples))
            terms = fleet.terms(rows, name)
            flags = fleet.alerts(terms.sum(axis=1) > threshold) & ~np.isnan(rows.values).all(axis=1)
            terms, flags = terms[-len(samples) :], flags[-len(samples) :]
        return _Scored(known, samples.times, terms, flags, threshold, np.argsort(order))

    def _anomaly(self, scored: _Scored, rows: NDArray[np.intp], machine: str) -> Anomaly:
        scores = scored.terms[rows].sum(axis=1)
        # The window ends with the last row that is anomalous in its own right, not with the echo of earlier ones.
        echo = self._fitted().echo
        fading = np.append(False, scores[1:] - echo * scores[:-1] < (1 - echo) * scored.threshold)
        rows = rows[: np.flatnonzero(~fading)[-1] + 1]
        blame = self.blame(scored.terms[rows])
        top = np.argsort(-blame, kind="stable")[:NAMED_METRICS]
        named = top[: max(1, int(np.sum(blame[top] >= blame.max() / 4)))]
        names = ", ".join(scored.machine.metrics[metric] for metric in named)
        excess = float(scores.max()) - scored.threshold
        return Anomaly(
            Window(int(scored.times[rows[0]]), int(scored.times[rows[-1]]) + scored.machine.step),
            0.5 + 0.5 * excess / (excess + abs(scored.threshold)) if excess > 0 else 0.5,
            f"metrics:{self.method}",
            f"unusual {names}" + (f" on {machine}" if machine else ""),
        )
