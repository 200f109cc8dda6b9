"""The watcher's life in the service, and Alertmanager's webhook, which gives it windows to diagnose."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Literal

from fastapi import APIRouter, FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from graphsvc.live.state import state_folder
from graphsvc.live.watcher import MOST_ALERTS, Watcher
from graphsvc.live.webhook import Webhook
from graphsvc.model.window import to_ns

RETRY_SECONDS = 30


@asynccontextmanager
async def _watching(app: FastAPI) -> AsyncIterator[None]:
    graph, settings = app.state.graph, app.state.settings
    outbox = state_folder(graph.store, "outbox")
    webhook = Webhook(settings.webhook_url.get_secret_value(), outbox) if settings.webhook_url else None

    def lag_seconds() -> float:
        return float(app.state.intake.stats()["lag_seconds"])

    app.state.watcher = watcher = Watcher(graph, settings.watch_seconds, webhook, lag_seconds=lag_seconds)
    watcher.start(only_alerts=not settings.watch)
    try:
        yield
    finally:
        await run_in_threadpool(watcher.stop)


router = APIRouter(lifespan=_watching, tags=["incidents"])


class _Payload(BaseModel):
    """Unknown fields are ignored, since Alertmanager's releases and Grafana add their own."""

    model_config = ConfigDict(alias_generator=to_camel)


class Alert(_Payload):
    status: Literal["firing", "resolved"]
    starts_at: datetime
    ends_at: datetime | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    generator_url: str = Field(default="", alias="generatorURL")
    fingerprint: str = ""


class Notification(_Payload):
    alerts: list[Alert]
    version: str = "4"
    status: Literal["firing", "resolved"] = "firing"
    receiver: str = ""
    group_key: str = ""
    truncated_alerts: int = 0
    group_labels: dict[str, str] | None = None
    common_labels: dict[str, str] | None = None
    common_annotations: dict[str, str] | None = None
    external_url: str = Field(default="", alias="externalURL")


class AlertsAccepted(BaseModel):
    firing: int = Field(description="The number of alerts whose windows will be diagnosed.")


@router.post("/alertmanager", status_code=202)
async def alertmanager(notification: Notification, request: Request) -> AlertsAccepted:
    """Diagnose the window of each firing alert, in the background. What is found joins the incidents."""
    starts = [to_ns(alert.starts_at) for alert in notification.alerts if alert.status == "firing"]
    if not request.app.state.watcher.ask(starts):
        problem = f"at most {MOST_ALERTS} alerts' windows can wait for a diagnosis"
        raise HTTPException(503, problem, {"Retry-After": str(RETRY_SECONDS)})
    return AlertsAccepted(firing=len(starts))
