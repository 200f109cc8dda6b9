"""Live intake: its sustained rate, what kills and restarts lose, and its memory. Run as `-m benchmarks.intake PART`."""

import argparse
import os
import random
import statistics
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import patch

import httpx
import psutil
import pyarrow as pa
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

import graphsvc
from benchmarks.load.ready import ready_graph
from benchmarks.support.stores import ENGINES, connect, disposable_neo4j, empty_neo4j, scratch_folder, server_process
from benchmarks.support.table import note, print_table
from graphsvc.neo4j_server import LocalNeo4j
from graphsvc.readers import otlp_protobuf
from graphsvc.store.neo4j.statements import writes
from tests.live.intake_support import PROTOBUF, TOKEN, Service, otlp_request, wait_for
from tests.span_samples import shop_spans

SPANS_PER_REQUEST = 520  # forty traces; the SDKs send up to 512 spans at a time
SENDERS = 4
WARM_UP = 20  # requests
ATTRIBUTES = {
    "http.request.method": "GET",
    "http.route": "/order/{id}",
    "url.scheme": "http",
    "server.address": "shop.example.org",
    "user_agent.original": "python-requests/2.32",
}
_COUNT = "MATCH (s:Span) RETURN count(*)"
_READER = {"authorization": f"Bearer {TOKEN}"}


@cache
def _first_request() -> bytes:
    return bytes(otlp_request(shop_spans(seconds=1, traces_per_second=40), ATTRIBUTES).SerializeToString())


def request(number: int) -> bytes:
    """Each request has new traces, a second after those of the one before."""
    message, shift = TracesData.FromString(_first_request()), number * 10**9
    for span in (span for group in message.resource_spans for span in group.scope_spans[0].spans):
        span.trace_id = span.trace_id[:12] + number.to_bytes(4)
        span.start_time_unix_nano += shift
        span.end_time_unix_nano += shift
    return message.SerializeToString()


def deliver(service: Service, body: bytes, replies: Counter[Any]) -> None:
    """Send until acknowledged, as a collector does."""
    while True:
        try:
            reply = service.http.post("/v1/traces", content=body, headers=PROTOBUF)
            replies[reply.status_code] += 1
            if reply.status_code not in (429, 503):
                reply.raise_for_status()
                return
        except httpx.TransportError:
            replies["no reply"] += 1
        time.sleep(0.2)


@contextmanager
def sending(service: Service, spans_per_second: float, senders: int = SENDERS) -> Iterator[Counter[Any]]:
    """Traffic meanwhile. Gives the count of each reply, which is complete after the block."""
    numbers, done, start = count(), threading.Event(), time.monotonic()
    own: list[Counter[Any]] = [Counter() for _ in range(senders)]

    def send(replies: Counter[Any]) -> None:
        for number in numbers:
            if done.wait(max(0, start + number * SPANS_PER_REQUEST / spans_per_second - time.monotonic())):
                return
            deliver(service, request(number), replies)

    total: Counter[Any] = Counter()
    with ThreadPoolExecutor(senders) as pool:
        results = pool.map(send, own)
        try:
            yield total
        finally:
            done.set()
        list(results)
    total.update(sum(own, Counter()))


def drained(folder: Path) -> None:
    inboxes = ("store/inbox/*.entry", "state/graphsvc/inbox/*/*.entry")
    wait_for(lambda: not any(any(folder.glob(pattern)) for pattern in inboxes), 900)


def check(store: Any, requests: int) -> list[int]:
    """The acknowledged spans, and those lost and doubled, which must be none."""
    with graphsvc.open(store) as graph:
        query = "MATCH (s:Span) RETURN count(*) AS stored, count(DISTINCT s.id) AS ids"
        [row] = graph.store.read(query, pa.schema({"stored": pa.int64(), "ids": pa.int64()})).to_pylist()
    sent = requests * SPANS_PER_REQUEST
    if not sent == row["stored"] == row["ids"]:
        raise SystemExit(f"{sent:,} spans were acknowledged, and the store has {row}")
    return [sent, sent - row["ids"], row["stored"] - row["ids"]]


def _cpu(*processes: psutil.Process | None) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in processes if process)


def _family(service: Service) -> list[psutil.Process]:
    return [service.worker, *service.worker.children()]


def _timed(
    service: Service, bodies: list[bytes], server: psutil.Process | None = None, *, stores: bool = True
) -> tuple[float, float]:
    """Spans a second until queryable: by the clock, and by the CPU time of the service and the database."""
    for part in (bodies[:WARM_UP], bodies[WARM_UP:]):
        time.sleep(2)  # for the processes that the warm-up starts
        start, cpu = time.monotonic(), _cpu(*_family(service), server)
        with ThreadPoolExecutor(SENDERS) as pool:
            list(pool.map(lambda body: deliver(service, body, Counter()), part))
        drained(service.log.parent)
        if stores:
            service.http.post("/cypher", json={"query": _COUNT}, headers=_READER).raise_for_status()
    spans = len(part) * SPANS_PER_REQUEST
    return spans / (time.monotonic() - start), spans / (_cpu(*_family(service), server) - cpu)


def rate(engine: str, spans: int) -> None:
    bodies = [request(number) for number in range(WARM_UP + spans // SPANS_PER_REQUEST)]
    with scratch_folder() as folder:
        if engine == "embedded":
            with Service("", folder, command=("benchmarks.intake", "decoder")) as decoder:
                name, peer = "Only decoding", _timed(decoder, bodies, stores=False)
            with Service(folder / "store", folder) as service:
                ours = _timed(service, bodies)
            check(folder / "store", len(bodies))
        else:
            with disposable_neo4j() as login:
                server = server_process(login.uri)
                with Service(login.uri, folder) as service:
                    ours = _timed(service, bodies, server)
                check(login.uri, len(bodies))
                empty_neo4j(login)
                table = pa.concat_tables(map(otlp_protobuf.to_table, bodies[WARM_UP:]))
                statements = [batch for step, rows in ready_graph(table).steps() for batch in writes(step, rows)]
                with connect(login) as driver, driver.session(database="neo4j") as session:
                    start, cpu = time.monotonic(), _cpu(psutil.Process(), server)
                    for statement, parameters in statements:
                        session.run(statement, parameters).consume()
                    wall, cpu = time.monotonic() - start, _cpu(psutil.Process(), server) - cpu
                name, peer = "Bare batched writes", (len(table) / wall, len(table) / cpu)
    rows = [["graphsvc serve", *ours], [name, *peer], ["Ratio", ours[0] / peer[0], ours[1] / peer[1]]]
    print_table(f"{spans:,} spans until queryable, {engine}", ["", "Spans a second", "Spans a CPU second"], rows)


def decoder() -> None:
    """The peer: the same server and reader, and no more."""
    import uvicorn
    from fastapi import FastAPI, Request

    app = FastAPI()
    app.get("/health")(lambda: {"status": "ok"})

    @app.post("/v1/traces")
    async def traces(request: Request) -> None:
        otlp_protobuf.to_table(await request.body())

    uvicorn.run(app, port=int(os.environ["GRAPHSVC_PORT"]), log_level="warning")


def _report_losses(title: str, store: Any, replies: Counter[Any]) -> None:
    row = [*check(store, replies[200]), replies["no reply"]]
    print_table(title, ["Acknowledged spans", "Lost", "Doubled", "Tries without a reply"], [row])


def kill(times: int, spans_per_second: float) -> None:
    moments = random.Random(0)
    with scratch_folder() as folder, Service(folder / "store", folder) as service:
        with sending(service, spans_per_second) as replies:
            for number in range(times):
                time.sleep(moments.uniform(0.3, 2))
                service.kill()
                note(f"Kill {number + 1} of {times}")
                service.start()
        drained(folder)
        _report_losses(f"kill -9 under load, {times} times", folder / "store", replies)


def restart(spans_per_second: float) -> None:
    with scratch_folder() as home, scratch_folder() as folder:
        server = LocalNeo4j(home)
        try:
            login = server.start()
            variables = {"NEO4J_USERNAME": login.username, "NEO4J_PASSWORD": login.password, "NEO4J_DATABASE": ""}
            with patch.dict(os.environ, variables), Service(login.uri, folder) as service:
                with sending(service, spans_per_second) as replies:
                    time.sleep(8)
                    note("Killing Neo4j, and starting it again")
                    psutil.Process(server.status().pid).kill()
                    time.sleep(2)
                    server.start()
                    time.sleep(3)
                drained(folder)
                _report_losses("A Neo4j restart under load", login.uri, replies)
        finally:
            server.stop()


def memory(title: str, minutes: float, spans_per_second: float, senders: int = SENDERS, **settings: int) -> None:
    """The resident memory of the service and its decoders, in each tenth of the run."""
    rows = []
    with scratch_folder() as folder, Service(folder / "store", folder, **settings) as service:
        with sending(service, spans_per_second, senders) as replies:
            for tenth in range(1, 11):
                sizes = []
                for _ in range(60):
                    time.sleep(minutes / 10)
                    sizes.append(sum(process.memory_info().rss for process in _family(service)) / 2**20)
                rows.append([tenth * minutes / 10, statistics.median(sizes), max(sizes)])
                note(f"{rows[-1][0]:.1f} of {minutes} minutes: {rows[-1][1]:.0f} MiB")
        drained(folder)
        spans, *_ = check(folder / "store", replies[200])
    print_table(f"{title}: {spans:,} spans, replies {dict(replies)}", ["Minute", "Median MiB", "Peak MiB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("rate", "kill", "restart", "soak", "overload", "decoder"))
    parser.add_argument("--engine", choices=ENGINES, default="embedded", help="for rate")
    parser.add_argument("--spans", type=int, default=1_000_000, help="for rate")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--minutes", type=float, default=15, help="for soak and overload")
    parser.add_argument("--spans-per-second", type=float, default=2000, help="for kill, restart and soak")
    given = parser.parse_args()
    parts = {
        "rate": lambda: rate(given.engine, given.spans),
        "kill": lambda: kill(given.kills, given.spans_per_second),
        "restart": lambda: restart(given.spans_per_second),
        "soak": lambda: memory("Soak", given.minutes, given.spans_per_second),
        "overload": lambda: memory("Overload", given.minutes, float("inf"), 32, max_queue_bytes=2 << 20),
        "decoder": decoder,
    }
    parts[given.part]()


if __name__ == "__main__":
    main()
