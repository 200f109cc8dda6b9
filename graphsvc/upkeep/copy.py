"""Copying a whole store, label by label and page by page, as the schema describes it."""

import shutil
from collections.abc import Iterator, Set

import pyarrow as pa

from graphsvc.capture.runs import list_runs
from graphsvc.model.errors import StoreError, UsageError
from graphsvc.model.places import recordings_folder
from graphsvc.model.progress import Progress
from graphsvc.store import Change, Store
from graphsvc.store.base import KEYS_PER_READ
from graphsvc.store.schema import EDGE_TYPES, NODE_TYPES, STORE
from graphsvc.store.types import BYTES, INTEGER, EdgeType, NodeType

BLOBS_PER_PAGE = 200


def copy(source: Store, target: Store, progress: Progress) -> dict[str, int]:
    """Return the number of nodes, by label. Until the copy is whole, nothing can open the target."""
    if source.location == target.location:
        raise UsageError(f"{source.location} can't be copied into itself")
    with source.session(), target.session():
        if _node_counts(target):
            raise UsageError(f"{target.location} already holds data; copy into an empty store")
        revision, nodes, edges = source.revision(), _node_counts(source), source.edge_counts()
        target.mark_unfinished(True)
        done, total = 0, sum(nodes.values()) + sum(edges.values())
        for change in _changes(source, nodes, edges, min(source.batch_rows, target.batch_rows, KEYS_PER_READ)):
            progress("Copying", done / total)
            if source.revision() != revision:
                raise StoreError(
                    f"{source.location} changed during the copy; stop its writers, empty the target, and copy again"
                )
            target.write(lambda _, change=change: change)  # type: ignore[misc]
            done += sum(len(rows) for _, rows in change.steps())
        if (_node_counts(target), target.edge_counts()) != (nodes, edges):
            raise StoreError(f"the copy is unfinished: {target.location} and {source.location} differ in their counts")
        _copy_recordings(source, target)
        target.mark_unfinished(False)
    return {label: count for label, count in nodes.items() if NODE_TYPES[label].kinds}


def _copy_recordings(source: Store, target: Store) -> None:
    """A notebook reads in these folders how its last kernel died. A copy of a running one would seem to die later."""
    folder = recordings_folder(target.location)
    try:
        for run in list_runs(recordings_folder(source.location)):
            if run.state != "running":
                shutil.copytree(run.path, folder / run.path.name, dirs_exist_ok=True)
    except OSError as error:
        raise StoreError(f"the copy is unfinished: can't copy the recordings to {folder}: {error}") from None


def _node_counts(store: Store) -> dict[str, int]:
    return {label: count for label, count in store.node_counts().items() if label != STORE.label}


def _changes(store: Store, nodes: dict[str, int], edges: dict[str, int], page_rows: int) -> Iterator[Change]:
    """All nodes, and then all relationships."""
    ids = {NODE_TYPES[label]: _ids(store, NODE_TYPES[label]) for label in nodes}
    for node_type, keys in ids.items():
        size = BLOBS_PER_PAGE if BYTES in node_type.properties.values() else page_rows
        for start in range(0, len(keys), size):
            change = Change()
            change.create(node_type, store.nodes(node_type, keys.slice(start, size)).sort_by(_order(node_type)))
            yield change
    for edge_type in (EDGE_TYPES[name] for name in edges):
        for source, target in _joined(store, edge_type, ids.keys()):
            for start in range(0, len(ids[source]), page_rows):
                rows = _leaving(store, edge_type, source, target, ids[source].slice(start, page_rows))
                change = Change()
                change.link(edge_type, source, target, rows)
                yield change


def _order(node_type: NodeType) -> str:
    """Time, where there is one: the embedded engine finds a window by where its rows lie."""
    return next(name for name in ("start_ns", "time_ns", "id") if name in node_type.schema.names)


def _ids(store: Store, node_type: NodeType) -> pa.ChunkedArray:
    schema = node_type.columns(*{"id", _order(node_type)})
    columns = ", ".join(f"n.`{name}` AS `{name}`" for name in schema.names)
    query = f"MATCH (n:`{node_type.label}`) WHERE n.id > $after RETURN {columns} ORDER BY id LIMIT {store.batch_rows}"
    pages = [store.read(query, schema, after="")]
    while len(pages[-1]) == store.batch_rows:
        pages.append(store.read(query, schema, after=pages[-1]["id"][-1].as_py()))
    return pa.concat_tables(pages).sort_by(_order(node_type))["id"]


def _joined(store: Store, edge_type: EdgeType, present: Set[NodeType]) -> list[tuple[NodeType, NodeType]]:
    """The pairs of labels that it joins. Neo4j keeps a count for each end, but must search for a pair."""
    pairs = [pair for pair in dict.fromkeys(edge_type.ends) if present >= set(pair)]
    sources = store.counts({a.label: f"(:`{a.label}`)-[:`{edge_type.name}`]->()" for a, _ in pairs})
    targets = store.counts({b.label: f"()-[:`{edge_type.name}`]->(:`{b.label}`)" for _, b in pairs})
    return [(a, b) for a, b in pairs if a.label in sources and b.label in targets and _has_any(store, edge_type, a, b)]


def _has_any(store: Store, edge_type: EdgeType, source: NodeType, target: NodeType) -> bool:
    query = f"MATCH (:`{source.label}`)-[:`{edge_type.name}`]->(:`{target.label}`) RETURN 1 AS found LIMIT 1"
    return len(store.read(query, pa.schema({"found": INTEGER}))) > 0


def _leaving(store: Store, edge_type: EdgeType, source: NodeType, target: NodeType, ids: pa.ChunkedArray) -> pa.Table:
    columns = ", ".join(f"r.`{name}` AS `{name}`" for name in edge_type.schema.names[2:])
    query = (
        f"UNWIND $keys AS wanted MATCH (a:`{source.label}` {{id: wanted}})"
        f"-[r:`{edge_type.name}`]->(b:`{target.label}`) RETURN a.id AS source, b.id AS target, {columns}"
    )
    return store.read(query, edge_type.schema, keys=ids.to_pylist())
