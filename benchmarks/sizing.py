"""Disk use per span, log record and sample, on either engine. Run as `-m benchmarks.sizing`."""

import argparse
import os
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import graphsvc
from benchmarks.support.spans import generate
from benchmarks.support.stores import ENGINES, scratch_folder
from benchmarks.support.table import note, print_table
from graphsvc.ingest.loader import write
from graphsvc.model.logs import LogBatch
from graphsvc.model.spans import SpanBatch
from graphsvc.model.window import SECOND
from graphsvc.neo4j_server import LocalNeo4j
from graphsvc.readers import otlp_protobuf
from tests.live.intake_support import otlp_request
from tests.log_samples import shop_logs
from tests.metric_samples import series

ATTRIBUTES = {
    "http.request.method": "GET",
    "http.route": "/order/{id}",
    "http.response.status_code": "200",
    "url.scheme": "https",
    "server.address": "shop.example.org",
    "user_agent.original": "python-requests/2.32",
}
RESOURCE = {"service.version": "1.4.2", "telemetry.sdk.language": "python", "k8s.namespace.name": "shop"}
PODS, SERIES_PER_POD, SAMPLES_PER_ROW = 10, 20, 40


def spans(count: int) -> SpanBatch:
    """As HTTP instrumentation makes them: eight attributes, of which two differ from span to span."""
    request, draw = otlp_request(generate(count), ATTRIBUTES), random.Random(0)
    for group in request.resource_spans:
        for key, value in RESOURCE.items():
            group.resource.attributes.add(key=key, value={"string_value": value})
        for span in group.scope_spans[0].spans:
            span.attributes.add(key="url.path", value={"string_value": f"/order/{draw.randrange(10**9)}"})
            span.attributes.add(key="client.port", value={"int_value": draw.randrange(1 << 16)})
    return SpanBatch(otlp_protobuf.to_table(request.SerializeToString()))


def loads(rows: int) -> Iterator[tuple[str, int, list[Any]]]:
    """Each kind of data, with its number of rows and its batches. Random samples compress least."""
    traffic = spans(rows)
    yield "Span", len(traffic.table), [traffic]
    logs = shop_logs(seconds=rows // 12)
    yield "Log record", len(logs), [LogBatch(logs)]
    values = np.random.default_rng(0).random((PODS, SERIES_PER_POD, rows * SAMPLES_PER_ROW // PODS // SERIES_PER_POD))
    batches = [
        series(f"metric_{name}", each, step_ns=15 * SECOND, instance=f"cart-{pod}")
        for pod, own in enumerate(values)
        for name, each in enumerate(own)
    ]
    yield "Sample", values.size, batches


def size_after(engine: str, folder: Path, batches: list[Any]) -> int:
    """The bytes that the store takes once it is closed. Neo4j's transaction logs have their own limit."""
    if engine == "embedded":
        _load(folder, batches)
    else:
        server = LocalNeo4j(folder)
        try:
            login = server.start()
            with patch.dict(
                os.environ, NEO4J_USERNAME=login.username, NEO4J_PASSWORD=login.password, NEO4J_DATABASE=""
            ):
                _load(login.uri, batches)
        finally:
            server.stop()
        folder = folder / "data" / "databases"
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def _load(location: str | Path, batches: list[Any]) -> None:
    with graphsvc.open(location) as graph:
        graph.store.node_counts()
        write(graph.store, [("otlp", batch) for batch in batches])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=ENGINES, default="embedded")
    parser.add_argument("--rows", type=int, default=50_000, help="of spans, and of log records")
    given = parser.parse_args()
    found = []
    with scratch_folder() as folder:
        before = size_after(given.engine, folder, [])
        for name, rows, batches in loads(given.rows):
            note(f"Loading {rows:,} rows: {name}")
            after = size_after(given.engine, folder, batches)
            found.append([name, rows, (after - before) / rows])
            before = after
    print_table(f"Disk use, {given.engine}", ["", "Loaded", "Bytes each"], found)


if __name__ == "__main__":
    main()
