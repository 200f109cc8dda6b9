"""Writing anomalies and diagnoses back to the graph. Finding the same thing again changes nothing."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any

import pyarrow as pa

from graphsvc.ingest.prov import mentions
from graphsvc.model.diagnosis import Anomaly, Incident
from graphsvc.model.iris import digest, iri
from graphsvc.model.spans import SERVICE_IRI, TRACE_IRI
from graphsvc.model.window import Window, format_time
from graphsvc.store import Change, Reader
from graphsvc.store.change import Action, Step
from graphsvc.store.samples import PROCESS_IRI
from graphsvc.store.schema import (
    ANOMALY,
    DIAGNOSIS,
    FUNCTION,
    MODEL,
    PROCESS,
    SERIES,
    SERVICE,
    TRACE,
    WAS_DERIVED_FROM,
    WAS_INFLUENCED_BY,
)
from graphsvc.store.types import TEXT, NodeType, with_times

DIAGNOSIS_IRI = "urn:graphsvc:diagnosis:"
GIVEN = "given"  # the detector of a window that a user named
WATCH = "watch"  # the stored method of an incident that the service follows, which no later search deletes
TOP_SERIES = 5  # that an anomaly is linked to
_AGENTS = {"service": (SERVICE, SERVICE_IRI), "process": (PROCESS, PROCESS_IRI)}  # by the kind of a cause


@dataclass(frozen=True)
class Finding:
    """An incident, with the anomalies that it explains."""

    incident: Incident
    window: Window
    anomalies: list[Anomaly]
    run: str | None = None  # the id of the recorded run that it is about
    is_watched: bool = False
    models: Mapping[str, str] = field(default_factory=dict)  # the checksum of each that it used, by id

    def renamed(self, id: str) -> "Finding":
        query = self.incident.query.replace(self.incident.id, id)
        return replace(self, incident=replace(self.incident, id=id, query=query))


def diagnosis_id(window: Window, method: str, about: str | None) -> str:
    """`about` is the id of a trace or a run."""
    return DIAGNOSIS_IRI + digest(window.start_ns, window.end_ns, method, about)


def plan_anomalies(reader: Reader, searched: Window, anomalies: list[Anomaly], run: str | None = None) -> Change:
    """Store what a search found, in place of what earlier searches of the same times, and the same run, did."""
    change = Change()
    stored = reader.nodes(ANOMALY, within=("start_ns", searched.start_ns, searched.end_ns))
    found = {anomaly.id for anomaly in anomalies}
    earlier = (row for row in stored.to_pylist() if run in (None, row["run"]))
    stale = [row["id"] for row in earlier if row["detector"] != GIVEN and row["id"] not in found]
    change.delete(ANOMALY, stale)
    if stale:
        derived = derived_from(reader, stale)
        change.delete(DIAGNOSIS, sorted({row["id"] for row in derived if row["method"] != WATCH}))
    _put_anomalies(change, reader, anomalies)
    return change


def detected_earlier(reader: Reader, searched: Window, method: str) -> list[dict[str, Any]]:
    """The diagnoses that earlier searches of these times stored."""
    columns = ("id", "detector")
    stored = reader.nodes(ANOMALY, within=("start_ns", searched.start_ns, searched.end_ns), columns=columns).to_pylist()
    derived = derived_from(reader, [row["id"] for row in stored if row["detector"] != GIVEN])
    ids = sorted({row["id"] for row in derived if row["method"] == method})
    return list(reader.nodes(DIAGNOSIS, ids, columns=("id", "start_ns", "end_ns", "run")).sort_by("id").to_pylist())


def with_earlier_ids(findings: list[Finding], earlier: list[dict[str, Any]]) -> list[Finding]:
    """An incident's edges move as data arrives, and an id that is in a ticket must go on working."""
    free = {row["id"]: row for row in earlier}
    same = {each.incident.id for each in findings if free.pop(each.incident.id, None)}

    def named(finding: Finding) -> Finding:
        for id, row in free.items() if finding.incident.id not in same else ():
            if row["run"] == finding.run and finding.window.overlaps(Window(row["start_ns"], row["end_ns"])):
                del free[id]
                return finding.renamed(id)
        return finding

    return list(map(named, findings))


def derived_from(reader: Reader, anomalies: list[str]) -> list[dict[str, str]]:
    """The `id` and `method` of each diagnosis that rests on one of these anomalies, with that `anomaly`."""
    query = """UNWIND $ids AS wanted MATCH (d:Diagnosis)-[:WAS_DERIVED_FROM]->(a:Anomaly {id: wanted})
    RETURN d.id AS id, d.method AS method, a.id AS anomaly"""
    columns = pa.schema({"id": TEXT, "method": TEXT, "anomaly": TEXT})
    return reader.read(query, columns, ids=anomalies).to_pylist() if anomalies else []


def plan_diagnoses(reader: Reader, findings: list[Finding], cleared: Iterable[str] = ()) -> Change:
    """Store diagnoses with what they used, and delete the `cleared` ones, whose windows now look normal."""
    change = Change()
    stored = reader.nodes(DIAGNOSIS, [*(f.incident.id for f in findings), *cleared], columns=("id", "incident"))
    documents = {finding.incident.id: json.dumps(finding.incident.to_dict()) for finding in findings}
    unchanged = {row["id"] for row in stored.to_pylist() if documents.get(row["id"]) == row["incident"]}
    models = _models_used(reader, findings)
    unchanged -= _lacking_links(reader, {id: models[id] for id in unchanged if models[id]})
    change.delete(DIAGNOSIS, [id for id in stored["id"].to_pylist() if id not in unchanged])
    if findings := [finding for finding in findings if finding.incident.id not in unchanged]:
        _put_anomalies(change, reader, [anomaly for finding in findings for anomaly in finding.anomalies])
        change.create(DIAGNOSIS, _table(DIAGNOSIS, [_diagnosis_row(f, documents[f.incident.id]) for f in findings]))
        _link_sources(change, reader, findings)
        _link_functions(change, reader, [finding for finding in findings if finding.run])
        used = [
            {"source": each.incident.id, "target": model, "time": each.window.end}
            for each in findings
            for model in models[each.incident.id]
        ]
        change.link(WAS_INFLUENCED_BY, DIAGNOSIS, MODEL, pa.Table.from_pylist(used))
    return change


def widen(change: Change, stored: dict[str, Any], window: Window) -> None:
    """Give a stored diagnosis another window, and keep its causes and links."""
    times = {"start": format_time(window.start), "end": format_time(window.end)}
    row = stored | vars(window) | {"incident": json.dumps(json.loads(stored["incident"]) | times)}
    change.update(DIAGNOSIS, _table(DIAGNOSIS, [{name: row[name] for name in row if not name.endswith("_time")}]))


def _models_used(reader: Reader, findings: list[Finding]) -> dict[str, list[str]]:
    """By diagnosis. A model that training has replaced meanwhile keeps its id, but is not the one that was used."""
    ids = sorted({id for finding in findings for id in finding.models})
    stored = reader.nodes(MODEL, ids, columns=("id", "checksum")).to_pylist()
    return {
        f.incident.id: [row["id"] for row in stored if f.models.get(row["id"]) == row["checksum"]] for f in findings
    }


def _lacking_links(reader: Reader, models: dict[str, list[str]]) -> set[str]:
    """The diagnoses that aren't linked to all of these models, as after training, which deletes the earlier ones."""
    if not models:
        return set()
    query = """UNWIND $ids AS wanted MATCH (d:Diagnosis {id: wanted})-[:WAS_INFLUENCED_BY]->(m:Model)
    RETURN d.id AS id, m.id AS model"""
    rows = reader.read(query, pa.schema({"id": TEXT, "model": TEXT}), ids=list(models)).to_pylist()
    linked = {(row["id"], row["model"]) for row in rows}
    return {id for id, used in models.items() if any((id, model) not in linked for model in used)}


def _diagnosis_row(finding: Finding, document: str) -> dict[str, Any]:
    incident = finding.incident
    return vars(finding.window) | {
        "id": incident.id,
        "method": WATCH if finding.is_watched else incident.method,
        "version": version("graphsvc"),
        "summary": incident.summary,
        "causes": [cause.name for cause in incident.causes],
        "incident": document,
        "run": finding.run,
    }


def _put_anomalies(change: Change, reader: Reader, anomalies: list[Anomaly]) -> None:
    rows = {anomaly.id: {"run": None} | vars(anomaly.window) | vars(anomaly) for anomaly in anomalies}
    if rows:
        table = _table(ANOMALY, [row | {"id": id} for id, row in rows.items()])
        change.put(ANOMALY, table, reader.nodes(ANOMALY, list(rows)))
        _link_series(change, reader, {anomaly.id: anomaly for anomaly in anomalies if anomaly.deviations})


def _link_series(change: Change, reader: Reader, anomalies: dict[str, Anomaly]) -> None:
    """Link the anomalies that the change creates or updates."""
    for action in (Action.CREATE, Action.UPDATE):
        rows = change.rows(Step(action, ANOMALY.label))
        ids = [id for id in rows["id"].to_pylist() if id in anomalies] if rows else []
        edges = [
            {"source": id, "target": deviation.series, "time": deviation.window.end}
            for id in ids
            for deviation in anomalies[id].deviations[:TOP_SERIES]
        ]
        change.link(WAS_DERIVED_FROM, ANOMALY, SERIES, pa.Table.from_pylist(edges))
        if ids and action is Action.UPDATE:
            change.unlink(WAS_DERIVED_FROM, ANOMALY, ids)
            mentions.keep(change, reader)


def _link_sources(change: Change, reader: Reader, findings: list[Finding]) -> None:
    anomalies, traces = [], []
    agents: dict[str, list[dict[str, Any]]] = {kind: [] for kind in _AGENTS}
    for finding in findings:
        edge = {"source": finding.incident.id, "time": finding.window.end}
        causes = finding.incident.causes
        examples = {trace_id for cause in causes for evidence in cause.evidence for trace_id in evidence.trace_ids}
        anomalies += [edge | {"target": anomaly.id} for anomaly in finding.anomalies]
        traces += [edge | {"target": iri(TRACE_IRI, trace_id)} for trace_id in sorted(examples)]
        for rank, cause in enumerate(causes, 1):
            if cause.kind in _AGENTS:
                target_id = iri(_AGENTS[cause.kind][1], cause.name)
                agents[cause.kind].append(edge | {"target": target_id, "rank": rank, "score": cause.score})
    change.link(WAS_DERIVED_FROM, DIAGNOSIS, ANOMALY, pa.Table.from_pylist(anomalies))
    blamed = [(WAS_INFLUENCED_BY, _AGENTS[kind][0], edges) for kind, edges in agents.items()]
    for edge_type, target, edges in ((WAS_DERIVED_FROM, TRACE, traces), *blamed):
        present = set(reader.nodes(target, list({e["target"] for e in edges}), columns=("id",))["id"].to_pylist())
        change.link(edge_type, DIAGNOSIS, target, pa.Table.from_pylist([e for e in edges if e["target"] in present]))


def _link_functions(change: Change, reader: Reader, findings: list[Finding]) -> None:
    runs = list({finding.run for finding in findings if finding.run})
    functions = reader.nodes(FUNCTION, runs, by="run", columns=("id", "run", "name")).to_pylist()
    edges = [
        {
            "source": each.incident.id,
            "target": function["id"],
            "time": each.window.end,
            "rank": rank,
            "score": cause.score,
        }
        for each in findings
        for rank, cause in enumerate(each.incident.causes, 1)
        for function in functions
        if (function["run"], function["name"]) == (each.run, cause.name)
    ]
    change.link(WAS_INFLUENCED_BY, DIAGNOSIS, FUNCTION, pa.Table.from_pylist(edges))


def _table(node_type: NodeType, rows: list[dict[str, Any]]) -> pa.Table:
    stated = node_type.columns(*(name for name in rows[0] if name in node_type.schema.names))
    return with_times(pa.Table.from_pylist(rows, stated))
