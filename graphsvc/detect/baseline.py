"""A robust summary of normal behaviour, from a sample of traces that may hold incidents too.

A natural tail is spread over time, while an incident is bunched in it. So each step's spans are cut, in time order,
into equal blocks, and a statistic is a middling one of the blocks' own: it keeps the tail and drops the incidents.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from safetensors import numpy as safetensors

from graphsvc.detect.charges import Charges, Step
from graphsvc.detect.operations import OTHER, Operation, pool_rare
from graphsvc.detect.quantiles import quantiles
from graphsvc.model.forest import Floats, SpanForest, combine, first_rows
from graphsvc.model.window import MINUTE

BLOCKS = 9
CALM_QUANTILE = 3 / 8  # the fourth lowest block, so that an incident may fill half of the sample
CEILING_QUANTILE = 0.95
WELL_KNOWN = 3 * BLOCKS  # spans that a step needs to stand in for another
LINK_SPREAD = 10  # healthy links lie within an order of magnitude of each other
HABIT, HABIT_GAP, HABIT_SHARE = 4, 3, 0.1  # stretches, the minutes between them, and their share of all minutes

NORMAL = np.dtype([("count", "i8"), ("median", "f8"), ("ceiling", "f8"), ("error_rate", "f8")])
_STATISTICS = NORMAL.names or ()
Normals = NDArray[np.void]  # rows of NORMAL; times are self times in nanoseconds


@dataclass(frozen=True)
class Baseline:
    rows: dict[Step, int]
    normal: Normals
    trace_spacing_ns: int  # the usual time from one trace to the next
    fallback: Callable[[], Baseline] | None = None  # asked only for steps that this one lacks

    @classmethod
    def fit(cls, spans: pa.Table, *, learn_habits: bool = True) -> Baseline:
        """Only spans that are meant to be normal can teach habits. In others, what recurs may be a fault."""
        forest = SpanForest.from_table(spans)
        charges = Charges.of(forest, pooling=pool_rare)
        spacings = np.diff(forest.start[first_rows(forest.trace.codes)])
        rows = {step: row for row, step in enumerate(charges.steps)}
        normal = _summarize(charges)
        if learn_habits and len(forest):
            normal["ceiling"] = _habitual_ceilings(charges, normal["ceiling"])
        return cls(rows, normal, int(np.median(spacings)) if len(spacings) else 0)

    @classmethod
    def from_bytes(cls, data: bytes) -> Baseline:
        arrays = safetensors.load(data)
        rows = {Step(*step): row for row, step in enumerate(json.loads(arrays.pop("steps").tobytes()))}
        spacing, normal = int(arrays.pop("trace_spacing_ns")[0]), np.zeros(len(rows), NORMAL)
        for name in _STATISTICS:
            normal[name] = arrays[name]
        return cls(rows, normal, spacing)

    def to_bytes(self) -> bytes:
        arrays = {name: self.normal[name].copy() for name in _STATISTICS}
        steps = np.frombuffer(json.dumps(list(self.rows)).encode(), np.uint8)
        return safetensors.save(arrays | {"steps": steps, "trace_spacing_ns": np.array([self.trace_spacing_ns])})

    def normal_for(self, charges: Charges) -> Normals:
        """A row per step. One that the sample lacks is held to its service's slowest step, or else to itself."""
        if self._needs_fallback(charges.steps):
            return self._completed.normal_for(charges)
        rows = np.array([self._row(step) for step in charges.steps], dtype=np.int64)
        known = rows >= 0
        if known.all():
            return self.normal[rows]
        normal = _summarize(charges)
        normal[known] = self.normal[rows[known]]
        # Unlike operations, links resemble each other, which exposes one that was slow for as long as it was seen.
        transits = np.flatnonzero([step.callee is not None for step in charges.steps])
        if len(transits):
            typical = normal[transits[np.argsort(normal["median"][transits], kind="stable")[(len(transits) - 1) // 2]]]
            outliers = transits[~known[transits] & (normal["median"][transits] > LINK_SPREAD * typical["median"])]
            for name in ("median", "ceiling"):
                normal[name][outliers] = typical[name]
        return normal

    def knows_any(self, steps: list[Step]) -> bool:
        baseline = self._completed if self._needs_fallback(steps) else self
        return any(baseline._row(step) >= 0 for step in steps)

    def knows(self, operation: Operation) -> bool:
        if operation in self._operations or (operation[0], OTHER) in self._operations:
            return operation in self._operations
        return self.fallback is not None and self._completed.knows(operation)

    @cached_property
    def _operations(self) -> set[Operation]:
        return {(step.service, step.operation) for step in self.rows}

    def _needs_fallback(self, steps: list[Step]) -> bool:
        return self.fallback is not None and any(step not in self.rows for step in steps)

    @cached_property
    def _completed(self) -> Baseline:
        other = self.fallback() if self.fallback else self
        lacking = {step: row for step, row in other.rows.items() if step not in self.rows}
        rows = {step: row for row, step in enumerate([*self.rows, *lacking])}
        return Baseline(
            rows, np.concatenate([self.normal, other.normal[list(lacking.values())]]), self.trace_spacing_ns
        )

    def _row(self, step: Step) -> int:
        row = self.rows.get(step)
        return self._stand_ins.get((step.service, step.callee), -1) if row is None else row

    @cached_property
    def _stand_ins(self) -> dict[tuple[str, str | None], int]:
        steps, rows = list(self.rows), np.flatnonzero(self.normal["count"] >= WELL_KNOWN)
        slowest_last = rows[np.argsort(self.normal["ceiling"][rows], kind="stable")].tolist()
        return {(steps[row].service, steps[row].callee): row for row in slowest_last}


def _summarize(charges: Charges) -> Normals:
    step, time = charges.step, charges.forest.self_time.astype(np.float64)
    count = np.bincount(step)
    position = np.empty_like(step)
    position[np.argsort(step, kind="stable")] = np.arange(len(step)) - np.repeat(np.cumsum(count) - count, count)
    block = combine(step, position * BLOCKS // count[step])
    median, ceiling = quantiles(block, time, 0.5, CEILING_QUANTILE, upper=True)
    error_rate = np.bincount(block, charges.starts_error) / np.bincount(block)
    normal, step_of_block = np.zeros(len(count), NORMAL), step[first_rows(block)]
    normal["count"] = count
    for name, values in (("median", median), ("ceiling", ceiling), ("error_rate", error_rate)):
        normal[name] = quantiles(step_of_block, values, CALM_QUANTILE)[0]
    return normal


def _habitual_ceilings(charges: Charges, calm: Floats) -> Floats:
    """Per step, the ceiling of its slow minutes if they are common and come in separate stretches, or else `calm`."""
    minute = charges.forest.start // MINUTE
    cell = combine(charges.step, minute - minute.min())
    ceiling = quantiles(cell, charges.forest.self_time.astype(np.float64), CEILING_QUANTILE)[0]
    step, minute, busy = charges.step[first_rows(cell)], minute[first_rows(cell)], np.bincount(cell) >= WELL_KNOWN
    slow, ceilings = busy & (ceiling > 2 * calm[step]), calm.copy()
    for code in np.flatnonzero(np.bincount(step, slow) >= np.maximum(HABIT, HABIT_SHARE * np.bincount(step, busy))):
        own = slow & (step == code)
        if 1 + np.count_nonzero(np.diff(minute[own]) > HABIT_GAP) >= HABIT:
            ceilings[code] = np.median(ceiling[own])
    return ceilings
