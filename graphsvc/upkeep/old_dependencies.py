"""Deleting the dependencies between services that only one source states."""

import pyarrow as pa

from graphsvc.ingest import dependencies
from graphsvc.ingest.prov import links
from graphsvc.ingest.prov.nodes import locate
from graphsvc.model.iris import iri
from graphsvc.model.spans import SERVICE_IRI
from graphsvc.store import Change, Reader
from graphsvc.store.schema import ACTED_ON_BEHALF_OF, CALL_LIST, SERVICE
from graphsvc.store.types import TEXT
from graphsvc.upkeep.removal import Removal


def from_source(reader: Reader, source: str) -> Change:
    """Relationships are removed by the node that they leave, so its others are written again."""
    change, listed = Removal(), dependencies.listed(reader)
    change.delete(CALL_LIST, reader.nodes(CALL_LIST, [source], by="source", columns=("id",))["id"])
    calls = listed.pop(source, set()).difference(*listed.values())
    gone = {(iri(SERVICE_IRI, callee), iri(SERVICE_IRI, caller)) for caller, callee in calls}
    callees = pa.array(sorted({callee for callee, _ in gone}), TEXT)
    change.unlink(ACTED_ON_BEHALF_OF, SERVICE, callees)
    staying = []
    for edge_type, edges in links.touching(reader, SERVICE, callees, arriving=False) if gone else ():
        if edge_type is ACTED_ON_BEHALF_OF:
            stays = [bool(row["document"]) or (row["source"], row["target"]) not in gone for row in edges.to_pylist()]
            staying.append((edge_type, edges.filter(pa.array(stays, pa.bool_()))))
    links.restore(change, reader, staying, callees, locate(reader, callees))
    change.others["Dependency"] = len(gone)
    return change
