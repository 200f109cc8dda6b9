"""Recorded runs as a signal. Each anomaly belongs to one run, so runs at the same time don't mix."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from graphsvc.analysis import recordings
from graphsvc.analysis.signals.base import Request
from graphsvc.detect.recording import find_anomalies
from graphsvc.model.diagnosis import Anomaly
from graphsvc.model.recording import Episode, Recording, Run, RunAnomaly
from graphsvc.model.subgraph import CALLS, Subgraph
from graphsvc.model.window import Window


class Recordings:
    leads = True

    def __init__(self, request: Request) -> None:
        self._request, self._runs = request, request.runs
        self._latest: Recording | None = None

    @property
    def extent(self) -> Window | None:
        return Window(self._runs[0].start_ns, max(run.end_ns for run in self._runs)) if self._runs else None

    def detect(self, window: Window) -> list[Anomaly]:
        runs, found = [run for run in self._runs if run.window.overlaps(window)], list[Anomaly]()
        for done, run in enumerate(runs):
            self._request.progress("Searching recordings for anomalies", done / len(runs))
            found += (anomaly for anomaly in find_anomalies(self._read(run)) if anomaly.window.overlaps(window))
        return found

    def extend(self, subgraph: Subgraph, anomalies: Sequence[Anomaly]) -> Subgraph:
        if not anomalies or not isinstance(anomaly := anomalies[0], RunAnomaly):
            return subgraph
        run = next(run for run in self._runs if run.id == anomaly.run)
        recording = replace(self._read(run), calls=recordings.calls(self._request.store, run, anomaly.window))
        return replace(subgraph, episode=Episode(anomaly, recording), other_calls=_last_calls(recording))

    def _read(self, run: Run) -> Recording:
        if self._latest is None or self._latest.run != run:
            self._latest = recordings.read(self._request.store, run)
        return self._latest


def _last_calls(recording: Recording) -> pa.Table:
    """Rows of `CALLS`: the latest call between each two of the user's functions."""
    names = {id: each.name for id, each in recording.functions.items() if not each.name.startswith("<")}
    latest = recording.calls.group_by(["callee", "caller"], use_threads=False).aggregate([("last_call_ns", "max")])
    rows = [
        {"callee": names[callee], "caller": names.get(caller), "kind": "function", "time_ns": time}
        for callee, caller, time in zip(*latest.to_pydict().values(), strict=True)
        if callee in names
    ]
    return pa.Table.from_pylist(rows, CALLS)
