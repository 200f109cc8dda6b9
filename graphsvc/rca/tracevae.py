"""Rank services by the calls that TraceVAE finds slow, missing or unexpected in the anomalous traces."""

from collections import defaultdict
from typing import Any

import numpy as np

from graphsvc.detect.charges import Step
from graphsvc.detect.normal import Normal
from graphsvc.detect.traces import TraceDetector
from graphsvc.model.diagnosis import Cause, Evidence
from graphsvc.model.forest import Mask, SpanForest
from graphsvc.model.subgraph import Subgraph
from graphsvc.model.window import format_duration
from graphsvc.rca.blame import MOST_EXAMPLES, Finding, apportion, to_causes

MOST_TRACES = 2_000  # explained; more don't change the order
_PROBLEM = ("problem", "service", "operation", "caller")
_NS_PER_MS = 1e6

Row = dict[str, Any]  # of `TraceVAE.explain`


def rank(subgraph: Subgraph, normal: Normal) -> list[Cause]:
    detector, forest = TraceDetector.of(normal.models), subgraph.forest
    if not len(forest):
        return []
    return to_causes(findings(detector, forest, detector.score(forest).anomalous))


def findings(detector: TraceDetector, forest: SpanForest, anomalous: Mask) -> list[Finding]:
    """Each anomalous trace has one vote, which its problems share by their surprise."""
    codes = np.flatnonzero(anomalous)
    if not len(codes):
        return []
    chosen = np.isin(forest.trace.codes, codes[:: -(-len(codes) // MOST_TRACES)])
    explained = SpanForest.from_table(forest.table.filter(chosen))
    problems: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    totals: dict[str, float] = defaultdict(float)
    for row in detector.tracevae.explain(explained).to_pylist():
        if row["surprise"] > 0:
            problems[tuple(row[name] for name in _PROBLEM)].append(row)
            totals[row["trace_id"]] += row["surprise"]
    groups, charges = list(problems.values()), detector.tracevae.charges(explained)
    votes = [sum(row["surprise"] / totals[row["trace_id"]] for row in rows) for rows in groups]
    steps = {step: code for code, step in enumerate(charges.steps)}
    traces = {trace_id: code for code, trace_id in enumerate(explained.trace.names)}

    def explain(index: int) -> Evidence:
        return _evidence(groups[index], len(traces))

    found, weight, strongest, visits = [], np.zeros(len(steps)), {}, []
    for index in np.argsort(votes, kind="stable").tolist():
        problem, service, operation, caller = (groups[index][0][name] for name in _PROBLEM)
        step = steps.get(Step(caller, operation, service), steps.get(Step(service, operation)))
        if problem == "slow" and step is not None:
            weight[step] += votes[index]
            strongest[step] = index
            visits += [traces[row["trace_id"]] * len(steps) + step for row in groups[index]]
        else:  # a service answers for the calls that it makes or leaves out
            found.append(Finding(service if problem == "slow" else caller or service, votes[index], index, explain))
    slow = np.isin(explained.trace.codes * len(steps) + charges.step, visits)
    return found + apportion(charges, weight, slow, np.ones_like(slow), lambda step: explain(strongest[step]))


def _evidence(rows: list[Row], traces: int) -> Evidence:
    first = rows[0]
    worst_first = list(dict.fromkeys(row["trace_id"] for row in sorted(rows, key=lambda row: -row["surprise"])))
    call = f"{first['operation'] or 'an unnamed operation'} in {first['service']}"
    extent, examples = f"in {len(worst_first):,} of {traces:,} anomalous traces", worst_first[:MOST_EXAMPLES]
    if first["problem"] == "slow":
        observed, expected = (float(np.median([row[name] for row in rows])) for name in ("observed_ns", "expected_ns"))
        description = f"{call} took {format_duration(observed)} against an expected {format_duration(expected)}"
        return Evidence(
            "slow-call", f"{description}, {extent}", observed / _NS_PER_MS, expected / _NS_PER_MS, "ms", examples
        )
    origin = f" from {first['caller']}" if first["caller"] not in (None, first["service"]) else ""
    description = f"the call{origin} to {call} was {first['problem']}, {extent}"
    return Evidence(f"{first['problem']}-call", description, trace_ids=examples)
