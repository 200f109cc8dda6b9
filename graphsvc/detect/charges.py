"""Whom each span's self time and error are charged to. Detectors and rankers judge these, never whole durations."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from graphsvc.detect.operations import OTHER, Operation, Pooling, mask_identifiers
from graphsvc.model.forest import Ints, Mask, SpanForest, combine, first_rows

_NO_CALLEE = -1


class Step(NamedTuple):
    """Spans whose self times are comparable: a service's operation, or the transit of its calls to `callee`."""

    service: str
    operation: str
    callee: str | None = None

    def __str__(self) -> str:
        if self.callee is None:
            return f"{self.operation or 'an unnamed operation'} in {self.service}"
        return f"calls from {self.service} to {self.callee}"


@dataclass(frozen=True)
class Charges:
    forest: SpanForest
    steps: list[Step]
    step: Ints  # per span of the forest

    @classmethod
    def of(
        cls,
        forest: SpanForest,
        known: Iterable[Step] = (),
        *,
        by_known_routes: bool = False,
        pooling: Pooling | None = None,
    ) -> Charges:
        """A service that is down leaves no span, so a failed call with no answer goes to its usual callee.

        That is the only callee that answers the operation, among the `known` steps or, unless `by_known_routes`, in
        this forest.
        """
        service, operation, callee = forest.service, forest.operation, _callees(forest)
        unanswered = forest.failed & (np.bincount(forest.parent[forest.children], minlength=len(forest)) == 0)
        exact = combine(service.codes, operation.codes, callee + 1, unanswered.astype(np.int64))
        rows = first_rows(exact)
        names, callee_names = list(map(mask_identifiers, operation.names)), [*service.names, None]
        columns = (service.codes[rows].tolist(), operation.codes[rows].tolist())
        operations = [(service.names[s], names[o]) for s, o in zip(*columns, strict=True)]
        if pooling:
            operations = _pooled(operations, np.bincount(exact), pooling)
        steps = [Step(*each, callee_names[c]) for each, c in zip(operations, callee[rows].tolist(), strict=True)]
        if unanswered.any():
            routes = _routes(known if by_known_routes else chain(known, steps))
            for index in np.flatnonzero(unanswered[rows]):
                steps[index] = routes.get(steps[index], steps[index])
        codes = {step: code for code, step in enumerate(dict.fromkeys(steps))}
        return cls(forest, list(codes), np.array([codes[step] for step in steps], dtype=np.int64)[exact])

    @cached_property
    def starts_error(self) -> Mask:
        """Failed spans with no failure below them. The others only pass an error on."""
        return self.forest.failed & ~self.forest.ancestors_of(self.forest.failed)


def _pooled(operations: list[Operation], counts: Ints, pooling: Pooling) -> list[Operation]:
    spans = Counter[Operation]()
    for operation, count in zip(operations, counts.tolist(), strict=True):
        spans[operation] += count
    pooled = pooling(spans)
    return [(each[0], OTHER) if each in pooled else each for each in operations]


def _routes(steps: Iterable[Step]) -> dict[Step, Step]:
    """From an operation to its transit step, where one service alone answers it."""
    transits = defaultdict(set)
    for step in steps:
        if step.callee is not None:
            transits[Step(step.service, step.operation)].add(step)
    return {call: answers.pop() for call, answers in transits.items() if len(answers) == 1}


def _callees(forest: SpanForest) -> Ints:
    """For a client span, the code of the service that answers it."""
    service, child = forest.service.codes, forest.children
    parent = forest.parent[child]
    remote = service[child] != service[parent]
    # With no kinds, a client span is one that does nothing but wrap a single call. The span by which a request entered
    # the service doesn't count: where only servers are traced, its self time is the service's own work.
    is_inner = np.zeros(len(forest), dtype=bool)
    is_inner[child[~remote]] = True
    wraps_one = np.bincount(parent, minlength=len(forest)) == 1
    is_client = forest.kind.is_in("client") | (forest.kind.is_in("") & is_inner & wraps_one)
    answers = remote & is_client[parent] & ~forest.kind.is_in("consumer")[child]
    callee = np.full(len(forest), _NO_CALLEE)
    np.maximum.at(callee, parent[answers], service[child[answers]])
    return callee
