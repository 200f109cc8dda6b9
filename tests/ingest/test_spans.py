import json
import random

import pytest

import graphsvc
from graphsvc.ingest import loader
from graphsvc.model.errors import InputError
from tests.graph_contents import contents
from tests.span_samples import shop_spans

CALLS = (
    "MATCH (a:Span)-[:WAS_INFORMED_BY]->(b:Span) RETURN a.operation AS callee, b.operation AS caller ORDER BY callee"
)


@pytest.fixture
def zipkin(tmp_path):
    def write(*spans):
        file = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        file.write_text(json.dumps([{"traceId": "00000000000000ab"} | span for span in spans]))
        return file

    return write


def span(id, name, service, parent=None, **more):
    times = {"timestamp": 1_714_564_800_000_000 + id, "duration": 50}
    parents = {"parentId": f"{parent:016x}"} if parent else {}
    return {"id": f"{id:016x}", "name": name, "localEndpoint": {"serviceName": service}} | times | parents | more


def test_loading_twice_changes_nothing(graph):
    spans = shop_spans(seconds=4)
    assert graph.load(spans, spans.slice(3, 40)).new["Span"] == len(spans)
    revision = graph.store.revision()
    assert graph.load(spans).new == {}
    assert graph.store.revision() == revision
    assert graph.status().relationships == {"WAS_INFORMED_BY": 240, "WAS_ASSOCIATED_WITH": 260}


@pytest.mark.parametrize("seed", range(2))
def test_the_order_and_grouping_of_spans_makes_no_difference(graph, embedded, seed):
    spans, shuffle = shop_spans(seconds=130, traces_per_second=0.1), random.Random(seed)
    embedded.load(spans)
    rows = shuffle.sample(range(len(spans)), len(spans))
    with graph.store.session():
        for start in range(0, len(rows), 50):
            graph.load(spans.take(rows[start : start + 60]))
    bounds = ["first_start_ns", "last_start_ns"]  # they only widen
    assert contents(graph.store, bounds) == contents(embedded.store, bounds)


def test_an_orphan_is_linked_when_its_parent_comes(graph, zipkin):
    graph.load(zipkin(span(2, "child", "b", parent=1)))
    assert graph.query(CALLS).rows == []
    graph.load(zipkin(span(1, "parent", "a")))
    assert graph.query(CALLS).rows == [["child", "parent"]]


def test_fragments_merge_across_loads(graph, zipkin):
    untimed = zipkin({"id": f"{2:016x}", "tags": {"late": "yes", "error": "boom"}})
    timed = zipkin(span(1, "parent", "a"), span(2, "child", "b", parent=1, tags={"early": "yes"}))
    for file in (untimed, timed):
        graph.load(file)
    query = """MATCH (s:Span {operation: 'child'})-[r:WAS_ASSOCIATED_WITH]->(v:Service)
               RETURN v.name, s.status, s.duration_ns, r.time = s.start_time, s.attributes"""
    [[*row, attributes]] = graph.query(query).rows
    assert row == ["b", "error", 50_000, True]
    assert {"early=yes", "late=yes"} <= set(attributes)
    revision = graph.store.revision()
    graph.load(timed, untimed)
    assert graph.store.revision() == revision


def test_a_child_of_a_shared_span_hangs_under_the_server_half(graph, zipkin):
    graph.load(zipkin(span(1, "client", "a", kind="CLIENT"), span(2, "work", "b", parent=1)))
    graph.load(zipkin(span(1, "server", "b", kind="SERVER", shared=True)))
    assert graph.query(CALLS).rows == [["server", "client"], ["work", "server"]]


def test_ids_that_join_to_the_same_text_stay_apart(graph, tmp_path):
    file = tmp_path / "spans.csv"
    file.write_text(
        "trace_id,span_id,service,start_ns,end_ns\n"
        + "".join(f"{ids},a b,1714564800000000001,1714564800000000002\n" for ids in ("x:y,z", "x,y:z"))
    )
    assert graph.load(file).new["Span"] == 2


def test_a_bad_file_stops_the_load_and_keeps_the_files_before_it(graph, zipkin):
    good, bad = zipkin(span(1, "kept", "a")), zipkin(span(2, "lost", "a"), span(3, "lost", "a"))
    bad.write_text(bad.read_text()[:-30])
    reported = []
    with pytest.raises(InputError, match=bad.name):
        graph.load(good, bad, on_loaded=reported.append)
    assert [loaded.source for loaded in reported] == [str(good)]
    assert graph.query("MATCH (s:Span) RETURN s.operation").rows == [["kept"]]


def test_a_folder_load_skips_other_files_and_the_store(zipkin, tmp_path):
    (tmp_path / "README.md").write_text("# Notes\n")
    graph = graphsvc.open(tmp_path / "store")
    graph.load(zipkin(span(1, "one", "a")))
    report = graph.load(tmp_path)
    assert (len(report.loaded), len(report.skipped)) == (1, 1)
    with pytest.raises(InputError, match="README"):
        graph.load(tmp_path / "README.md")
    with pytest.raises(InputError, match="No such file"):
        graph.load(tmp_path / "typo")


def test_rounds_and_batches_make_the_same_graph(graph, embedded, monkeypatch):
    spans = shop_spans(seconds=3)
    embedded.load(spans)
    monkeypatch.setattr(loader, "ROWS_PER_ROUND", 100)
    monkeypatch.setattr(graph.store, "batch_rows", 60)
    graph.load(spans.slice(0, 110), spans.slice(110))
    assert contents(graph.store) == contents(embedded.store)


def test_every_sample_file_loads(graph, data):
    report = graph.load(*(data / "formats" / name for name in ("otlp", "jaeger", "zipkin")))
    assert all("SOURCE" in reason or "LICENSE" in reason or "NOTICE" in reason for reason in report.skipped)
    revision = graph.store.revision()
    graph.load([loaded.source for loaded in report.loaded])
    assert graph.store.revision() == revision


def test_a_corrected_file_replaces_its_spans(graph, tmp_path):
    header = "trace_id,span_id,parent_id,service,start,duration_ms,status\na,1,,web,2024-03-15 11:00,500,OK\n"
    (file := tmp_path / "spans.csv").write_text(header + "a,2,,crat,2024-03-15 10:00,10000,ERROR\n")
    graph.load(file)
    file.write_text(header + "a,2,1,cart,2024-03-15 11:00,100,OK\n")
    graph.load(file)
    with graphsvc.open(tmp_path / "expected") as expected:
        expected.load(file)
        assert contents(graph.store, ["Service"]) == contents(expected.store, ["Service"])
