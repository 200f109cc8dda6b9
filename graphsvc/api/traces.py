"""Traces and their spans."""

import json
from datetime import datetime
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel

from graphsvc.api.dependencies import ServedGraph, json_response
from graphsvc.api.paging import AskedPage, Page
from graphsvc.model import attributes
from graphsvc.model.window import Window
from graphsvc.readers.ids import TRACE_DIGITS, canonical_id
from graphsvc.store.library import internal
from graphsvc.store.schema import SPAN, TRACE

router = APIRouter()


class Trace(BaseModel):
    trace_id: str
    start_time: datetime
    start_ns: int
    end_ns: int | None
    spans: int


class TracePage(Page):
    traces: list[Trace]


class Span(BaseModel):
    span_id: str
    parent_id: str | None
    service: str | None
    instance: str | None
    operation: str | None
    kind: str | None
    start_time: datetime | None
    start_ns: int | None
    end_ns: int | None
    duration_ns: int | None
    status: str | None
    status_message: str | None
    attributes: dict[str, Any]
    resource: dict[str, Any]
    events: list[dict[str, Any]]
    links: list[dict[str, Any]]


class WholeTrace(BaseModel):
    trace_id: str
    spans: list[Span]


@router.get("/traces", response_model=TracePage)
def traces(page: AskedPage, graph: ServedGraph) -> Response:
    """The traces that start in a window, latest first."""
    window, schema = Window.between(page.start, page.end), TRACE.columns(*Trace.model_fields)
    query = f"{internal('latest_traces')} SKIP {page.offset:d} LIMIT {page.limit + 1:d}"
    found = graph.store.read(query, schema, start=window.start_ns, end=window.end_ns).to_pylist()
    return json_response({"traces": found[: page.limit], "next_offset": page.next_offset(len(found))})


@router.get("/traces/{trace_id}", response_model=WholeTrace)
def trace(trace_id: str, graph: ServedGraph) -> Response:
    """One trace's spans, in the order in which they started. A hex id may be short or in upper case."""
    id = canonical_id(trace_id, TRACE_DIGITS) or trace_id
    spans = graph.store.nodes(SPAN, [id], by="trace_id").sort_by([("start_ns", "ascending"), ("span_id", "ascending")])
    if not len(spans):
        raise HTTPException(404, f"the store has no trace {trace_id!r}")
    return json_response({"trace_id": id, "spans": [_span(row) for row in spans.to_pylist()]})


def _span(row: dict[str, Any]) -> dict[str, Any]:
    return {name: row[name] for name in Span.model_fields} | {
        "attributes": attributes.decode(row["attributes"], row["attribute_types"]),
        "resource": attributes.decode(row["resource"], row["resource_types"]),
        "events": json.loads(row["events"] or "[]"),
        "links": json.loads(row["links"] or "[]"),
    }
