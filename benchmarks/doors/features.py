"""Each feature as each door offers it, in the order in which they run on one store."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import graphsvc
from benchmarks.doors import references
from benchmarks.doors.inputs import FAULT_SHARES, FAULTY_SERVICE, FAULTY_SLICE
from benchmarks.doors.references import Job, Reference
from benchmarks.doors.site import Site

DOORS = ("python", "cli", "rest")
CYPHER = """MATCH (callee:Span)-[:WAS_INFORMED_BY]->(caller:Span) WHERE callee.service <> caller.service
    RETURN caller.service AS caller, callee.service AS callee, count(*) AS calls"""
NAMED = "slowest_operations"
SPARQL = "SELECT ?service (AVG(?ns) AS ?mean) { ?span gs:service ?service ; gs:durationNs ?ns } GROUP BY ?service"
RDFLIB_PARSES = references.rdflib_query(SPARQL, parses=True)
LOADS = ("load-spans", "load-metrics", "load-logs", "load-prov")
SPANS_TO_TRAIN = 2000  # fewer have too few normal traces

Door = Callable[[Site], Job]  # gets ready outside the timing, and gives what is timed


@dataclass(frozen=True)
class Feature:
    name: str
    against: Reference
    python: Door
    cli: Door | None = None
    rest: Door | None = None
    shows: str = ""  # what a right answer holds
    needs: tuple[str, ...] = LOADS
    repeats: bool = False  # whether a second run does the same work
    least_spans: int = 0
    cli_against: Reference | None = None  # where the other keeps what a command would have to read again


def _load(kind: str, against: Reference) -> Feature:
    return Feature(
        f"load-{kind}",
        against,
        lambda site: partial(site.graph.load, getattr(site.inputs, kind)),
        lambda site: partial(site.cli, "load", getattr(site.inputs, kind)),
        lambda site: partial(site.send, site.inputs.requests(kind)),
        needs=(),
    )


def _python(method: str, *arguments: object) -> Door:
    return lambda site: partial(getattr(site.graph, method), *arguments)


def _cli(*arguments: object) -> Door:
    return lambda site: partial(site.cli, *arguments)


def _rest(method: str, path: str, **request: Any) -> Door:
    return lambda site: lambda: site.ask(method, path, **request).text


def _cypher(name: str, query: str) -> Feature:
    doors = _python("cypher", query), _cli("cypher", query), _rest("POST", "/cypher", json={"query": query})
    return Feature(name, references.engine_query(query), *doors, shows=FAULTY_SERVICE, repeats=True)


def _sparql(name: str, *, is_first: bool) -> Feature:
    doors = _python("sparql", SPARQL), _cli("sparql", SPARQL), _rest("GET", "/sparql", params={"query": SPARQL})
    if is_first:
        return Feature(name, RDFLIB_PARSES, *doors, shows=FAULTY_SERVICE)
    against, needs = references.rdflib_query(SPARQL, parses=False), ("sparql-first",)
    return Feature(name, against, *doors, shows=FAULTY_SERVICE, needs=needs, repeats=True, cli_against=RDFLIB_PARSES)


def _export(name: str, format: str, against: Reference) -> Feature:
    return Feature(
        name,
        against,
        lambda site: partial(site.graph.export, site.folder / "export", format),
        lambda site: partial(site.cli, "export", site.folder / "export", "--format", format),
        _rest("GET", "/export", params={"format": format}),
    )


def _localize_request(site: Site) -> Job:
    body = {"csv": site.inputs.leaves.read_text(), "measure": "real", "forecast": "predict"}
    return _rest("POST", "/localize", json=body)(site)


def _healthy_until(site: Site) -> str:
    return site.inputs.time_at(FAULT_SHARES[0])


FEATURES = {
    feature.name: feature
    for feature in (
        _load("spans", references.STORE_SPANS),
        _load("metrics", references.STORE_METRICS),
        _load("logs", references.STORE_LOGS),
        _load("prov", references.PROV_READS),
        _cypher("cypher", CYPHER),
        _cypher("named-query", NAMED),
        Feature(
            "status",
            references.COUNT_NODES,
            *(_python("status"), _cli("status"), _rest("GET", "/status")),
            shows="Span",
            repeats=True,
        ),
        _sparql("sparql-first", is_first=True),
        _sparql("sparql", is_first=False),
        _export("export-json", "prov-json", references.PROV_WRITES),
        _export("export-turtle", "turtle", references.RDFLIB_WRITES),
        Feature("detect", references.READ_ALL, _python("detect"), _cli("detect")),
        Feature("diagnose", references.READ_ALL, _python("diagnose"), _cli("diagnose"), _rest("POST", "/rca")),
        Feature(
            "localize",
            references.READ_LEAVES,
            lambda site: partial(graphsvc.localize, site.inputs.leaves, measure="real", forecast="predict"),
            lambda site: partial(site.cli, "localize", site.inputs.leaves, "--measure=real", "--forecast=predict"),
            _localize_request,
            shows=FAULTY_SLICE["region"],
            needs=(),
            repeats=True,
        ),
        Feature(
            "train",
            references.READ_ALL,
            lambda site: partial(site.graph.train, end=_healthy_until(site)),
            lambda site: partial(site.cli, "train", "--to", _healthy_until(site), "--json"),
            lambda site: partial(site.job, "/train", json={"end": _healthy_until(site)}),
            shows="trace",
            least_spans=SPANS_TO_TRAIN,
        ),
        Feature(
            "score-traces",
            references.READ_SPANS,
            _python("score_traces"),
            shows="trace_id",
            needs=("train",),
            repeats=True,
            least_spans=SPANS_TO_TRAIN,
        ),
        Feature(
            "copy",
            references.STORE_SPANS,
            lambda site: partial(site.graph.copy, site.folder / "copy"),
            lambda site: partial(site.cli, "copy", site.folder / "copy"),
            shows="Span",
        ),
        Feature(
            "prune",
            references.STORE_SPANS,
            lambda site: partial(site.graph.prune, before=site.inputs.time_at(0.5)),
            lambda site: partial(site.cli, "prune", "--before", site.inputs.time_at(0.5)),
            shows="Span",
        ),
    )
}
