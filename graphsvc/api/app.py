"""The registry of routers, and what a request passes on its way to them."""

from importlib.metadata import version

from fastapi import FastAPI

from graphsvc.api import (
    alerts,
    cypher,
    export,
    health,
    incidents,
    intake,
    jobs,
    lineage,
    localize,
    metrics,
    openapi,
    rca,
    sparql,
    traces,
    web,
)
from graphsvc.api.errors import ERROR_RESPONSES, add_error_handlers
from graphsvc.api.guard import Guard
from graphsvc.api.lanes import Lanes
from graphsvc.api.settings import Settings
from graphsvc.api.tokens import send_tokens, service_token
from graphsvc.graph import Graph
from graphsvc.live.jobs import Jobs
from graphsvc.live.state import state_folder
from graphsvc.store.worker import Worker

_SENDING = (intake, alerts)
_READING = (rca, incidents, traces, lineage, export, localize, cypher, sparql, jobs, health, metrics, openapi, web)
ROUTERS = tuple(module.router for module in (*_SENDING, *_READING))


def build(graph: Graph, settings: Settings, location: str) -> FastAPI:
    app = FastAPI(title="graphsvc", version=version("graphsvc"), openapi_url=None, responses=ERROR_RESPONSES)
    app.state.graph = graph
    app.state.settings = settings
    app.state.limits = settings.limits
    app.state.send_tokens = send_tokens(settings)
    app.state.jobs = Jobs(location, state_folder(graph.store, "jobs"))
    app.state.table_worker = Worker()
    app.state.store_probe = health.StoreProbe(graph.store)
    app.state.metrics = metrics.Metrics(app.state)
    # A request meets these in the opposite order.
    app.add_middleware(Lanes)
    app.add_middleware(Guard, settings=settings, token=service_token(settings), send_tokens=app.state.send_tokens)
    app.add_middleware(metrics.Measured, metrics=app.state.metrics)
    add_error_handlers(app)
    for router in ROUTERS:
        app.include_router(router)
    return app
