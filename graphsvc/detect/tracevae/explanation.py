"""The per-node terms as a table: which call is slow, missing or unexpected."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from graphsvc.detect.tracevae.batches import Batches
from graphsvc.detect.tracevae.graphs import CLOCK_NS, TraceGraphs
from graphsvc.detect.tracevae.scoring import CallTerms, StretchTerms
from graphsvc.detect.tracevae.vocabulary import RESERVED, ranges
from graphsvc.model.forest import Ints, combine

TERMS = pa.schema(
    [
        ("trace_id", pa.string()),
        ("service", pa.string()),
        ("operation", pa.string()),
        ("caller", pa.string()),  # the service of the parent span; null for a root
        ("problem", pa.string()),  # slow, missing or unexpected
        ("surprise", pa.float64()),  # nats
        ("observed_ns", pa.int64()),  # the self time of a slow span
        ("expected_ns", pa.int64()),
    ]
)
WORTH_REPORTING = 5.0  # nats


def slow_calls(batches: Batches, terms: StretchTerms) -> pa.Table:
    """The slowest span of each node. Time lost between a client span and its server span goes to the callee."""
    graphs, forest = batches.graphs, batches.graphs.charges.forest
    worst = np.flatnonzero(terms.surprise > WORTH_REPORTING)
    worst = worst[np.argsort(-terms.surprise[worst], kind="stable")]
    worst = worst[np.unique(graphs.node[terms.rows[worst]], return_index=True)[1]]
    nodes, spans = graphs.node[terms.rows[worst]], graphs.span[terms.rows[worst]]
    usual_stretch = np.exp(terms.expected + batches.vocabulary.centre[batches.timing[terms.rows]]) - CLOCK_NS
    owner = combine(graphs.span[terms.rows])
    expected = np.bincount(owner, usual_stretch)[owner[worst]]

    def rows() -> Iterator[tuple[Any, ...]]:
        for node, span, surprise, usual in zip(nodes, spans, terms.surprise[worst], expected, strict=True):
            step = graphs.charges.steps[graphs.charges.step[span]]
            caller = step.service if step.callee else _service(graphs, graphs.parent[node])
            times = (forest.self_time[span], max(round(usual), 0))
            yield forest.trace[span], step.callee or step.service, step.operation, caller, "slow", surprise, *times

    return _table(rows())


def odd_calls(batches: Batches, terms: CallTerms, examples: Ints, shape: Ints) -> pa.Table:
    """The terms of each shape's example, once for each trace of that shape."""
    graphs, reported = batches.graphs, np.flatnonzero(terms.surprise > WORTH_REPORTING)

    def rows() -> Iterator[tuple[Any, ...]]:
        for row in reported:
            if terms.node[row] < 0:
                callee = batches.vocabulary.operations[terms.callee[row] - RESERVED]
            else:
                callee = graphs.operations[graphs.name[terms.node[row]]]
            problem = "missing" if terms.missing[row] else "unexpected"
            yield None, *callee, _service(graphs, terms.caller[row]), problem, float(terms.surprise[row]), None, None

    alike = np.argsort(shape, kind="stable")
    bounds = np.searchsorted(shape[alike], np.arange(len(examples) + 1))
    row, place = ranges(bounds, shape[graphs.trace[terms.caller[reported]]])
    names = graphs.charges.forest.trace.names
    trace_ids = pa.array([names[trace] for trace in alike[place].tolist()], pa.string())
    return _table(rows()).take(row).set_column(0, TERMS.field(0), trace_ids)


def _service(graphs: TraceGraphs, node: int) -> str | None:
    return graphs.operations[graphs.name[node]][0] if graphs.name[node] >= 0 else None


def _table(rows: Iterator[tuple[Any, ...]]) -> pa.Table:
    return pa.Table.from_pylist([dict(zip(TERMS.names, row, strict=True)) for row in rows], TERMS)
