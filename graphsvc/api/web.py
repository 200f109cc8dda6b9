"""The web page. `/` and `/static/*` hold no data; the page fetches each view from `/ui/*` with the user's token."""

from importlib.resources import files
from typing import Annotated, Literal

import pyarrow as pa
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from graphsvc.analysis import history
from graphsvc.analysis.neighbours import MOST_PER_RELATION, neighbours
from graphsvc.analysis.waterfall import MOST_BARS, waterfall
from graphsvc.api.dependencies import JsonBody, ServedGraph
from graphsvc.export import sparql
from graphsvc.graph import Graph
from graphsvc.model.errors import GraphsvcError
from graphsvc.model.illustration import Illustration
from graphsvc.report import html
from graphsvc.report.lanes import lay_out_lanes
from graphsvc.store import library
from graphsvc.store.schema import NODE_TYPES
from graphsvc.store.types import TEXT
from graphsvc.web import render

router = APIRouter(include_in_schema=False)

INCIDENTS_PER_PAGE, MOST_ON_TIMELINE = 50, 500
MOST_EXAMPLES = 5
DOCUMENTS = "MATCH (d:Document) RETURN d.source AS source, d.id AS id ORDER BY source"
STATIC_TYPES = {"page.css": "text/css", "page.js": "text/javascript"}
HEADERS = {
    # Style attributes place the bars of drawings. They can load nothing, as no address is allowed for images or fonts.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "style-src-attr 'unsafe-inline'; img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

Offset = Annotated[int, Query(ge=0, le=10**9)]


class Question(JsonBody):
    language: Literal["cypher", "sparql"]
    query: str
    parameters: dict[str, str]


def _view(template: str, **values: object) -> Response:
    return Response(render(template, **values), headers=HEADERS, media_type="text/html")


def _is_empty(graph: Graph) -> bool:
    with graph.store.session():
        firsts = (f"MATCH (n:`{label}`) RETURN n.id AS id LIMIT 1" for label, each in NODE_TYPES.items() if each.kinds)
        return not any(graph.store.read(first, pa.schema({"id": TEXT})).num_rows for first in firsts)


@router.get("/")
def page() -> Response:
    return _view("page.html")


@router.get("/static/{name}")
def static(name: str) -> Response:
    if name == "report.css":
        return Response(html.styles(), headers=HEADERS, media_type="text/css")
    if name not in STATIC_TYPES:
        raise HTTPException(404, "there is no such file")
    content = (files("graphsvc.web") / "static" / name).read_bytes()
    return Response(content, headers=HEADERS, media_type=STATIC_TYPES[name])


@router.get("/ui/incidents")
def incidents(graph: ServedGraph, start: str = "", end: str = "", offset: Offset = 0) -> Response:
    found = graph.incidents(start or None, end or None, limit=MOST_ON_TIMELINE, offset=offset)
    shown = found[:INCIDENTS_PER_PAGE]
    return _view(
        "incidents.html",
        incidents=shown,
        verdicts={past.incident.id: past.verdict for past in found},
        lanes=shown and lay_out_lanes([past.incident for past in found]),
        is_empty=not shown and _is_empty(graph),
        start=start,
        end=end,
        offset=offset,
        page_size=INCIDENTS_PER_PAGE,
        has_more=len(found) > len(shown),
    )


@router.get("/ui/incident")
def incident(graph: ServedGraph, id: str = "") -> Response:
    if not (past := history.incident(graph.store, id)):
        raise HTTPException(404, f"the store has no incident {id!r}")
    examples = (trace for cause in past.incident.causes[:1] for each in cause.evidence for trace in each.trace_ids)
    try:
        illustration, problem = graph.illustrate(past.incident), None
    except GraphsvcError as error:  # the stored causes are worth showing by themselves
        illustration, problem = Illustration(past.incident), str(error)
    return _view(
        "incident.html",
        problem=problem,
        incident=past.incident,
        verdict=past.verdict,
        examples=list(dict.fromkeys(examples))[:MOST_EXAMPLES],
        drawing=html.draw_incident(illustration),
    )


@router.get("/ui/trace")
def trace(graph: ServedGraph, id: str = "", offset: Annotated[int | None, Query(ge=0)] = None) -> Response:
    drawn = waterfall(graph.store, id.strip(), offset) if id else None
    is_empty = not id and _is_empty(graph)
    return _view("trace.html", id=id, trace=drawn, is_empty=is_empty, offset=offset, page_size=MOST_BARS)


@router.get("/ui/lineage")
def lineage(graph: ServedGraph, request: Request, id: str = "", text: str = "", offset: Offset = 0) -> Response:
    near, found = None, None
    if text.startswith("urn:graphsvc:"):  # `find` covers only what documents describe
        id = text
    if id:
        near = neighbours(graph.store, id, offset)
    elif text:
        found = graph.query("find", {"text": text}, limits=request.app.state.limits)
    else:
        found = graph.query(DOCUMENTS, limits=request.app.state.limits)
    is_empty = not near and _is_empty(graph)
    return _view(
        "lineage.html", is_empty=is_empty, text=text, near=near, found=found, offset=offset, page_size=MOST_PER_RELATION
    )


@router.get("/ui/console")
def console(request: Request, name: str = "", language: Literal["cypher", "sparql"] = "cypher") -> Response:
    queries = library.queries()
    if name and name not in queries:
        raise HTTPException(404, f"there is no query named {name}")
    return _view(
        "console.html", queries=queries, named=queries.get(name), language=language, given=request.query_params
    )


@router.post("/ui/rows")
def rows(question: Annotated[Question, Depends(Question.read)], graph: ServedGraph, request: Request) -> Response:
    limits = request.app.state.limits
    if question.language == "sparql":
        result = sparql.run(graph.store, question.query, limits).table()
    else:
        result = graph.query(question.query.strip(), question.parameters, limits=limits)
    return _view("rows.html", result=result, is_empty=not result.rows and _is_empty(graph))
