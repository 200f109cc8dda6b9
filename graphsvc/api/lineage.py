"""What a node came from, and what came from it."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from graphsvc.api.dependencies import ServedGraph, json_response

router = APIRouter()

Iri = Annotated[str, Query(description="The IRI of an entity, activity, span or diagnosis.")]


class Node(BaseModel):
    id: str
    kinds: list[str] | None
    label: str | None


class Reached(BaseModel):
    nodes: list[Node]


@router.get("/lineage", response_model=Reached)
def lineage(id: Iri, graph: ServedGraph, request: Request) -> Response:
    """Everything that a node came from, at any distance."""
    return _reached("lineage", id, graph, request)


@router.get("/impact", response_model=Reached)
def impact(id: Iri, graph: ServedGraph, request: Request) -> Response:
    """Everything that came from a node, at any distance."""
    return _reached("impact", id, graph, request)


def _reached(query: str, id: str, graph: ServedGraph, request: Request) -> Response:
    result = graph.query(query, {"id": id}, limits=request.app.state.limits)
    # Written here, since FastAPI would serialize a model on the event loop.
    return json_response({"nodes": [dict(zip(result.columns, row, strict=True)) for row in result.rows]})
