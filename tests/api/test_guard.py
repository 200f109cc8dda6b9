import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

import graphsvc
from graphsvc.api import Settings, create_app, lanes
from graphsvc.model.errors import StoreError
from graphsvc.store import QueryResult
from tests.live.intake_support import PROTOBUF, wait_for
from tests.live.resilience_support import encoded
from tests.span_samples import shop_spans


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as stack:

        def start(**settings):
            graph = stack.enter_context(graphsvc.open(tmp_path / "store"))
            app = create_app(graph, Settings(token_file=tmp_path / "token", **settings))
            return stack.enter_context(TestClient(app, "http://localhost", headers={"Authorization": "Bearer read"}))

        yield start


@pytest.mark.parametrize("given", [{}, {"token": "a"}, {"send_token": "b"}, {"token": "a", "send_token": "b"}])
def test_each_token_opens_its_own_routes(serve, tmp_path, given):
    client = serve(**given)

    def opens(token):
        headers = {"Authorization": f"Bearer {token.strip()}"}
        responses = client.get("/incidents", headers=headers), client.post("/v1/traces", json={}, headers=headers)
        return [response.status_code for response in responses]

    if given.keys() == {"token"}:
        assert opens("a") == [200, 200]
    else:
        assert opens(given.get("token") or (tmp_path / "token").read_text()) == [200, 401]
        assert opens(given.get("send_token") or (tmp_path / "send-token").read_text()) == [401, 200]


def test_only_our_own_pages_may_call(serve):
    client = serve(token="read", allowed_hosts="rca.test")
    own = ["http://localhost", "https://RCA.test"]
    for origin in (*own, "null", "", "http://localhost:3000", "https://other.test", "https://rca.test:8443"):
        assert client.get("/incidents", headers={"Origin": origin}).status_code == (200 if origin in own else 403)


def test_the_rate_of_reading_is_limited(serve):
    client = serve(token="read", requests_per_second=0.001)
    assert client.get("/status", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert client.get("/status").status_code == 200
    refused = client.get("/status")
    assert refused.status_code == 429
    assert 0 < int(refused.headers["Retry-After"]) <= 1000
    assert client.get("/health").status_code == client.post("/v1/traces", json={}).status_code == 200


def test_each_kind_of_route_has_its_size_limit(serve):
    client = serve(token="read", max_body_bytes=100, max_intake_bytes=200, max_table_bytes=300)
    for path, limit in {"/rca": 100, "/prov": 200, "/localize": 300}.items():
        assert [client.post(path, content=" " * size).status_code == 413 for size in (limit, limit + 1)] == [
            False,
            True,
        ]


def test_nesting_is_limited(serve):
    client = serve(token="read")
    for depth, status in ((190, 400), (210, 422)):
        body = '{"query": "unknown", "parameters": {"a": ' + "[" * depth + "]" * depth + "}}"
        assert client.post("/cypher", content=body).status_code == status


def test_slow_queries_hold_up_nothing_else(serve, monkeypatch):
    monkeypatch.setattr(lanes, "WAITING", 44)
    client, release = serve(token="read"), threading.Event()
    monkeypatch.setattr(client.app.state.graph, "query", lambda *_, **__: release.wait(60) and QueryResult([], []))
    count = lanes.RUNNING + lanes.WAITING + 1  # more than the pool has threads
    with ThreadPoolExecutor(count) as pool:
        asked = [pool.submit(client.post, "/cypher", json={"query": "RETURN 1"}) for _ in range(count)]
        try:
            assert next(as_completed(asked)).result().status_code == 429
            assert {client.get(path).status_code for path in ("/ready", "/metrics", "/incidents")} == {200}
            assert client.post("/v1/traces", json={}).status_code == 200
            assert sum(each.done() for each in asked) == 1
        finally:
            release.set()
    assert sum(each.result().status_code == 200 for each in asked) == count - 1


def test_intake_goes_on_while_a_real_query_holds_the_store_and_a_job_trains(serve):
    client, spans = serve(token="read", query_seconds=2), encoded(shop_spans(seconds=1))
    endless = "UNWIND range(1, 1000000) AS a UNWIND range(a, a + 100000) AS b RETURN sum(b % 7)"
    store, job = client.app.state.graph.store, client.post("/train").headers["Location"]
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(client.post, "/cypher", json={"query": endless})
        wait_for(lambda: store._worker._mutex.locked() and store._sessions)
        assert [client.post("/v1/traces", content=spans, headers=PROTOBUF).status_code for _ in range(3)] == [200] * 3
        assert (query.done(), client.get(job).json()["state"]) == (False, "running")
    assert "limit" in query.result().json()["error"]


def test_readiness_follows_the_store(serve, monkeypatch):
    def fail():
        raise StoreError("a private address")

    client = serve(token="read")
    with monkeypatch.context() as patch:
        patch.setattr(client.app.state.graph.store, "revision", fail)
        answer = client.get("/ready")
        assert (answer.status_code, "private" in answer.text) == (503, False)
        assert client.get("/health").status_code == 200
    client.get("/ready")
    assert client.get("/ready").status_code == 200
