"""The slices of a KPI that explain its change."""

import io
import json
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response

import graphsvc
from graphsvc.api.dependencies import JsonBody, raw_body
from graphsvc.model.slices import Localization
from graphsvc.report.documents import to_json
from graphsvc.store.limits import MAX_SECONDS, Limits

# A parser holds the GIL from first byte to last, so on any thread of the server's a larger body would stall intake.
IN_PROCESS_BYTES = 1 << 20
SECONDS_PER_MIB, MEMORY_MB_PER_MIB = 2, 32  # on top of a query's limits, so that the largest body allowed fits

router = APIRouter()


class Kpi(JsonBody):
    rows: list[dict[str, str | int | float | bool | None]] | None = None
    csv: str | None = None
    measure: str
    forecast: str | None = None
    per: str | None = None
    per_forecast: str | None = None
    time: str | None = None
    at: str | int | float | None = None
    dimensions: list[str] | None = None
    method: str | None = None


@router.post("/localize", response_model=Localization, openapi_extra=Kpi.documented())
def localize(body: Annotated[bytes, Depends(raw_body)], request: Request) -> Response:
    """Find the slices of a KPI that explain its change."""
    state = request.app.state
    if len(body) <= IN_PROCESS_BYTES:
        status, document = answer(body)
    else:
        status, document = state.table_worker.call(f"{__name__}:answer", body, limits=_limits(state.limits, body))
    return Response(document, status, media_type="application/json")


def _limits(query: Limits, body: bytes) -> Limits:
    mib = len(body) >> 20
    seconds = min(query.seconds + SECONDS_PER_MIB * mib, MAX_SECONDS)
    return replace(query, seconds=seconds, memory_mb=query.memory_mb + MEMORY_MB_PER_MIB * mib)


def answer(body: bytes) -> tuple[int, str]:
    """The status and the JSON, which can both cross from a worker's process."""
    try:
        kpi = Kpi.parse(body)
    except HTTPException as refusal:
        return refusal.status_code, to_json({"error": refusal.detail})
    if (kpi.rows is None) == (kpi.csv is None):
        return 422, to_json({"error": "the body: give the table as either rows or csv"})
    # Always a stream, since text would be taken for a path on the server.
    table = io.BytesIO((json.dumps(kpi.rows) if kpi.csv is None else kpi.csv).encode())
    options = kpi.model_dump(exclude={"rows", "csv"}, exclude_none=True)
    del kpi  # its rows take several times the memory of their text
    return 200, to_json(graphsvc.localize(table, **options).to_dict())
