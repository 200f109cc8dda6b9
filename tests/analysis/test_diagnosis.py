from datetime import timedelta, timezone

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import graphsvc
from graphsvc.analysis import traces
from graphsvc.ingest.loader import write
from graphsvc.model.errors import UsageError
from graphsvc.model.logs import LogBatch
from graphsvc.model.spans import SPANS as SPAN_SCHEMA
from graphsvc.model.spans import SpanBatch
from graphsvc.model.window import ALL_TIME, SECOND, Window
from tests.graph_contents import contents
from tests.log_samples import shop_logs
from tests.span_samples import START_NS, Fault, shop_spans

FAULT = Fault("payment", 70, 100)
WINDOW = FAULT.window()
SPANS = shop_spans(seconds=180, traces_per_second=2, faults=[FAULT])


def test_a_diagnosis_is_written_back_once_with_what_it_used(graph):
    graph.load(SPANS)
    [incident] = graph.diagnose(WINDOW.start, WINDOW.end)
    assert incident.causes[0].name == "payment"
    query = """MATCH (a:Anomaly)<-[:WAS_DERIVED_FROM]-(d:Diagnosis)-[:WAS_INFLUENCED_BY {rank: 1}]->(s:Service)
               MATCH (d)-[:WAS_DERIVED_FROM]->(t:Trace)
               RETURN d.id, a.start_time, s.name, count(t) > 0"""
    assert graph.query(query).rows == [[incident.id, WINDOW.start, "payment", True]]
    revision = graph.store.revision()
    assert graph.diagnose(WINDOW.start, WINDOW.end) == [incident]
    assert graph.store.revision() == revision


def test_a_growing_fault_replaces_its_anomaly_and_diagnosis_and_keeps_its_id(graph):
    found = []
    for seconds in (85, 180, 180):
        graph.load(SPANS.slice(0, seconds * 26))
        [incident] = graph.diagnose()
        assert incident.causes[0].name == "payment"
        found.append(incident)
    assert found[0].id == incident.id and found[0].end < incident.end and found[1] == incident
    assert graph.query("MATCH (d:Diagnosis) RETURN d.id").rows == [[incident.id]]
    assert graph.status().nodes["Anomaly"] == 1


def test_nothing_wrong_gives_no_incident(graph, caplog):
    assert graph.diagnose() == []
    assert "load some data" in caplog.text
    graph.load(shop_spans(seconds=100, traces_per_second=2))
    assert graph.diagnose() == graph.diagnose(WINDOW.start, WINDOW.end) == []
    assert graph.diagnose("2001-01-01", "2001-01-02") == []
    assert "its data runs from 2024-05-01" in caplog.text


def test_one_trace_can_be_diagnosed(graph):
    graph.load(SPANS)
    trace_id = SPANS["trace_id"][80 * 26].as_py()
    assert graph.diagnose(trace_id=trace_id.upper())[0].causes[0].name == "payment"
    with pytest.raises(UsageError, match="no trace"):
        graph.diagnose(trace_id="ff")


def test_both_stores_agree_whatever_the_offset(embedded, neo4j_store):
    east = timezone(timedelta(hours=8))
    found = []
    with graphsvc.open(neo4j_store) as neo4j:
        for graph, zone in ((embedded, east), (neo4j, timezone(timedelta(0)))):
            graph.load(SPANS)
            window = [time.astimezone(zone).isoformat() for time in (WINDOW.start, WINDOW.end)]
            incidents = [graph.diagnose(*window, method=method) for method in ("auto", "self-time", "last-call")]
            found.append((incidents, graph.diagnose(), contents(graph.store)))
    assert found[0] == found[1]


def test_a_window_holds_the_whole_traces_that_overlap_it(graph):
    graph.load(SPANS)
    root = SPANS.slice(13 * 119, 13).sort_by("start_ns").to_pylist()[0]
    spans = traces.Traces(graph.store).overlapping(Window(root["end_ns"] - 1, root["end_ns"]))
    assert spans["trace_id"].to_pylist() == [root["trace_id"]] * 13


def test_a_sample_is_bounded_spread_and_outside_the_window(embedded):
    embedded.load(SPANS)
    with embedded.store.session():
        sample = traces.Traces(embedded.store).sample(ALL_TIME, outside=WINDOW, spans=1000)
    seconds = {(start - START_NS) // SECOND for start in sample["start_ns"].to_pylist()}
    assert 700 < len(sample) < 1300
    assert min(seconds) < 10 and max(seconds) > 170
    assert not seconds & set(range(72, 99))


@pytest.mark.parametrize(("spans", "blamed"), [("all", []), ("lost", []), ("none of stock", ["stock"])])
def test_logs_that_are_late_or_lost_are_no_fault(embedded, spans, blamed):
    logs, since = shop_logs(), START_NS + 570 * SECOND
    firsts = logs.group_by(["trace_id", "span_id", "service", "instance"]).aggregate([("time_ns", "min")])
    rows = []
    for row in firsts.to_pylist():
        start = row["time_ns_min"]
        if start < since or spans == "all" or row["service"] != "stock":
            parent = "gone" if spans == "lost" and start >= since and row["service"] == "orders" else None
            rows.append(row | {"start_ns": start, "end_ns": start + 1000, "operation": "serve", "parent_id": parent})
    arrived = logs.filter((pc.field("service") != "stock") | (pc.field("time_ns") < since))
    served = pa.Table.from_pylist([row | {"status": "ok"} for row in rows], SPAN_SCHEMA)
    write(embedded.store, [("test", LogBatch(arrived)), ("test", SpanBatch(served))])
    assert [incident.causes[0].name for incident in embedded.diagnose()] == blamed
