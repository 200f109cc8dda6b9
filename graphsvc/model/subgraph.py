"""The part of the provenance graph that a window touches: all that a ranker sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from graphsvc.model.diagnosis import Cause, Deviation
from graphsvc.model.forest import NO_PARENT, SpanForest
from graphsvc.model.logs import LogChange
from graphsvc.model.recording import Episode
from graphsvc.model.window import Window

# One row per `(callee)-[:WAS_INFORMED_BY {time}]->(caller)`, whatever kind of activity the two are.
CALLS = pa.schema(
    [
        ("callee", pa.string()),
        ("caller", pa.string()),  # null where the call came from outside
        ("kind", pa.string()),  # what the names stand for: service, function or activity
        ("time_ns", pa.int64()),
        ("trace_id", pa.string()),  # null for a call that is no span
    ]
)


@dataclass(frozen=True)
class SlowActivity:
    name: str
    window: Window
    normal_ns: int

    @property
    def duration_ns(self) -> int:
        return self.window.end_ns - self.window.start_ns


@dataclass(frozen=True)
class Release:
    """A version of a service that first appeared while another was known."""

    service: str
    version: str
    previous: str
    time_ns: int


@dataclass(frozen=True)
class Subgraph:
    window: Window
    spans: pa.Table  # the whole traces that overlap the window
    other_calls: pa.Table | None = None  # rows of `CALLS` that have no spans
    slow_activities: Sequence[SlowActivity] = ()
    deviations: Sequence[Deviation] = ()  # of the series that were unusual in the window
    episode: Episode | None = None  # where the window is about one recorded run
    log_changes: Sequence[LogChange] = ()
    dependencies: Sequence[tuple[str, str]] = ()  # caller and callee, from a loaded service graph
    releases: Sequence[Release] = ()  # shortly before the window, or in it
    suspects: Sequence[Cause] = ()  # that a signal names by itself, with scores from 0 to 1

    @cached_property
    def forest(self) -> SpanForest:
        return SpanForest.from_table(self.spans)

    @cached_property
    def calls(self) -> pa.Table:
        """Rows of `CALLS`: each span in the window by which a request entered a service, then the other calls."""
        forest = self.forest
        is_root = forest.parent == NO_PARENT
        enters = is_root | (forest.service.codes != forest.service.codes[forest.parent])
        rows = np.flatnonzero(enters & forest.overlapping(self.window))
        callees = forest.table.select(["service", "start_ns", "trace_id"]).take(rows)
        callers = forest.table["service"].take(pa.array(forest.parent[rows], mask=is_root[rows]))
        columns = [callees["service"], callers, pa.repeat("service", len(rows)), *callees.columns[1:]]
        calls = pa.table(columns, schema=CALLS)
        return calls if self.other_calls is None else pa.concat_tables([calls, self.other_calls])
