"""Our own nodes and relationships as PROV statements. Ids are held in memory; properties are read a page at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.export import columns
from graphsvc.model.alike import Alike
from graphsvc.model.prov import RDF_TYPE, REFERENCE, RELATIONS, Value
from graphsvc.model.spans import SPAN_IRI, TRACE_IRI
from graphsvc.model.window import ALL_TIME, Window
from graphsvc.store import Reader
from graphsvc.store.schema import DIAGNOSIS, EDGE_TYPES, MODEL, SPAN, TRACE
from graphsvc.store.types import BYTES, TEXT, EdgeType, NodeType
from graphsvc.store.vocabulary import GS, OWN_TYPES

PAGE_NODES = 20_000
PAGE_NODES_WITH_BYTES = 100

_MODEL_IRI = "urn:graphsvc:model:"
_ENDS = ["source", "target"]

Seeds = Mapping[NodeType, Sequence[str]]
Part = tuple[NodeType | EdgeType, pa.Table]


def within(reader: Reader, window: Window) -> Seeds:
    """The nodes whose times overlap the window. A span comes with its trace."""
    found = {}
    for node_type in OWN_TYPES.values():
        if node_type is not SPAN and (condition := _during(node_type, window)) is not None:
            query = f"MATCH (n:`{node_type.label}`) {condition} RETURN n.id AS id"
            bounds = {"start": window.start, "end": window.end} if "$" in condition else {}
            found[node_type] = sorted(reader.read(query, node_type.columns("id"), **bounds)["id"].to_pylist())
    return found


def _during(node_type: NodeType, window: Window) -> str | None:
    properties = node_type.properties.keys()
    if window == ALL_TIME:
        return ""
    if properties >= {"start_ns", "end_ns"}:
        return f"WHERE n.start_ns < {window.end_ns:d} AND coalesce(n.end_ns, n.start_ns) >= {window.start_ns:d}"
    if properties >= {"start_time", "end_time"}:
        return "WHERE n.start_time < $end AND coalesce(n.end_time, n.start_time) >= $start"
    return "WHERE n.time >= $start AND n.time < $end" if "time" in properties else None


def statements(parts: Iterable[Part]) -> Iterator[Alike]:
    for owner, rows in parts:
        yield from _elements(owner, rows) if isinstance(owner, NodeType) else _relations(owner, rows)


def tables(reader: Reader, seeds: Seeds) -> Iterator[Part]:
    """The seeds, the spans of their traces, and everything that their relationships lead to."""
    seen = defaultdict(set, {node_type: set(ids) for node_type, ids in seeds.items()})
    pending = {node_type: list(ids) for node_type, ids in seeds.items() if ids}
    leaving_types = cache(partial(_leaving_types, reader))
    while pending:
        for node_type, rows in _pages(reader, *pending.popitem()):
            yield node_type, rows
            for edge_type in leaving_types(node_type) if len(rows) else ():
                edges = _edges(reader, node_type, edge_type, rows["id"])
                if node_type is DIAGNOSIS:
                    edges = _without_other_models(edges, seeds)
                yield edge_type, edges
                targets = edges["target"].filter(pc.invert(pc.is_in(edges["target"], rows["id"]))).unique().to_pylist()
                for target_type in (target for source, target in edge_type.ends if source is node_type and targets):
                    kept_as, ids = _whole(target_type, targets)
                    if new := sorted(set(ids) - seen[kept_as]):
                        seen[kept_as].update(new)
                        pending.setdefault(kept_as, []).extend(new)


def _without_other_models(edges: pa.Table, seeds: Seeds) -> pa.Table:
    """A model would bring its weights and the traces that it learned from, which dwarf a diagnosis."""
    is_wanted = pc.is_in(edges["target"], pa.array(seeds.get(MODEL, ()), TEXT))
    return edges.filter(pc.or_(is_wanted, pc.invert(pc.starts_with(edges["target"], _MODEL_IRI))))


def _whole(node_type: NodeType, ids: list[str]) -> tuple[NodeType, list[str]]:
    if node_type is not SPAN:
        return node_type, ids
    return TRACE, [TRACE_IRI + id.removeprefix(SPAN_IRI).partition(":")[0] for id in ids if id.startswith(SPAN_IRI)]


def _pages(reader: Reader, node_type: NodeType, ids: list[str]) -> Iterator[tuple[NodeType, pa.Table]]:
    if node_type is TRACE:
        yield from _trace_pages(reader, ids)
        return
    size = PAGE_NODES_WITH_BYTES if BYTES in node_type.properties.values() else PAGE_NODES
    for start in range(0, len(ids), size):
        yield node_type, reader.nodes(node_type, ids[start : start + size]).sort_by("id")


def _trace_pages(reader: Reader, ids: list[str]) -> Iterator[tuple[NodeType, pa.Table]]:
    """In time order, so that each page's spans lie close together in the store."""
    traces = reader.nodes(TRACE, ids).sort_by([("start_ns", "ascending"), ("id", "ascending")])
    page = np.cumsum(traces["spans"].to_numpy()) // PAGE_NODES
    for number in np.unique(page):
        part = traces.filter(page == number)
        timed = not pc.sum(part["untimed"]).as_py()
        bounds = ("start_ns", pc.min(part["start_ns"]).as_py(), pc.max(part["end_ns"]).as_py() + 1) if timed else None
        yield TRACE, part
        yield SPAN, reader.nodes(SPAN, part["trace_id"], by="trace_id", within=bounds).sort_by("id")


def _elements(node_type: NodeType, rows: pa.Table) -> Iterator[Alike]:
    kinds = pc.binary_join(rows["kinds"], " ").fill_null("")
    for names in kinds.unique().to_pylist():
        part = rows.filter(pc.equal(kinds, names))
        ids = [part["id"].combine_chunks()]
        for kind in names.split() or node_type.kinds:
            if node_type.label in OWN_TYPES:
                typed = Alike(kind, ids, [(RDF_TYPE, Value(GS + node_type.label, REFERENCE))])
                yield from columns.described(typed, node_type, part)
            else:  # of a document's node, only the class is ours to state
                yield Alike(kind, ids)


def _leaving_types(reader: Reader, node_type: NodeType) -> list[EdgeType]:
    """Those of which such nodes have any. Most have few, and a count costs less than a query that finds nothing."""
    patterns = {
        name: f"(:`{node_type.label}`)-[:`{name}`]->()"
        for name in RELATIONS
        if node_type.label in OWN_TYPES and any(source is node_type for source, _ in EDGE_TYPES[name].ends)
    }
    return [EDGE_TYPES[name] for name in reader.counts(patterns)] if patterns else []


def _edges(reader: Reader, node_type: NodeType, edge_type: EdgeType, ids: pa.ChunkedArray) -> pa.Table:
    # A span's relationships happen at its start. Not saying so again keeps each to one triple.
    names = [name for name in edge_type.schema.names[2:] if node_type is not SPAN or name != "time"]
    query = (
        f"UNWIND $keys AS wanted MATCH (a:`{node_type.label}` {{id: wanted}})-[r:`{edge_type.name}`]->(b) "
        + ("WHERE r.document IS NULL " if "document" in edge_type.properties else "")
        + ", ".join(["RETURN a.id AS source, b.id AS target", *(f"r.`{name}` AS `{name}`" for name in names)])
    )
    schema = pa.schema([edge_type.schema.field(name) for name in (*_ENDS, *names)])
    return reader.read(query, schema, keys=ids.to_pylist()).sort_by([(end, "ascending") for end in _ENDS])


def _relations(edge_type: EdgeType, edges: pa.Table) -> Iterator[Alike]:
    bare = Alike(edge_type.name, [edges[end].combine_chunks() for end in _ENDS])
    has_attributes = RELATIONS[edge_type.name].influence is not None
    return columns.described(bare, edge_type, edges.drop_columns(_ENDS if has_attributes else edges.column_names))
