"""What was acknowledged reaches the store, whatever happens in between."""

import multiprocessing
import resource
import stat
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import grpc
import pyarrow as pa
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import graphsvc
from graphsvc.ingest import loader
from graphsvc.live import inbox, inbox_drain, inbox_entry
from graphsvc.live.decoders import LARGE_BYTES, Decoders
from graphsvc.live.inbox import inbox_folder
from graphsvc.live.inbox_round import Round
from graphsvc.live.intake import Intake
from graphsvc.live.intake_requests import TRACES
from graphsvc.model.errors import InputError, StoreError
from graphsvc.model.spans import SpanBatch
from tests.live.intake_support import PROTOBUF, Service, otlp_request, wait_for
from tests.span_samples import SPANS_PER_TRACE, shop_spans

ROOM = 1 << 30


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(inbox_drain, "GAP_SECONDS", 0.01)


def body(seed, traces=1, attributes=()):
    return otlp_request(shop_spans(seconds=traces, traces_per_second=1, seed=seed), attributes).SerializeToString()


def send(intake, seed, source="otlp", **more):
    intake.accept(source, TRACES.from_protobuf, partial(body, seed, **more))


def entries(graph):
    return sorted(inbox_folder(graph.store).glob("*.entry"))


def traces_in(graph):
    return graph.status().nodes.get("Span", 0) / SPANS_PER_TRACE


def test_waiting_requests_share_a_write_and_two_services_share_an_inbox(graph):
    first, second = Intake(graph.store, ROOM), Intake(graph.store, ROOM)
    for seed in range(6):
        send(first, seed)
        send(second, seed + 3)
    assert first.stats()["queue_entries"] == 12
    with first, second:
        wait_for(lambda: not entries(graph))
    assert traces_in(graph) == 9
    assert first.stats()["writes_total"] + second.stats()["writes_total"] == 1


def test_entries_are_private_and_masked(embedded):
    send(Intake(embedded.store, ROOM), 0, attributes={"http.request.header.authorization": "Bearer hunter2"})
    [entry] = entries(embedded)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (entry, entry.parent)] == [0o600, 0o700]
    [(_, batch)] = inbox_entry.decode(entry.read_bytes())
    stated = str(batch.table["attributes"].to_pylist())
    assert "authorization" in stated and "hunter2" not in stated


def test_bad_entries_block_no_others_and_are_kept(embedded, monkeypatch):
    def write(store, batches, real=loader.write):
        if any(source == "unstorable" for source, _ in batches):
            raise StoreError("no")
        return real(store, batches)

    monkeypatch.setattr(loader, "write", write)
    intake = Intake(embedded.store, ROOM)
    for seed in range(5):
        send(intake, seed, "unstorable" if seed == 3 else "otlp")
    damaged, newer, _, unstorable, _ = entries(embedded)
    damaged.write_bytes(damaged.read_bytes()[:-1])
    newer.write_bytes(newer.read_bytes().replace(b"inbox 1", b"inbox 2", 1))
    with intake:
        wait_for(lambda: entries(embedded) == [newer, unstorable])
    assert traces_in(embedded) == 2
    assert damaged.with_suffix(".damaged").exists()


CRASHING_DRAIN = """
import os, sys, time, graphsvc
from graphsvc.ingest import loader
from graphsvc.live.intake import Intake

def write(store, batches, real=loader.write):
    return os._exit(9) if any(source == "fatal" for source, _ in batches) else real(store, batches)

loader.write = write
with graphsvc.open(sys.argv[1]) as graph, Intake(graph.store, 1 << 30) as intake:
    while intake.stats()["queue_entries"] > 1:
        time.sleep(0.01)
"""


def test_an_entry_that_crashes_the_process_is_put_off(embedded):
    intake = Intake(embedded.store, ROOM)
    for seed, source in enumerate(["fatal", "otlp"]):
        send(intake, seed, source)
    fatal, _ = entries(embedded)
    command = [sys.executable, "-c", CRASHING_DRAIN, embedded.store.location]
    assert [subprocess.run(command, check=False).returncode for _ in range(3)] == [9, 9, 0]
    assert (entries(embedded), traces_in(embedded)) == ([fatal], 1)


def test_large_requests_are_decoded_by_a_process_that_is_replaced_when_it_dies():
    before, large = set(multiprocessing.active_children()), body(0, traces=50)
    with closing(Decoders()) as decoders:
        meanwhile = decoders.prepare("otlp", TRACES.from_protobuf, large)
        wait_for(decoders.started)
        assert decoders.prepare("otlp", TRACES.from_protobuf, large) == meanwhile
        with pytest.raises(InputError, match="malformed OTLP traces"):
            decoders.prepare("otlp", TRACES.from_protobuf, b"x" * LARGE_BYTES + b"\xff")
        for decoder in set(multiprocessing.active_children()) - before:
            decoder.kill()
        with pytest.raises(StoreError, match="starts again"):
            decoders.prepare("otlp", TRACES.from_protobuf, large)
        assert decoders.prepare("otlp", TRACES.from_protobuf, large).counts == {"spans": 50 * SPANS_PER_TRACE}


@settings(max_examples=8, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.integers(5, 60), st.lists(st.integers(1, 3), min_size=1, max_size=4))
def test_a_round_ends_with_a_block_and_the_rest_follows(room, sizes):
    waiting = {
        Path(str(seed)): shop_spans(seconds=size, traces_per_second=1, seed=seed) for seed, size in enumerate(sizes)
    }
    sent, written, unfinished = pa.concat_tables(waiting.values()), [], {}
    while waiting:
        taken = Round(room, unfinished)
        for entry in list(waiting):
            if not taken.is_full:
                taken.add(entry, [("otlp", SpanBatch(waiting[entry]))])
                if entry not in taken.unfinished:
                    del waiting[entry]
        written += [batch.table for _, batch in taken.batches()]
        unfinished = taken.unfinished
    assert {len(table) for table in written[:-1]} <= {room}
    assert pa.concat_tables(written).equals(sent)


def test_requests_that_cross_blocks_are_stored_whole(embedded, monkeypatch):
    monkeypatch.setattr("graphsvc.store.embedded.store.BLOCK_ROWS", 30)
    intake = Intake(embedded.store, ROOM)
    for seed in range(3):
        send(intake, seed, traces=2)
    with intake:
        wait_for(lambda: not entries(embedded))
    assert intake.stats()["writes_total"] == 3
    assert embedded.status().relationships == {"WAS_INFORMED_BY": 72, "WAS_ASSOCIATED_WITH": 78}


def test_the_service_keeps_the_engine_open_but_gives_way(embedded):
    with Intake(embedded.store, ROOM) as intake, graphsvc.open(embedded.store.location) as other:
        send(intake, 0)
        wait_for(lambda: not entries(embedded))
        stamp = Path(embedded.store.location, "engine", "stamp.json")
        assert not stamp.exists()
        assert traces_in(other) == 1
        assert stamp.exists()


def test_a_nearly_full_disk_is_left_to_the_store(embedded, monkeypatch):
    with Intake(embedded.store, ROOM) as intake:
        assert intake.ready
        monkeypatch.setattr(inbox, "SPARE_DISK_BYTES", 1 << 62)
        assert not intake.ready
        with pytest.raises(StoreError, match="disk is full"):
            send(intake, 0)


def test_a_full_disk_a_full_inbox_and_a_kill_lose_nothing(tmp_path):
    store, room = tmp_path / "store", 4 * inbox.MIN_ENTRY_BYTES
    with Service(store, tmp_path, max_queue_bytes=room) as service, graphsvc.open(store) as graph:

        def post(content):
            return service.http.post("/v1/traces", content=content, headers=PROTOBUF)

        with graph.store.session():  # as a slow query does
            limit = resource.prlimit(service.worker.pid, resource.RLIMIT_FSIZE)
            resource.prlimit(service.worker.pid, resource.RLIMIT_FSIZE, (1000, limit[1]))
            refusal = post(body(9))
            assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "2")
            assert "can't write to the inbox" in Status.FromString(refusal.content).message
            resource.prlimit(service.worker.pid, resource.RLIMIT_FSIZE, limit)

            assert [post(body(seed)).status_code for seed in range(4)] == [200] * 4
            refusal = post(body(4))
            assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "2")
            address = f"127.0.0.1:{service.grpc_port}"
            with grpc.insecure_channel(address) as channel, pytest.raises(grpc.RpcError) as failure:
                channel.unary_unary(f"/{TRACES.service}/Export")(body(4), metadata=list(service.headers.items()))
            assert failure.value.code() == grpc.StatusCode.UNAVAILABLE
            status = Status.FromString(dict(failure.value.trailing_metadata())["grpc-status-details-bin"])
            assert RetryInfo.FromString(status.details[0].value).retry_delay.seconds == 2
            service.kill()
        assert traces_in(graph) == 0
        service.start()
        wait_for(lambda: not entries(graph))
        assert traces_in(graph) == 4
        wait_for(lambda: post(body(4)).is_success)
    with graphsvc.open(store) as graph:
        assert traces_in(graph) == 5  # a clean stop writes what waits
