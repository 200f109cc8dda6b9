"""Rank services by the time that they add themselves, beyond what is normal."""

import numpy as np

from graphsvc.detect.charges import Charges
from graphsvc.detect.deviations import Deviations, Signal
from graphsvc.detect.normal import Normal
from graphsvc.model.diagnosis import Cause, Evidence
from graphsvc.model.forest import Floats, Mask, SpanForest
from graphsvc.model.subgraph import Subgraph
from graphsvc.model.window import EARLIEST, LATEST, format_duration
from graphsvc.rca.blame import Finding, apportion, example_traces, per_step, to_causes

UNCOMPARED_CONFIDENCE = 0.5  # the most that a service scores for being slow, where that may be normal
_NS_PER_MS = 1e6


def rank(subgraph: Subgraph, normal: Normal) -> list[Cause]:
    deviations = Deviations.of(subgraph.forest, normal.baseline)
    counted = subgraph.forest.overlapping(subgraph.window)
    causes = to_causes(findings(deviations, counted))
    if causes or normal.baseline.knows_any(deviations.charges.steps):
        return causes
    return rank_uncompared(deviations.charges, counted)


def findings(deviations: Deviations, counted: Mask) -> list[Finding]:
    """A step weighs its total delay times the share of its spans that are slow, since a busy step's tail adds up too.

    The weights add up to the number of traces that the slow steps held up.
    """
    charges, slow = deviations.charges, deviations.hits(Signal.LATENCY) & counted
    if not slow.any():
        return []
    seen = per_step(charges, counted)
    share = per_step(charges, slow) / np.maximum(seen, 1)
    weight = per_step(charges, _felt(charges.forest, deviations.delay * slow)) * share
    held_up = np.zeros(len(charges.forest.trace.names))
    np.maximum.at(held_up, charges.forest.trace.codes[slow], share[charges.step[slow]])

    def explain(code: int) -> Evidence:
        step, rows = charges.steps[code], np.flatnonzero(slow & (charges.step == code))
        observed, normal = float(np.median(charges.forest.self_time[rows])), float(deviations.normal["median"][code])
        signal, where = ("self-time", "of its own") if step.callee is None else ("transit", "in transit")
        description = (
            f"{step} took {format_duration(observed)} {where} against a normal {format_duration(normal)}, "
            f"in {len(rows):,} of {seen[code]:,.0f} spans"
        )
        examples = example_traces(charges, rows)
        return Evidence(signal, description, observed / _NS_PER_MS, normal / _NS_PER_MS, "ms", examples)

    return apportion(charges, weight * held_up.sum() / weight.sum(), slow, counted, explain)


def _felt(forest: SpanForest, delay: Floats) -> Floats:
    """Delays that run side by side don't add up: a trace loses no more time than it takes."""
    trace, traces = forest.trace.codes, len(forest.trace.names)
    start, end = np.full(traces, LATEST), np.full(traces, EARLIEST)
    np.minimum.at(start, trace, forest.start)
    np.maximum.at(end, trace, forest.end)
    felt: Floats = delay / np.maximum(np.bincount(trace, delay) / np.maximum(end - start, 1), 1)[trace]
    return felt


def rank_uncompared(charges: Charges, counted: Mask) -> list[Cause]:
    """With nothing to compare with: where the time goes."""
    time = per_step(charges, counted * charges.forest.self_time.astype(np.float64))

    def explain(code: int) -> Evidence:
        rows = np.flatnonzero(counted & (charges.step == code))
        share = time[code] / time.sum()
        description = f"{charges.steps[code]} took {share:.0%} of the time, though there is no normal to compare with"
        observed = float(np.median(charges.forest.self_time[rows])) / _NS_PER_MS
        return Evidence("self-time", description, observed, None, "ms", example_traces(charges, rows))

    return to_causes(apportion(charges, time, np.zeros_like(counted), counted, explain), UNCOMPARED_CONFIDENCE)
