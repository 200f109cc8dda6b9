"""One trace's spans in call order, each held against its normal. A large trace is cut down to what matters."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.analysis.baselines import Baselines
from graphsvc.analysis.models import StoredModels
from graphsvc.analysis.traces import Traces
from graphsvc.detect.deviations import Deviations
from graphsvc.model.forest import NO_PARENT, Floats, Ints, Mask, SpanForest
from graphsvc.model.progress import silent
from graphsvc.model.spans import ANALYSIS_COLUMNS
from graphsvc.report.waterfall import Bar, Waterfall
from graphsvc.store import Store

MOST_BARS = 300
MOST_BLAMED, MOST_LONG = 20, 10  # in the digest of a larger trace, which should fit on a screen or two


def waterfall(store: Store, trace_id: str, offset: int | None = None) -> Waterfall:
    """The spans from `offset` on or, without one, those that matter most."""
    with store.session():
        traces = Traces(store)
        window, spans = traces.one(trace_id, (*ANALYSIS_COLUMNS, "id", "status_message"))
        forest = SpanForest.from_table(spans)
        baseline = Baselines(store, traces, StoredModels(store), silent).normal(outside=window).baseline
        deviations = Deviations.of(forest, baseline)
        charges = deviations.charges
        known = np.array([baseline.knows_any([step]) for step in charges.steps])[charges.step]
    order, depth = _call_order(forest)
    usual_own = np.where(known, deviations.normal["median"][charges.step], forest.self_time)
    usual, delay = _usual_durations(forest, order, usual_own), deviations.delay * known
    if offset is None and len(forest) > MOST_BARS:
        rows = order[np.isin(order, _notable(forest, depth, charges.starts_error, delay))]
    else:
        rows = order[offset:][:MOST_BARS]
    details = spans.take(pc.index_in(forest.table["span_id"].take(pa.array(rows)), spans["span_id"].combine_chunks()))
    bars = [
        Bar(
            id=span["id"],
            service=forest.service[row],
            operation=forest.operation[row],
            callee=charges.steps[charges.step[row]].callee,
            depth=int(depth[row]),
            start_ns=int(forest.start[row]),
            duration_ns=int(forest.duration[row]),
            own_ns=int(forest.self_time[row]),
            normal_ns=float(usual[row]) if known[row] else None,
            normal_own_ns=float(usual_own[row]) if known[row] else None,
            delay_ns=float(delay[row]),
            failed=bool(forest.failed[row]),
            starts_error=bool(charges.starts_error[row]),
            message=span["status_message"],
        )
        for row, span in zip(rows, details.select(["id", "status_message"]).to_pylist(), strict=True)
    ]
    return Waterfall(forest.trace[0], window, len(forest), bars)


def _call_order(forest: SpanForest) -> tuple[Ints, Ints]:
    """The rows depth first, and each row's depth. It doesn't recurse, as a chain can be of any length."""
    children = defaultdict(list)
    for row, parent in enumerate(forest.parent.tolist()):
        children[parent].append(row)
    order, depth = [], np.zeros(len(forest), dtype=np.int64)
    pending = [(root, 0) for root in reversed(children[NO_PARENT])]
    while pending:
        row, level = pending.pop()
        order.append(row)
        depth[row] = level
        pending += [(child, level + 1) for child in reversed(children.get(row, ()))]
    return np.array(order, dtype=np.int64), depth


def _usual_durations(forest: SpanForest, order: Ints, usual_own: Floats) -> Floats:
    """How long each span would take with normal self times, if its children overlapped as much as they did."""
    children = forest.children
    summed = np.bincount(forest.parent[children], forest.duration[children], len(forest))
    share = ((forest.duration - forest.self_time) / np.maximum(summed, 1)).tolist()
    usual, parents = usual_own.astype(float).tolist(), forest.parent.tolist()
    for row in order[::-1].tolist():
        if (parent := parents[row]) != NO_PARENT:
            usual[parent] += usual[row] * share[parent]
    return np.array(usual)


def _notable(forest: SpanForest, depth: Ints, starts_error: Mask, delay: Floats) -> Ints:
    """The most delayed spans, the origins of errors and the longest own times, then their callers from the top."""
    marked = np.zeros(len(forest), dtype=bool)
    marked[np.argsort(-delay, kind="stable")[: min(np.count_nonzero(delay), MOST_BLAMED)]] = True
    marked[np.flatnonzero(starts_error)[:MOST_BLAMED]] = True
    marked[np.argsort(-forest.self_time, kind="stable")[:MOST_LONG]] = True
    rows = np.flatnonzero(marked | forest.ancestors_of(marked))
    return rows[np.lexsort((depth[rows], ~marked[rows]))][:MOST_BARS]
