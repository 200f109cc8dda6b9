"""What to draw for an incident. The cost depends on its window, and not on how much telemetry the store holds."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.analysis import illustration_runs
from graphsvc.analysis.metrics.owners import Owners
from graphsvc.analysis.series import Feeds, History
from graphsvc.analysis.signals.activities import Activities
from graphsvc.analysis.signals.base import Request
from graphsvc.analysis.signals.spans import Spans
from graphsvc.analysis.traces import Traces
from graphsvc.model.diagnosis import Cause, Incident
from graphsvc.model.forest import NO_PARENT, Floats, Ints, SpanForest
from graphsvc.model.illustration import Call, Curve, Illustration
from graphsvc.model.progress import silent
from graphsvc.model.spans import SPANS
from graphsvc.model.subgraph import Subgraph
from graphsvc.model.window import EARLIEST, LATEST, SECOND, Window, to_ns
from graphsvc.store import Store

LEAST_MARGIN = 30 * SECOND
LEAST_SAMPLES_BESIDE = 60  # of a series
LEAST_BINS, MOST_BINS, SPANS_PER_BIN = 24, 120, 8  # with fewer bins, a step would look like a slope
PERCENTILE = 90  # shows a fault in one pod of several, which a median hides
MOST_SERIES = 4


def illustrate(store: Store, incident: Incident) -> Illustration:
    if recorded := illustration_runs.illustrate(store, incident):
        return recorded
    if not incident.causes:
        return Illustration(incident)
    request, cause = Request(store, silent), incident.causes[0]
    window = Window(to_ns(incident.start), max(to_ns(incident.end), to_ns(incident.start) + 1000))  # to the microsecond
    subgraph = Subgraph(window, SPANS.empty_table())
    subgraph = (Activities if cause.kind == "activity" else Spans)(request).extend(subgraph, [])
    curves = [*_span_curves(request.traces, subgraph, cause), *_activity_curves(subgraph, cause)]
    curves += islice(_metric_curves(Feeds(store), window, incident.causes), MOST_SERIES)
    calls = _calls(subgraph)
    return Illustration(incident, curves, calls, _informant(incident, calls))


def _calls(subgraph: Subgraph) -> list[Call]:
    """The busiest first."""
    counts = Counter(zip(subgraph.calls["caller"].to_pylist(), subgraph.calls["callee"].to_pylist(), strict=True))
    calls = (Call(caller, callee, count) for (caller, callee), count in counts.items() if callee is not None)
    return sorted(calls, key=lambda call: (-call.count, call.callee, call.caller or ""))


def _informant(incident: Incident, calls: list[Call]) -> str | None:
    """The caller that the last-call method names, or else the one on the path to the cause, or else the busiest."""
    first, *others = (cause.name for cause in incident.causes)
    if any(evidence.signal == "last-call" for evidence in incident.causes[0].evidence):
        return next(iter(others), None)
    callers = [call.caller for call in calls if call.callee == first and call.caller not in (None, first)]
    return min(callers, key=lambda caller: caller not in incident.path[-2:], default=None)


def _span_curves(traces: Traces, subgraph: Subgraph, cause: Cause) -> Iterator[Curve]:
    """How the cause answered its callers, and how whole requests fared."""
    if not len(subgraph.spans):
        return
    window, inside = subgraph.window, subgraph.spans
    beside = traces.sample(_around(window, LEAST_MARGIN), outside=window)
    beside = beside.filter(pc.invert(pc.is_in(beside["trace_id"], inside["trace_id"].unique())))
    forest = SpanForest.from_table(pa.concat_tables([inside, beside]))
    own, is_root = forest.service.is_in(cause.name), forest.parent == NO_PARENT
    entries = np.flatnonzero(own & (is_root | ~own[forest.parent]))
    # The caller's span includes the network, which may be where the time went.
    has_client = ~is_root[entries] & forest.kind.is_in("client")[forest.parent[entries]]
    seen = {cause.name: np.where(has_client, forest.parent[entries], entries)}
    if not own[is_root].all():
        seen["All requests"] = np.flatnonzero(is_root)
    elif len(entries):  # the two would be one curve, so show how much of it is the cause's own
        title = f"{cause.name}: own time, {PERCENTILE}th percentile"
        yield _binned(title, "ms", forest.start[own], forest.self_time[own] / 1e6, _slow_end, window)
    for name, rows in seen.items():
        times, title = forest.start[rows], f"{name}: response time, {PERCENTILE}th percentile"
        if len(rows):
            yield _binned(title, "ms", times, forest.duration[rows] / 1e6, _slow_end, window)
        if (forest.failed & forest.overlapping(window))[rows].any():
            yield _binned(f"{name}: failures", "%", times, np.where(forest.failed[rows], 100.0, 0), np.mean, window)


def _slow_end(durations: Floats) -> np.floating:
    return np.percentile(durations, PERCENTILE)


def _binned(
    title: str, unit: str, times: Ints, values: Floats, summary: Callable[[Floats], np.floating], window: Window
) -> Curve:
    """A point for each stretch of time that has spans. Normal is the median of the points outside the window."""
    order = np.argsort(times, kind="stable")
    times, values = times[order], values[order]
    width = (times[-1] - times[0]) // np.clip(len(times) // SPANS_PER_BIN, LEAST_BINS, MOST_BINS) + 1
    side = np.searchsorted([window.start_ns, window.end_ns], times, "right")  # no bin straddles an edge
    starts = np.flatnonzero(np.diff((times - window.start_ns) // width + side)) + 1
    middles = [int(part[len(part) // 2]) for part in np.split(times, starts)]
    points = np.array([summary(part) for part in np.split(values, starts)])
    outside = points[side[np.r_[0, starts]] != 1]
    return Curve(title, unit, middles, points.tolist(), float(np.median(outside)) if len(outside) else None)


def _activity_curves(subgraph: Subgraph, cause: Cause) -> Iterator[Curve]:
    """A slow activity's running time, which climbs past the time that its like take."""
    for slow in subgraph.slow_activities:
        if slow.name == cause.name:
            times, seconds = [slow.window.start_ns, slow.window.end_ns], [0, slow.duration_ns / SECOND]
            yield Curve(f"{slow.name}: time running", "s", times, seconds, slow.normal_ns / SECOND)
            return


def _metric_curves(feeds: Feeds, window: Window, causes: list[Cause]) -> Iterator[Curve]:
    """The series that the evidence names, those of the best cause first."""
    cited = [(cause, evidence) for cause in causes for evidence in cause.evidence if evidence.signal == "metric"]
    histories = feeds.histories(_around(window, 0), LEAST_SAMPLES_BESIDE) if cited else []
    for cause, evidence in cited:
        for history in histories:
            feed = history.feed
            is_own = (feed.service or feed.instance) == (None if cause.kind == "series" else cause.name)
            if is_own or (cause.kind == "service" and not feed.service):
                where = (
                    f" on {feed.instance}"
                    if cause.kind == "service" and feed.instance not in (None, cause.name)
                    else ""
                )
                for column, times, values in _series(history, window):
                    owner, name = (cause.name, column) if is_own else Owners([cause.name]).split(column)
                    if owner and evidence.description.startswith(f"{name}{where} was "):
                        title = name if cause.kind == "series" else f"{cause.name}: {name}{where}"
                        yield Curve(title, evidence.unit or "", times.tolist(), values.tolist(), evidence.normal)


def _series(history: History, window: Window) -> Iterator[tuple[str, Ints, Floats]]:
    for curve in history.read(history.around(window), _around(window, 0)):
        near = curve.within(_around(window, LEAST_SAMPLES_BESIDE * curve.step))
        yield curve.series.column, near.time, near.value


def _around(window: Window, least_margin: int) -> Window:
    margin = max(window.end_ns - window.start_ns, least_margin)
    return Window(max(window.start_ns - 2 * margin, EARLIEST), min(window.end_ns + margin, LATEST))
