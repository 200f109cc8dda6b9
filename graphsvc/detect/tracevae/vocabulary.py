"""The operations and calls that a model knows, and each operation's usual latency."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphsvc.detect.operations import Operation
from graphsvc.model.forest import Floats, Ints

ENTRY = 0  # the node above a trace's roots, so that a root or an orphan is a call like any other
UNKNOWN = 1
RESERVED = 2

LEAD, TAIL = 0, 1  # a span's self time until its last call ends, and after that
PARTS = 2


@dataclass(frozen=True)
class Vocabulary:
    operations: list[Operation]  # their codes start at RESERVED
    calls: Ints  # caller * len(self) + callee, ascending
    support: Ints  # per code, the nodes that training saw
    centre: Floats  # per timing (code * PARTS + part), of the log time; zero for a timing that training never saw
    spread: Floats
    reach: Floats  # per code, the log of twice the 99th percentile of the whole duration

    def __len__(self) -> int:
        return RESERVED + len(self.operations)

    def encode(self, operations: list[Operation]) -> Ints:
        return np.array([self._codes.get(operation, UNKNOWN) for operation in operations], dtype=np.int64)

    def knows(self, operation: Operation) -> bool:
        return operation in self._codes

    def callees(self, callers: Ints) -> tuple[Ints, Ints]:
        """Every known call of each caller, as an index into `callers` and one into `calls`."""
        bounds = np.searchsorted(self.calls, np.arange(len(self) + 1) * len(self))
        return ranges(bounds, callers)

    @cached_property
    def _codes(self) -> dict[Operation, int]:
        return {operation: code for code, operation in enumerate(self.operations, RESERVED)}


def ranges(bounds: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """The rows bounds[i]:bounds[i + 1] of each chosen i: whose each row is, and the row."""
    sizes = bounds[chosen + 1] - bounds[chosen]
    owner = np.repeat(np.arange(len(chosen)), sizes)
    return owner, np.arange(len(owner)) + (bounds[chosen] - np.cumsum(sizes) + sizes)[owner]
