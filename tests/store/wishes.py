"""Changes for the tests: given ones, and random series for four spans with a dictionary that applies them."""

import pyarrow as pa
from hypothesis import strategies as st

from graphsvc.store.change import Action, Change
from graphsvc.store.schema import SPAN, WAS_INFORMED_BY

NAMES = "abcd"
_ids = st.sets(st.sampled_from(NAMES))
_links = st.lists(st.tuples(*[st.sampled_from(NAMES)] * 2), max_size=3)
wishes = st.lists(st.tuples(_ids, _ids, _ids, _links), max_size=7)


def write(store, *steps):
    change = Change()
    for method, *arguments in steps:
        getattr(change, method)(*arguments)
    store.write(lambda reader: change)


def apply(change, nodes, edges):
    for step, table in change.steps():
        for row in table.to_pylist():
            if step.action == Action.DELETE:
                nodes.pop(row["id"], None)
                edges[:] = [edge for edge in edges if row["id"] not in edge]
            elif step.action == Action.UNLINK:
                edges[:] = [edge for edge in edges if edge[0] != row["id"]]
            elif step.action == Action.LINK:
                assert row["source"] in nodes and row["target"] in nodes
                edges.append((row["source"], row["target"]))
            else:
                assert (row["id"] in nodes) == (step.action == Action.UPDATE)
                nodes[row["id"]] = row["start_ns"]


def granted(wishes, nodes, edges):
    """Each wish as a valid change, which `nodes` and `edges` then reflect."""
    for number, (deleted, unlinked, written, links) in enumerate(wishes):
        change, left = Change(), nodes.keys() - deleted
        change.delete(SPAN, sorted(deleted))
        change.unlink(WAS_INFORMED_BY, SPAN, sorted(unlinked))
        for write, names in ((change.create, written - left), (change.update, written & left)):
            write(SPAN, pa.table({"id": sorted(names), "start_ns": [number] * len(names)}))
        links = [{"source": a, "target": b} for a, b in links if {a, b} <= left | written]
        change.link(WAS_INFORMED_BY, SPAN, SPAN, pa.Table.from_pylist(links))
        apply(change, nodes, edges)
        yield change
