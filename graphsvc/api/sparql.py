"""The query operation of the SPARQL 1.1 Protocol."""

import io
from collections.abc import Sequence
from typing import Annotated, Any
from urllib.parse import parse_qs

import pyoxigraph as ox
from fastapi import APIRouter, Depends, HTTPException, Request, Response

from graphsvc.api.dependencies import ServedGraph, raw_body
from graphsvc.export import sparql as engine
from graphsvc.export.sparql_worker import READ_ONLY
from graphsvc.report.documents import write_csv

router = APIRouter()

CSV = "text/csv"
# The first of each is the default.
RESULT_TYPES = {
    "application/sparql-results+json": ox.QueryResultsFormat.JSON,
    "application/sparql-results+xml": ox.QueryResultsFormat.XML,
    "text/tab-separated-values": ox.QueryResultsFormat.TSV,
    "application/json": ox.QueryResultsFormat.JSON,
    "application/xml": ox.QueryResultsFormat.XML,
}
RDF_TYPES = {
    "text/turtle": ox.RdfFormat.TURTLE,
    "application/n-triples": ox.RdfFormat.N_TRIPLES,
    "application/rdf+xml": ox.RdfFormat.RDF_XML,
    "application/ld+json": ox.RdfFormat.JSON_LD,
    "application/trig": ox.RdfFormat.TRIG,
    "application/n-quads": ox.RdfFormat.N_QUADS,
}


def _fields(request: Request, content: Annotated[bytes, Depends(raw_body)]) -> dict[str, list[str]]:
    content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    try:
        fields = parse_qs(request.url.query, errors="strict")
        if request.method == "POST":
            body = content.decode()
            if content_type == "application/x-www-form-urlencoded":
                sent = parse_qs(body, errors="strict")
            elif content_type in ("application/sparql-query", "application/sparql-update"):
                sent = {content_type.rpartition("-")[2]: [body]}
            else:
                raise HTTPException(415, "send application/sparql-query or application/x-www-form-urlencoded")
            for name, values in sent.items():
                fields.setdefault(name, []).extend(values)
    except UnicodeDecodeError:
        raise HTTPException(400, "the query is not UTF-8") from None
    if "update" in fields:
        raise HTTPException(400, READ_ONLY)
    if len(fields.get("query", ())) != 1:
        raise HTTPException(400, "send one query, as the parameter `query` or as application/sparql-query")
    return fields


_QUERY = {"type": "string", "examples": ["SELECT * { ?s ?p ?o } LIMIT 10"]}
_IN_URL = {"parameters": [{"name": "query", "in": "query", "required": True, "schema": _QUERY}]}
_FORM = {"type": "object", "properties": {"query": _QUERY}, "required": ["query"]}
_BODIES = {"application/sparql-query": {"schema": _QUERY}, "application/x-www-form-urlencoded": {"schema": _FORM}}
_ANSWERS: dict[int | str, dict[str, Any]] = {200: {"content": {each: {} for each in (*RESULT_TYPES, CSV, *RDF_TYPES)}}}


@router.get("/sparql", responses=_ANSWERS, openapi_extra=_IN_URL)
@router.post("/sparql", responses=_ANSWERS, openapi_extra={"requestBody": {"required": True, "content": _BODIES}})
def sparql(fields: Annotated[dict[str, list[str]], Depends(_fields)], request: Request, graph: ServedGraph) -> Response:
    """Run a SPARQL 1.1 query on the graph as PROV-O. `Accept` chooses the format."""
    default, named = fields.get("default-graph-uri", []), fields.get("named-graph-uri", [])
    graphs = {"default_graph": default, "named_graphs": named} if default or named else {}
    graph.load_recordings()
    answer = engine.run(graph.store, fields["query"][0], request.app.state.limits, graphs=graphs)
    offered = [*RDF_TYPES] if answer.form == "triples" else [*RESULT_TYPES, CSV]
    media_type = _negotiate(request.headers.get("accept") or "*/*", offered)
    if media_type == CSV:
        table, out = answer.table(), io.StringIO()
        write_csv(out, table.columns, table.rows)
        body = out.getvalue().encode()
    elif media_type in RDF_TYPES:
        body = answer.as_rdf(RDF_TYPES[media_type])
    else:
        body = answer.as_results(RESULT_TYPES[media_type])
    return Response(body, media_type=media_type, headers={"Vary": "Accept"})


def _negotiate(accept: str, offered: Sequence[str]) -> str:
    """The type with the highest weight, where a type's weight is that of the most specific range that covers it."""
    weights = {}
    for item in accept.lower().replace(" ", "").split(","):
        media_range, *parameters = item.split(";")
        try:
            weights[media_range] = next((float(each[2:]) for each in parameters if each.startswith("q=")), 1.0)
        except ValueError:
            raise HTTPException(400, f"the Accept header has a bad weight in {item!r}") from None

    def weight(media_type: str) -> tuple[float, bool]:
        ranges = (media_type, media_type.partition("/")[0] + "/*", "*/*")
        return next((weights[each] for each in ranges if each in weights), 0), media_type in weights

    best = max(offered, key=weight)
    if weight(best)[0] <= 0:
        raise HTTPException(406, f"this result can be sent as {', '.join(offered)}")
    return best
