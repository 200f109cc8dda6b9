"""How rare a trace's times and calls are among the training traces.

Healthy tails differ by step: a throttled service often stalls where its neighbour never does. So a time is judged by
the share of its step's training visits that were as slow, and not by a fitted curve.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import numpy as safetensors

from graphsvc.detect.charges import Charges
from graphsvc.detect.deviations import JITTER_NS
from graphsvc.detect.operations import Operation, pool_rare, pool_unknown
from graphsvc.detect.quantiles import quantiles
from graphsvc.model.forest import NO_PARENT, Floats, Ints, SpanForest, combine, first_rows

DRIFT = 0.05  # of the log time: a step moves this much from day to day
PRIOR_VISITS = 30  # a step with fewer leans on its link's visits, and a link on the tail below
TAIL_POWER = 2  # beyond all that was seen, twice as slow is four times as rare
COMMON = 4.0  # nats. A trace of many steps has one this rare by chance, so only what lies beyond adds up.
UNSEEN = 0.02  # the count of a shape that training never saw
LEAST_THRESHOLDS = (8.0, 6.0)  # nats: a shape that 60 spans of its operation never had, and one time in 400
FALSE_ALARMS = 0.0075  # of the training traces; a little under 1%, since later traffic always differs

Keys = NDArray[np.uint64]  # hashes of names, the same in every process


class Rarity(NamedTuple):
    """Per trace, as multiples of the thresholds."""

    structure: Floats
    time: Floats

    @property
    def total(self) -> Floats:
        return np.maximum(self.structure, self.time)


@dataclass(frozen=True)
class Profile:
    """A visit is one step's spans in one trace. A shape is an operation with its status and the set that it calls."""

    steps: Keys  # sorted, like `operations` and `shapes`
    medians: Floats  # per step
    links: Ints  # per step: a code for its service and callee
    visit_steps: NDArray[np.int32]
    visit_slowness: NDArray[np.float32]  # two rows: the mean and the most of a visit's spans
    operations: Keys  # one per training span
    shapes: Keys  # likewise
    thresholds: Floats  # in nats, for structure and time

    @classmethod
    def fit(cls, forest: SpanForest) -> Profile:
        charges = Charges.of(forest, by_known_routes=True, pooling=pool_rare)
        steps, step = np.unique(_keys(charges.steps)[charges.step], return_inverse=True)
        links = np.unique(_keys((s.service, s.callee) for s in charges.steps), return_inverse=True)[1]
        medians = quantiles(step, forest.self_time.astype(np.float64), 0.5)[0]
        rows, slowness = _visits(charges, medians[step])
        operations, shapes = map(np.sort, _shapes(charges))
        links = links[charges.step[first_rows(step)]]
        visits = step[rows].astype(np.int32), slowness.astype(np.float32)
        profile = cls(steps, medians, links, *visits, operations, shapes, np.ones(2))
        reached = np.quantile(profile._rarity(charges, own=1), 1 - FALSE_ALARMS, axis=1)
        return replace(profile, thresholds=np.maximum(reached, LEAST_THRESHOLDS))

    @classmethod
    def from_bytes(cls, data: bytes) -> Profile:
        return cls(**safetensors.load(data))

    def to_bytes(self) -> bytes:
        return safetensors.save({field.name: np.ascontiguousarray(getattr(self, field.name)) for field in fields(self)})

    def score(self, forest: SpanForest) -> Rarity:
        return self._rarity(Charges.of(forest, by_known_routes=True, pooling=pool_unknown(self._knows)), own=0)

    def _knows(self, operation: Operation) -> bool:
        return _digest(operation) in self._known

    @cached_property
    def _known(self) -> set[bytes]:
        return {key.tobytes() for key in np.unique(self.operations)}

    def _rarity(self, charges: Charges, own: int) -> Rarity:
        """`own` is 1 for the training traces, which mustn't count themselves."""
        return Rarity(self._structure(charges, own) / self.thresholds[0], self._time(charges, own) / self.thresholds[1])

    def _structure(self, charges: Charges, own: int) -> Floats:
        operations, shapes = _shapes(charges)
        alike, seen = _count(self.shapes, shapes) - own, _count(self.operations, operations) - own
        seen = np.where(seen > 0, seen, len(self.operations))
        return _most(charges.forest.trace.codes, np.log((seen + 1) / (alike + UNSEEN)))

    def _time(self, charges: Charges, own: int) -> Floats:
        keys = _keys(charges.steps)
        step = np.searchsorted(self.steps, keys).clip(max=len(self.steps) - 1)
        known, step = (self.steps[step] == keys)[charges.step], step[charges.step]
        rows, slowness = _visits(charges, self.medians[step])
        slowness -= DRIFT
        share = np.exp(-TAIL_POWER * slowness.clip(0))
        for groups, ladders in zip((self.links[step[rows]], step[rows]), self._ladders, strict=True):
            for side, ladder in enumerate(ladders):
                bottom, rung, top = (
                    np.searchsorted(ladder, groups * _SPACING + at)
                    for at in (-_SPACING / 2, slowness[side], _SPACING / 2)
                )
                share[side] = (top - rung - own + PRIOR_VISITS * share[side]) / (top - bottom - own + PRIOR_VISITS)
        surprise = -np.log(share).mean(axis=0) * known[rows]  # an unknown step is a matter of structure
        trace = charges.forest.trace.codes[rows]
        return _most(trace, surprise.clip(max=COMMON)) + np.bincount(trace, (surprise - COMMON).clip(0))

    @cached_property
    def _ladders(self) -> list[Floats]:
        """For links and for steps: the training visits in order, with the groups laid end to end on one axis."""
        groups = self.links[self.visit_steps], self.visit_steps.astype(np.int64)
        return [np.sort(group * _SPACING + self.visit_slowness.astype(np.float64)) for group in groups]


_SPACING = 100  # over twice the largest log ratio of two times


def _visits(charges: Charges, median: Floats) -> tuple[Ints, Floats]:
    """Each visit's first span, and its slowness: the mean and the most of log(self time / median)."""
    visit = combine(charges.forest.trace.codes, charges.step)
    slowness = np.log((charges.forest.self_time + float(JITTER_NS)) / (median + JITTER_NS))
    return first_rows(visit), np.stack([np.bincount(visit, slowness) / np.bincount(visit), _most(visit, slowness)])


def _shapes(charges: Charges) -> tuple[Keys, Keys]:
    """Per span, the keys of its operation and of its shape."""
    forest, child = charges.forest, charges.forest.children
    operations = _keys(step[:2] for step in charges.steps)[charges.step]
    shapes = operations + forest.failed.astype(np.uint64) + np.uint64(2) * (forest.parent == NO_PARENT)
    called = _keys(("calls", *step[:2]) for step in charges.steps)
    distinct = child[
        first_rows(combine(forest.parent[child], np.unique(called, return_inverse=True)[1][charges.step[child]]))
    ]
    np.add.at(shapes, forest.parent[distinct], called[charges.step[distinct]])
    return operations, shapes


def _keys(names: Iterable[tuple[Any, ...]]) -> Keys:
    return np.frombuffer(b"".join(map(_digest, names)), "<u8")


def _digest(name: tuple[Any, ...]) -> bytes:
    return hashlib.blake2b(ascii(tuple(name)).encode(), digest_size=8).digest()


def _count(ordered: Keys, keys: Keys) -> Ints:
    return np.searchsorted(ordered, keys, "right") - np.searchsorted(ordered, keys)


def _most(group: Ints, values: Floats) -> Floats:
    most = np.full(group.max(initial=-1) + 1, -np.inf)
    np.maximum.at(most, group, values)
    return most
