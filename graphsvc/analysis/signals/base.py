"""What a signal is given, and what it provides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from graphsvc.analysis import recordings
from graphsvc.analysis.baselines import Baselines
from graphsvc.analysis.models import StoredModels
from graphsvc.analysis.traces import Traces
from graphsvc.model.diagnosis import Anomaly
from graphsvc.model.progress import Progress
from graphsvc.model.subgraph import Subgraph
from graphsvc.model.window import Window
from graphsvc.store import Store


class Request:
    """What the signals of one request share. A session of the store is open."""

    def __init__(self, store: Store, progress: Progress, run: str | Path | None = None) -> None:
        self.store, self.progress = store, progress
        self.runs = recordings.runs(store)
        if run is not None:
            self.runs = [recordings.find(self.runs, run)]
        self.models = StoredModels(store)
        self.traces = Traces(store)
        self.baselines = Baselines(store, self.traces, self.models, progress)


class Signal(Protocol):
    leads: bool  # whether each of its anomalies is an incident. If not, it joins the incidents that it overlaps.

    @property
    def extent(self) -> Window | None:
        """The times that its data covers."""

    def detect(self, window: Window) -> list[Anomaly]: ...

    def extend(self, subgraph: Subgraph, anomalies: Sequence[Anomaly]) -> Subgraph:
        """The subgraph with this signal's part. `anomalies` are those of all signals that opened its window.

        A signal that no ranker reads adds its causes to `subgraph.suspects`, which count as votes.
        """
