"""A service graph into `(callee:Service)-[:ACTED_ON_BEHALF_OF]->(caller:Service)`."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from graphsvc.ingest.planning import Plan, Sourced
from graphsvc.ingest.prov import mentions
from graphsvc.model.dependencies import DependencyBatch
from graphsvc.model.iris import digest, iri
from graphsvc.model.spans import SERVICE_IRI
from graphsvc.store import Change, Reader
from graphsvc.store.schema import ACTED_ON_BEHALF_OF, CALL_LIST, SERVICE
from graphsvc.store.types import TEXT

CALL_LIST_IRI = "urn:graphsvc:calllist:"
_STORED = (
    "MATCH (callee:Service)-[r:ACTED_ON_BEHALF_OF]->(caller:Service) WHERE r.document IS NULL "
    "RETURN caller.name AS caller, callee.name AS callee"
)

Calls = set[tuple[str, str]]  # of a caller and a callee


def count(batch: DependencyBatch) -> dict[str, int]:
    return {"dependencies": len(batch.calls)}


def plans(batches: list[Sourced[DependencyBatch]], batch_rows: int) -> Iterator[Plan]:
    """One write, since a graph of services is small."""
    by_source: dict[str, Calls] = defaultdict(set)
    for source, batch in batches:
        by_source[source] |= set(batch.calls)
    yield partial(plan, by_source=by_source)


def listed(reader: Reader) -> dict[str, Calls]:
    """What each source has stated."""
    rows = reader.nodes(CALL_LIST).to_pylist()
    return {row["source"]: set(zip(row["callers"], row["callees"], strict=True)) for row in rows}


def plan(reader: Reader, by_source: dict[str, Calls]) -> Change:
    change, stored = Change(), reader.read(_STORED, pa.schema({"caller": TEXT, "callee": TEXT}))
    before = listed(reader)
    for source, own in by_source.items():
        if not own <= before.get(source, set()):
            callers, callees = zip(*sorted(own | before.get(source, set())), strict=True)
            row = {"id": CALL_LIST_IRI + digest(source), "source": source, "callers": callers, "callees": callees}
            (change.update if source in before else change.create)(CALL_LIST, pa.Table.from_pylist([row]))
    calls = {call for own in by_source.values() for call in own}
    if new := sorted(calls - set(zip(*stored.to_pydict().values(), strict=True))):
        ids = {name: iri(SERVICE_IRI, name) for call in new for name in call}
        services = pa.table({"id": list(ids.values()), "name": list(ids)})
        change.put(SERVICE, services, reader.nodes(SERVICE, services["id"]))
        edges = {"source": [ids[callee] for _, callee in new], "target": [ids[caller] for caller, _ in new]}
        change.link(ACTED_ON_BEHALF_OF, SERVICE, SERVICE, pa.table(edges))
        mentions.keep(change, reader)
    return change
