"""Series into Series, Process and Service nodes. `chunks` stores their samples."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.ingest import chunks
from graphsvc.ingest.planning import Plan, Sourced
from graphsvc.ingest.prov import mentions
from graphsvc.model.iris import digest, iris
from graphsvc.model.series import SeriesBatch
from graphsvc.model.spans import SERVICE_IRI
from graphsvc.store import Change, Reader
from graphsvc.store.samples import PROCESS_IRI, SERIES_IRI, Samples, keys
from graphsvc.store.schema import ACTED_ON_BEHALF_OF, PROCESS, SERIES, SERVICE, WAS_ATTRIBUTED_TO
from graphsvc.store.types import TEXT


def count(batch: SeriesBatch) -> dict[str, int]:
    return {"samples": len(batch.samples)}


def plans(batches: list[Sourced[SeriesBatch]], batch_rows: int) -> Iterator[Plan]:
    """One write, since even a million samples make few nodes."""
    series: dict[str, dict[str, Any]] = {}
    parts = []
    for _, batch in batches:
        rows = batch.series.to_pylist()
        ids = [SERIES_IRI + digest(row["name"], row["labels"]) for row in rows]
        for id, row in zip(ids, rows, strict=True):
            series[id] = row | {name: value for name, value in series.get(id, {"id": id}).items() if value}
        row_of, time, value = (batch.samples[name].to_numpy() for name in ("series", "time_ns", "value"))
        parts.append(Samples(keys(ids)[row_of], time, value))
    if series:
        table = pa.Table.from_pylist(list(series.values()), SERIES.schema).drop_columns("kinds")
        yield partial(plan, series=table, parts=parts, sources=[source for source, _ in batches])


def plan(reader: Reader, series: pa.Table, parts: list[Samples], sources: list[str]) -> Change:
    """A stored series keeps what it measures, and learns a kind or unit that it lacked."""
    change = Change()
    stored = reader.nodes(SERIES, series["id"])
    before = stored.take(pc.index_in(series["id"], stored["id"]))
    is_new = before["id"].is_null()
    columns = {name: series[name] for name in ("id", "name", "labels")}
    columns |= {name: pc.coalesce(before[name], series[name]) for name in ("kind", "unit")}
    columns |= {name: pc.if_else(is_new, series[name], before[name]) for name in ("service", "instance")}
    series = pa.table(columns)
    change.put(SERIES, series, stored)
    if len(new := series.filter(is_new)):
        _link(change, reader, new)
        mentions.keep(change, reader)
    chunks.add(change, reader, series, *parts, sources=sources)
    return change


def _link(change: Change, reader: Reader, series: pa.Table) -> None:
    for agent, prefix, column in ((SERVICE, SERVICE_IRI, "service"), (PROCESS, PROCESS_IRI, "instance")):
        named = series.filter(series[column].is_valid())
        if len(named):
            names = named[column].unique()
            agents = pa.table({"id": iris(prefix, names), "name": names})
            change.put(agent, agents, reader.nodes(agent, agents["id"]))
            edges = pa.table({"source": named["id"], "target": iris(prefix, named[column])})
            change.link(WAS_ATTRIBUTED_TO, SERIES, agent, edges)
    if len(both := series.select(["instance", "service"]).drop_null()):
        _link_processes(change, reader, both.group_by(both.column_names, use_threads=False).aggregate([]))


def _link_processes(change: Change, reader: Reader, pairs: pa.Table) -> None:
    edges = pa.table({"source": iris(PROCESS_IRI, pairs["instance"]), "target": iris(SERVICE_IRI, pairs["service"])})
    query = (
        "UNWIND $keys AS wanted MATCH (p:Process {id: wanted})-[r:ACTED_ON_BEHALF_OF]->(s:Service) "
        "WHERE r.document IS NULL RETURN p.id AS source, s.id AS target"
    )
    stored = reader.read(query, pa.schema({"source": TEXT, "target": TEXT}), keys=edges["source"].unique().to_pylist())
    linked = {tuple(row.values()) for row in stored.to_pylist()}
    is_new = np.array([tuple(row.values()) not in linked for row in edges.to_pylist()])
    change.link(ACTED_ON_BEHALF_OF, PROCESS, SERVICE, edges.filter(is_new))
