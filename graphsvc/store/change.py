"""One atomic write, as tables. Both engines apply it, and the embedded store's journal keeps it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.store.types import TEXT, TEXTS, EdgeType, NodeType, conform

Ids: TypeAlias = pa.Array | pa.ChunkedArray | Sequence[str]


class Action(IntEnum):
    """In the order in which they are applied."""

    DELETE = 1
    UNLINK = 2
    CREATE = 3
    UPDATE = 4
    LINK = 5


class Step(NamedTuple):
    action: Action
    name: str  # a label or a relationship type
    source: str = ""
    target: str = ""


class Change:
    def __init__(self) -> None:
        self._tables: defaultdict[Step, list[pa.Table]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._tables)

    def steps(self) -> Iterator[tuple[Step, pa.Table]]:
        return ((step, pa.concat_tables(self._tables[step])) for step in sorted(self._tables))

    def add(self, step: Step, rows: pa.Table) -> None:
        if len(rows):
            self._tables[step].append(rows)

    def delete(self, node_type: NodeType, ids: Ids) -> None:
        """Delete nodes with their relationships. Unknown ids are ignored."""
        self.add(Step(Action.DELETE, node_type.label), pa.table({"id": ids}, pa.schema({"id": TEXT})))

    def unlink(self, edge_type: EdgeType, source: NodeType, ids: Ids) -> None:
        """Delete the relationships of one type that leave these nodes."""
        self.add(Step(Action.UNLINK, edge_type.name, source.label), pa.table({"id": ids}, pa.schema({"id": TEXT})))

    def create(self, node_type: NodeType, rows: pa.Table) -> None:
        """Add nodes whose ids are distinct and not in the store."""
        self.add(Step(Action.CREATE, node_type.label), _node_rows(node_type, rows))

    def update(self, node_type: NodeType, rows: pa.Table) -> None:
        """Replace all the properties of stored nodes."""
        self.add(Step(Action.UPDATE, node_type.label), _node_rows(node_type, rows))

    def put(self, node_type: NodeType, rows: pa.Table, stored: pa.Table) -> None:
        """Create the rows that `stored` lacks, and update those that differ from it."""
        rows = _node_rows(node_type, rows)
        known = pc.is_in(rows["id"], stored["id"])
        self.create(node_type, rows.filter(pc.invert(known)) if len(stored) else rows)
        if len(stored):
            rows = rows.filter(known)
            self.update(node_type, rows.filter(differs(rows, stored.take(pc.index_in(rows["id"], stored["id"])))))

    def link(self, edge_type: EdgeType, source: NodeType, target: NodeType, rows: pa.Table) -> None:
        """Add a relationship per row, between the nodes with the ids in `source` and `target`, which must exist."""
        self.add(Step(Action.LINK, edge_type.name, source.label, target.label), conform(rows, edge_type.schema))

    def rows(self, step: Step) -> pa.Table | None:
        return pa.concat_tables(self._tables[step]) if step in self._tables else None

    def split(self, is_chosen: Callable[[Step], bool]) -> tuple[Change, Change]:
        """The chosen steps, and the others."""
        chosen, others = Change(), Change()
        for step, tables in self._tables.items():
            (chosen if is_chosen(step) else others)._tables[step] += tables
        return chosen, others

    def created(self) -> dict[str, int]:
        """The number of new nodes, by label."""
        return {step.name: len(rows) for step, rows in self.steps() if step.action == Action.CREATE}


def differs(left: pa.Table, right: pa.Table) -> pa.Array:
    """Row by row, whether two tables with the same columns differ."""
    result = np.zeros(len(left), dtype=bool)
    for name in left.column_names:
        one, other = (pc.binary_join(t[name], "\0") if t[name].type == TEXTS else t[name] for t in (left, right))
        result |= pc.coalesce(pc.not_equal(one, other), pc.xor(one.is_null(), other.is_null())).to_numpy()
    return pa.array(result)


def _node_rows(node_type: NodeType, rows: pa.Table) -> pa.Table:
    if "kinds" not in rows.column_names:
        rows = rows.append_column("kinds", pa.array([node_type.kinds], TEXTS).take(np.zeros(len(rows), np.int8)))
    return conform(rows, node_type.schema)
