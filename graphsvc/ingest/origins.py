"""Which files gave a node: `source` is the first, and `copies` the later ones. Pruning deletes it with the last."""

from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.store.types import TEXTS

Column: TypeAlias = pa.Array | pa.ChunkedArray


def with_sources(nodes: pa.Table, stored: pa.Table, key: str, keys: Column, sources: Column) -> pa.Table:
    """The nodes with both columns, once each of `sources` has given the node whose `key` is beside it in `keys`."""
    if not len(stored) and len(names := pc.unique(sources)) == 1:  # the usual case needs no look-up
        return nodes.append_column("source", pa.repeat(names[0], len(nodes))).append_column(
            "copies", pa.nulls(len(nodes), TEXTS)
        )
    before = stored.select([key, "source", "copies"]).take(pc.index_in(nodes[key], stored[key]))
    first = pc.if_else(before[key].is_valid(), before["source"], sources.take(pc.index_in(nodes[key], keys)))
    given, copies = pa.table({"place": pc.index_in(keys, nodes[key]), "source": sources}), before["copies"]
    if len(later := given.filter(pc.not_equal(sources, first.take(given["place"])).fill_null(True))):
        listed = copies.to_pylist()
        for place, source in dict.fromkeys(zip(*later.to_pydict().values(), strict=True)):
            listed[place] = list(dict.fromkeys([*(listed[place] or ()), source]))
        copies = pa.array(listed, TEXTS)
    return nodes.append_column("source", first).append_column("copies", copies)
