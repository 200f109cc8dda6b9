"""Real services in trouble. The tests run each case briefly, and benchmarks/resilience.py at length."""

import io
import json
import resource
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

import graphsvc
from graphsvc.model.window import SECOND, to_ns
from tests.graph_contents import contents
from tests.live.intake_support import PROTOBUF, TOKEN, Service, otlp_request, wait_for
from tests.span_samples import Fault, shop_spans

HISTORY_SECONDS = 90
BATCH_NS = SECOND // 2
_NOT_SENT = ("Anomaly", "Diagnosis", "WAS_DERIVED_FROM", "WAS_INFLUENCED_BY", "source")
_BY_ORDER = ("last_start_ns",)  # a minute's bound, which stays wide when a trace's earlier spans arrive later


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        incident = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["incident"]
        status = self.server.status
        (self.server.announced if status < 300 else self.server.refused).append((time.time_ns(), incident))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def receiving():
    """A webhook's receiver, which answers with its `status`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.announced, server.refused, server.status = [], [], 204
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def encoded(spans):
    return otlp_request(spans).SerializeToString()


def post(service, body):
    return service.http.post("/v1/traces", content=body, headers=PROTOBUF)


def figures(service):
    text = service.http.get("/metrics", headers={"authorization": f"Bearer {TOKEN}"}).text
    return {each.name: each.value for family in text_string_to_metric_families(text) for each in family.samples}


def is_drained(service):
    return not figures(service)["graphsvc_intake_queue_entries"]


def differences(store, bodies, folder):
    """The nodes and relationships that a store lacks, and those it has too many, against one load of the requests."""
    ignored = (*_NOT_SENT, *_BY_ORDER)
    with graphsvc.open(folder / "expected") as reference, graphsvc.open(store) as graph:
        reference.load(io.BytesIO(b"".join(bodies)))
        expected, found = (
            Counter((name, repr(row)) for name, rows in contents(each.store, ignored).items() for row in rows)
            for each in (reference, graph)
        )
    for sign, rows in (("lost", expected - found), ("extra", found - expected)):
        for row in list(rows)[:3]:
            print(sign, *row, file=sys.stderr)
    spans = sum(name == "Span" for name, _ in expected)
    return {"spans": spans, "lost": (expected - found).total(), "extra": (found - expected).total()}


def two_services(store, folder, *, is_shared, seconds, traces_per_second, fault_start, **settings):
    """Each span goes to either service as it ends, and a fifth of the requests go to both.

    The fault starts `fault_start` seconds into the load, and lasts to its end.
    """
    homes = [folder / "a", folder / ("a" if is_shared else "b")]
    for home in homes:
        home.mkdir(exist_ok=True)
    with receiving() as receiver, ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        services = [Service(store, home, watch=True, webhook_url=receiver.url, **settings) for home in homes]
        for started in [pool.submit(stack.enter_context, service) for service in services]:
            started.result()
        began, random = time.time_ns(), np.random.default_rng(0)
        spans = shop_spans(
            seconds=HISTORY_SECONDS + seconds,
            traces_per_second=traces_per_second,
            start_ns=began - HISTORY_SECONDS * SECOND,
            faults=[Fault("payment", HISTORY_SECONDS + fault_start, HISTORY_SECONDS + seconds)],
        )
        batch, side = (spans["end_ns"].to_numpy() - began) // BATCH_NS, random.integers(2, size=len(spans))
        bodies = [encoded(spans.filter(batch < 0))]
        post(services[0], bodies[0]).raise_for_status()
        for number in range(batch.max() + 1):
            time.sleep(max(began + (number + 1) * BATCH_NS - time.time_ns(), 0) / SECOND)
            halves = [encoded(spans.filter((batch == number) & (side == each))) for each in (0, 1)]
            for sent in (halves, halves[::-1]) if number % 5 == 0 else (halves,):
                for reply in pool.map(post, services, sent):
                    reply.raise_for_status()
            bodies += halves
        wait_for(lambda: all(map(is_drained, services)) and receiver.announced)
        # Each has then seen the fault too, and had its chance to announce it again.
        end = to_ns(receiver.announced[0][1]["end"]) / SECOND
        wait_for(lambda: all(figures(each)["graphsvc_watcher_searched_until_seconds"] >= end for each in services))
        errors = sum(figures(each)["graphsvc_watcher_errors_total"] for each in services)
        for service in services:
            service.process.terminate()
    with graphsvc.open(store) as graph:
        incidents = [each.incident for each in graph.incidents()]
        stored = graph.status().nodes["Diagnosis"]
    return differences(store, bodies, folder) | {
        "errors": int(errors),
        "incidents": stored,
        "causes": [each.causes[0].name for each in incidents],
        "announcements": len(receiver.announced),
        "unannounced": len({each.id for each in incidents} - {each["id"] for _, each in receiver.announced}),
    }


@contextmanager
def size_limit(service, size):
    """No file of the service's can be written past `size`, which fails as a full disk does and needs no privileges."""
    limit = resource.prlimit(service.worker.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(service.worker.pid, resource.RLIMIT_FSIZE, (size, limit[1]))
    yield
    with suppress(ProcessLookupError):
        resource.prlimit(service.worker.pid, resource.RLIMIT_FSIZE, limit)


def full_disk(store, folder, fillers, *, requests, traces, seconds=0):
    """Each filler takes the disk's room for `seconds`, just as acknowledged requests are about to be stored."""
    acknowledged, refusals, recoveries, failures = [], Counter(), [], []
    samples = (encoded(shop_spans(seconds=1, traces_per_second=traces, seed=seed)) for seed in count())

    def send():
        body = next(samples)
        if (reply := post(service, body)).is_success:
            acknowledged.append(body)
        return reply

    def failed_writes():
        with suppress(httpx.TransportError):
            return figures(service)["graphsvc_intake_failed_writes_total"]

    with Service(store, folder) as service, graphsvc.open(store) as graph:
        send()
        wait_for(lambda: is_drained(service))
        for filler in fillers:
            before = failed_writes()
            with ExitStack() as full:
                with graph.store.session():  # holds the write back
                    for _ in range(requests):
                        send().raise_for_status()
                    full.enter_context(filler(service))
                wait_for(lambda before=before: failed_writes() not in (before, None) or is_drained(service))
                failures.append(not is_drained(service))
                time.sleep(seconds)
                reply = send()
                refusals[reply.status_code, reply.headers.get("Retry-After")] += 1
            freed = time.monotonic()
            wait_for(lambda: send().is_success)
            wait_for(lambda: is_drained(service), 600)
            recoveries.append(time.monotonic() - freed)
    outcome = {"failed": sum(failures), "replies": dict(refusals), "recovery_seconds": max(recoveries)}
    return differences(store, acknowledged, folder) | outcome
