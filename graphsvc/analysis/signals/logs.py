"""Logs as a signal. They are held against the trained model or, where that is too small, a sample of the store."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.analysis.logs import Records
from graphsvc.analysis.signals.base import Request
from graphsvc.detect.logs import changes, strong_changes, to_anomalies
from graphsvc.detect.logs_normal import LOG_STEPS, LogNormal
from graphsvc.model.diagnosis import Anomaly
from graphsvc.model.logs import LogChange
from graphsvc.model.subgraph import Subgraph
from graphsvc.model.window import MINUTE, Window
from graphsvc.rca.logs import StrayChange
from graphsvc.store.schema import SERVICE, SPAN

ENOUGH_RECORDS = 50_000  # a model of fewer can't tell a rare step from one that never happens
MOST_BROKEN = 0.1  # of the times between silent calls in which a service logs, if the silence is a gap in its logs
CHECKED_TRACES = 20
_SPAN_COLUMNS = ("trace_id", "span_id", "parent_id", "service", "instance", "status")

Search = Callable[[pa.Table, LogNormal, Window], list[LogChange]]


class Logs:
    leads = True

    def __init__(self, request: Request) -> None:
        self._request, self._records = request, Records(request.store)

    @property
    def extent(self) -> Window | None:
        return self._records.extent

    def detect(self, window: Window) -> list[Anomaly]:
        pages, found = self._records.pages(window), list[LogChange]()
        for done, page in enumerate(pages):
            self._request.progress("Searching logs for anomalies", done / len(pages))
            found += self._search(strong_changes, page, self._normal())
        return to_anomalies(found)

    def extend(self, subgraph: Subgraph, anomalies: Sequence[Anomaly]) -> Subgraph:
        window = subgraph.window
        if not (pages := self._records.pages(window)):
            return subgraph
        normal = self._normal(window)
        found = [each for page in pages for each in self._search(changes, page, normal)]
        strays = self._strays({each.service for each in found}, window) if len(subgraph.spans) else set()
        found = [StrayChange(**vars(each)) if each.service in strays else each for each in found]
        return replace(subgraph, log_changes=sorted(found, key=lambda change: -change.strength))

    def _search(self, find: Search, page: Window, normal: LogNormal) -> list[LogChange]:
        records = self._records.around(page)
        return [each for each in find(records, normal, page) if not self._is_gap(each, records)]

    def _is_gap(self, change: LogChange, records: pa.Table) -> bool:
        """Whether a service that seems silent logged nothing else either, while its traces look well or incomplete.

        Its logs are then late, or were lost.
        """
        if change.silences is None:
            return False
        times, traces = change.silences["time_ns"].to_numpy(), change.silences["trace_id"].unique()
        traces = traces[:: -(-len(traces) // CHECKED_TRACES)]
        near = ("start_ns", int(times[0]) - MINUTE, int(times[-1]) + MINUTE)
        spans = self._request.store.nodes(SPAN, traces, by="trace_id", within=near, columns=_SPAN_COLUMNS)
        served = spans.filter(pc.field("service") == change.service)
        orphans = spans.filter(pc.field("parent_id").is_valid() & ~pc.field("parent_id").isin(spans["span_id"]))
        shown = {*served["trace_id"].to_pylist(), *orphans["trace_id"].to_pylist()}
        failed = spans.filter(pc.field("status") == "error")["trace_id"].to_pylist()
        if 2 * len(shown.difference(failed)) <= len(traces):
            return False
        own = records.filter(pc.field("service") == change.service)
        if (of_instances := pc.is_in(own["instance"], served["instance"])).to_numpy().any():
            own = own.filter(of_instances)
        between = np.searchsorted(times, own["time_ns"].to_numpy())
        return len(np.unique(between[(between > 0) & (between < len(times))])) <= MOST_BROKEN * len(times)

    def _strays(self, services: set[str], window: Window) -> set[str]:
        """Those that nothing but a file's name gives."""
        unknown = services - set(self._request.store.nodes(SERVICE, columns=("name",))["name"].to_pylist())
        return unknown and unknown & self._records.named_by_files(window)

    def _normal(self, outside: Window | None = None) -> LogNormal:
        trained = self._request.models.find(LOG_STEPS)
        if trained and trained.records >= min(ENOUGH_RECORDS, self._records.count):
            return trained
        sampled = self._records.normal(outside)
        return trained.sharpened(sampled) if trained else sampled
