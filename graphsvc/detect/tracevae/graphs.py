"""Traces as the graphs that the model sees: one node per call path, so same-operation siblings merge."""

from __future__ import annotations

from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from graphsvc.detect.charges import Charges
from graphsvc.detect.operations import Operation
from graphsvc.detect.quantiles import quantiles
from graphsvc.detect.tracevae.vocabulary import ENTRY, LEAD, PARTS, RESERVED, TAIL, Vocabulary
from graphsvc.model.forest import NO_PARENT, Floats, Ints, Mask, SpanForest, combine, first_rows

Hashes = NDArray[np.uint64]

# How often a node's call is made: by only some of the parent's spans (0), or 1, 2, ... times by each.
REPEATS = 9
CLOCK_NS = 10_000  # added to every time, so that a few microseconds of jitter count for little on the log scale
MIN_SPREAD = 0.1


@dataclass(frozen=True)
class TraceGraphs:
    """Nodes are grouped by trace, entry node first, and are in the same order in all traces of one shape.

    A span's self time is cut where its last call ends. Each of the two parts is a *stretch*; a leaf has only the first.
    """

    charges: Charges
    operations: list[Operation]
    node_bounds: Ints  # per trace
    stretch_bounds: Ints  # per trace
    shape: Ints  # per trace
    name: Ints  # per node: an index into `operations`, or -1 for an entry node
    trace: Ints  # per node
    parent: Ints  # per node; an entry node is its own parent
    repeats: Ints  # per node
    span: Ints  # per stretch: the forest's row. Stretches are grouped by node.
    node: Ints  # per stretch
    part: Ints  # per stretch: LEAD or TAIL
    log_time: Floats  # per stretch

    @classmethod
    def of(cls, charges: Charges) -> TraceGraphs:
        forest, traces = charges.forest, len(charges.forest.trace.names)
        operations = sorted({(step.service, step.operation) for step in charges.steps})
        index = {operation: code for code, operation in enumerate(operations)}
        name = np.array([index[step.service, step.operation] for step in charges.steps], dtype=np.int64)[charges.step]

        # One more row per trace, after the spans, stands for its entry node.
        entries = len(forest) + np.arange(traces)
        above = np.append(np.where(forest.parent == NO_PARENT, entries[forest.trace.codes], forest.parent), entries)
        trace = np.append(forest.trace.codes, np.arange(traces))
        path = np.append(_path_hashes(_name_hashes(operations)[name], forest.parent), np.zeros(traces, np.uint64))
        node = combine(trace, np.unique(path, return_inverse=True)[1])
        first = first_rows(node)
        parent, calls = node[above[first]], np.bincount(node)
        callers = np.bincount(node[first_rows(combine(above, node))])
        repeats = np.where(callers < calls[parent], 0, np.minimum(calls // calls[parent], REPEATS - 1))

        node_bounds = np.searchsorted(trace[first], np.arange(traces + 1))
        shape = np.add.reduceat(_mix(path[first] + repeats.astype(np.uint64)), node_bounds[:-1])
        span, part, time = _stretches(forest)
        order = np.argsort(node[span], kind="stable")
        span = span[order]
        return cls(
            charges=charges,
            operations=operations,
            node_bounds=node_bounds,
            stretch_bounds=np.searchsorted(node[span], node_bounds),
            shape=np.unique(shape, return_inverse=True)[1],
            name=np.append(name, np.full(traces, -1))[first],
            trace=trace[first],
            parent=parent,
            repeats=repeats,
            span=span,
            node=node[span],
            part=part[order],
            log_time=np.log(time[order] + CLOCK_NS),
        )

    def __len__(self) -> int:
        return len(self.shape)

    def codes(self, vocabulary: Vocabulary) -> Ints:
        """Each node's operation."""
        return np.append(vocabulary.encode(self.operations), ENTRY)[self.name]

    def without(self, stretches: Mask) -> TraceGraphs:
        """The same graphs, with the marked stretches' times unknown."""
        span, node, part = (column[~stretches] for column in (self.span, self.node, self.part))
        bounds, log_time = np.searchsorted(node, self.node_bounds), self.log_time[~stretches]
        return replace(self, stretch_bounds=bounds, span=span, node=node, part=part, log_time=log_time)

    def vocabulary(self) -> Vocabulary:
        code = np.where(self.name < 0, ENTRY, self.name + RESERVED)
        size, operation = len(self.operations) + RESERVED, code[self.node]
        timing = operation * PARTS + self.part
        low, centre, high = quantiles(timing, self.log_time, 0.16, 0.5, 0.84, upper=True, groups=size * PARTS)
        leads = self.part == LEAD
        durations = np.log(self.charges.forest.duration[self.span[leads]] + CLOCK_NS)
        [reach] = quantiles(operation[leads], durations, 0.99, upper=True, groups=size)
        return Vocabulary(
            operations=self.operations,
            calls=np.unique((code[self.parent] * size + code)[self.name >= 0]),
            support=np.bincount(code, minlength=size),
            centre=centre,
            spread=np.maximum((high - low) / 2, MIN_SPREAD),
            reach=reach + np.log(2),
        )


def _stretches(forest: SpanForest) -> tuple[Ints, Ints, Ints]:
    """The span, the part and the nanoseconds of each stretch."""
    parents, last_call = forest.parent[forest.children], forest.start.copy()
    np.maximum.at(last_call, parents, forest.end[forest.children])
    callers, lead = np.flatnonzero(np.bincount(parents)), forest.self_time.copy()
    tail = np.maximum(forest.end - last_call, 0)[callers]
    lead[callers] -= tail
    part = np.repeat([LEAD, TAIL], [len(lead), len(tail)])
    return np.append(np.arange(len(forest)), callers), part, np.append(lead, tail)


def _name_hashes(operations: list[Operation]) -> Hashes:
    digests = b"".join(blake2b(repr(operation).encode(), digest_size=8).digest() for operation in operations)
    return np.frombuffer(digests, dtype="<u8")


def _path_hashes(own: Hashes, parent: Ints) -> Hashes:
    """A polynomial hash of the names up to the root, by pointer doubling. Never zero."""
    path, above, factor = own.copy(), parent.copy(), 0x9E3779B97F4A7C15
    while len(rows := np.flatnonzero(above != NO_PARENT)):
        path[rows] += path[above[rows]] * np.uint64(factor)
        above[rows], factor = above[above[rows]], factor * factor % 2**64
    return _mix(path) | np.uint64(1)


def _mix(hashes: Hashes) -> Hashes:
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's
        hashes = (hashes ^ (hashes >> np.uint64(31))) * np.uint64(factor)
    return hashes ^ (hashes >> np.uint64(31))
