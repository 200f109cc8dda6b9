"""What the plans of a prune share."""

from collections import Counter

import pyarrow as pa

from graphsvc.store import Change


class Removal(Change):
    """A change that also counts the deleted things that are no nodes."""

    def __init__(self) -> None:
        super().__init__()
        self.others: Counter[str] = Counter()


def without_source(nodes: pa.Table, source: str) -> pa.Table:
    """Nodes that have a `source` and `copies`, as if one of those had never been loaded."""
    rows = nodes.to_pylist()
    for row in rows:
        first, *later = [name for name in (row["source"], *(row["copies"] or ())) if name != source] or [None]
        row |= {"source": first, "copies": later or None}
    return pa.Table.from_pylist(rows, nodes.schema)
