import json
import time
from itertools import product

import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from graphsvc.api import Settings, create_app
from graphsvc.api.export import FORMATS
from graphsvc.api.localize import Kpi
from graphsvc.export.files import DM_FORMATS, RDF_FORMATS
from graphsvc.live.jobs import INTERRUPTED


def serving(graph):
    app = create_app(graph, Settings(token="right"))
    return TestClient(app, "http://localhost", headers={"Authorization": "Bearer right"})


@pytest.fixture
def client(graph, shop_run):
    graph.load(shop_run.traces)
    with serving(graph) as client:
        yield client


def test_incidents_are_listed_and_judged(client, shop_run):
    window = {key: shop_run.injections[0].to_dict()[key] for key in ("start", "end")}
    [found] = client.post("/rca", json=window).json()["incidents"]
    assert client.get("/incidents").json() == {"incidents": [found | {"verdict": None}], "next_offset": None}
    assert client.get("/incidents", params={"end": "2000-01-01"}).json()["incidents"] == []
    path = f"/incidents/{found['id']}"
    for verdict in ("false-alarm", "confirmed"):
        answer = client.post(f"{path}/verdict", json={"verdict": verdict}).json()
        assert answer == client.get(path).json() == found | {"verdict": verdict}
    assert client.post(f"{path}/verdict", json={"verdict": "maybe"}).status_code == 422
    assert client.post("/incidents/none/verdict", json={"verdict": "confirmed"}).status_code == 404
    assert client.get("/incidents?from=1").json() == {"error": "from: no such parameter"}


def test_traces_are_paged_read_followed_and_exported(client):
    traces, offset, total = [], 0, client.get("/status").json()["nodes"]["Trace"]
    while offset is not None:
        page = client.get("/traces", params={"limit": total // 3, "offset": offset}).json()
        traces, offset = traces + page["traces"], page["next_offset"]
    assert len({each["trace_id"] for each in traces}) == len(traces) == total
    assert traces == sorted(traces, key=lambda each: -each["start_ns"])
    assert client.get("/traces", params={"start": traces[2]["start_ns"]}).json()["traces"] == traces[:3]

    longest = max(traces, key=lambda each: each["spans"])
    id = longest["trace_id"]
    spans = client.get(f"/traces/{id.upper()}").json()["spans"]
    assert len(spans) == longest["spans"]
    assert client.get("/traces/0").status_code == 404

    root, *others = (f"urn:graphsvc:span:{id}:{span['span_id']}" for span in spans)
    assert set(others) <= {node["id"] for node in client.get("/impact", params={"id": root}).json()["nodes"]}
    assert root in {node["id"] for node in client.get("/lineage", params={"id": others[-1]}).json()["nodes"]}

    assert FORMATS.keys() == (DM_FORMATS | RDF_FORMATS).keys()
    for format in ("prov-json", "ntriples"):
        answer = client.get("/export", params={"trace_id": id, "format": format})
        assert all(span["span_id"] in answer.text for span in spans)
        assert int(answer.headers["Content-Length"]) == len(answer.content)
    assert client.get("/export?trace_id=1").status_code == 400


def ended(client, started):
    assert started.status_code == 202
    deadline = time.monotonic() + 240
    while (job := client.get(started.headers["Location"]).json())["state"] == "running":
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return job


def test_training_runs_in_the_background(graph, tmp_path):
    metrics = tmp_path / "metrics.csv"
    metrics.write_text("time,cpu\n" + "".join(f"{1714566600 + 10 * n},{50 + n * 7 % 5}\n" for n in range(600)))
    graph.load(metrics)
    with serving(graph) as client:
        assert client.post("/train", json={"size": "huge"}).status_code == 400
        started = client.post("/train", json={"seed": 3})
        assert client.post("/train").status_code == 409
        job = ended(client, started)
        assert (job["state"], job["error"], job["models"][0]["seed"]) == ("succeeded", None, 3)
        assert client.get("/status").json()["nodes"]["Model"] == len(job["models"])

        started = client.post("/train")
        with serving(graph) as other:
            assert other.get(started.headers["Location"]).json()["state"] == "running"
    with serving(graph) as restarted:
        assert restarted.get(f"/jobs/{job['id']}").json() == job
        job = ended(restarted, started)
        assert (job["state"], job["error"]) == ("failed", INTERRUPTED)
        assert restarted.get(f"/jobs/{'0' * 32}").status_code == 404


def test_localize_takes_a_table_larger_than_other_bodies(embedded, monkeypatch):
    leaves = product(range(20), range(20), range(20))
    rows = [f"cdn{a},{'x' * 150}{b},isp{c},{20 if a == 3 else 100},100\n" for a, b, c in leaves]
    body = json.dumps({"csv": "cdn,url,isp,real,predict\n" + "".join(rows), "measure": "real", "forecast": "predict"})
    assert len(body) > Settings().max_body_bytes
    client = serving(embedded)
    monkeypatch.setattr(Kpi, "parse", None)  # in this process, that would stall intake
    assert client.post("/localize", content=body).json()["causes"][0]["element"] == {"cdn": "cdn3"}
    refusals = [client.post("/localize", content=wrong) for wrong in (body[:-1], body.replace('"real"', '"other"'))]
    assert [each.status_code for each in refusals] == [422, 400]
    assert "other" in refusals[1].json()["error"]


def test_metrics_count_by_route(embedded):
    with serving(embedded) as client:
        for path in ("/jobs/a", "/jobs/b"):
            client.get(path)
        samples = [
            each for family in text_string_to_metric_families(client.get("/metrics").text) for each in family.samples
        ]
    [counted] = [each for each in samples if each.name == "graphsvc_http_requests_total"]
    assert (counted.labels, counted.value) == ({"method": "GET", "route": "/jobs/{id}", "status": "404"}, 2)
    assert {"intake", "watcher", "training"} <= {each.name.split("_")[1] for each in samples}
