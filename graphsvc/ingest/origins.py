"""Which files gave a node: `source` is the first, and `copies` the later ones. Pruning deletes it with the last."""

from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.store.types import TEXTS

Column: TypeAlias = pa.Array | pa.ChunkedArray


def with_sources(nodes: pa.Table, stored: pa.Table, key: str, keys: Column, sources: Column) -> pa.Table:
    """The nodes with both columns, once each of `sources` has given the node whose `key` is beside it in `keys`."""
    before = stored.select([key, "source", "copies"]).take(pc.index_in(nodes[key], stored[key]))
    first = pc.if_else(before[key].is_valid(), before["source"], sources.take(pc.index_in(nodes[key], keys)))
    copies = before["copies"]
    if len(stored) or len(pc.unique(sources)) > 1:
        given = pa.table({"place": pc.index_in(keys, nodes[key]), "source": sources})
        later = given.filter(pc.not_equal(sources, first.take(given["place"])).fill_null(True))
        if len(later):
            listed = copies.to_pylist()
            for place, source in dict.fromkeys(zip(*later.to_pydict().values(), strict=True)):
                listed[place] = list(dict.fromkeys([*(listed[place] or ()), source]))
            copies = pa.array(listed, TEXTS)
    return nodes.append_column("source", first).append_column("copies", copies)
