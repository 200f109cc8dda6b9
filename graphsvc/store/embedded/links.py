"""Which relationships are copied into the engine, and which wait to be created by key.

A COPY of relationships, however few, indexes every node at their ends: 64 bytes each until the next checkpoint.
Creating them by key takes five times as long for each, but no more in a large store than in a small one.
"""

import re
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.store.change import Change, Step
from graphsvc.store.embedded.fold import without_removed

NODES_PER_COPIED_ROW = 32  # at which the two ways take about as long
LONG_LIST = 2048
_ANY_TYPE = re.compile(r"--|-\s*\[(?!\w*:)")


def is_worth_copying(rows: pa.Table, nodes: int) -> bool:
    return len(rows) * NODES_PER_COPIED_ROW >= nodes


class Links:
    """The relationships since the last checkpoint.

    The engine sorts a node's unsaved relationships again for each one that a later statement creates. So they wait, and
    the many of one service go in with one statement.
    """

    def __init__(self) -> None:
        self._waiting = Change()
        self._longest_list: Counter[Step] = Counter()  # an upper bound

    def hold(self, step: Step, rows: pa.Table) -> None:
        self._waiting.add(step, rows)

    def forget_removed(self, change: Change) -> None:
        self._waiting = without_removed(self._waiting, change)

    def take(self, query: str | None = None) -> list[tuple[Step, pa.Table]]:
        """Those that the query could match, or all."""
        wanted, self._waiting = self._waiting.split(
            lambda step: query is None or step.name in query or bool(_ANY_TYPE.search(query))
        )
        return list(wanted.steps())

    def count_copied(self, step: Step, rows: pa.Table) -> None:
        self._longest_list[step] += len(rows)

    def count_created(self, step: Step, rows: pa.Table) -> bool:
        """Whether creating these by key is cheap."""
        is_first = not self._longest_list[step]
        counts = (pc.value_counts(rows[end]).field("counts") for end in ("source", "target"))
        self._longest_list[step] += max(pc.max(count).as_py() for count in counts)
        return is_first or self._longest_list[step] <= LONG_LIST
