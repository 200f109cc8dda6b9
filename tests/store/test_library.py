import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import graphsvc
from graphsvc.model.errors import QueryError
from graphsvc.model.window import SECOND
from graphsvc.store import Change, Limits, library
from graphsvc.store.schema import ENTITY, WAS_DERIVED_FROM
from tests.metric_samples import pod, put
from tests.recording_samples import early_hog
from tests.span_samples import START_NS, Fault, shop_spans

MANUAL = Path(__file__).parents[2] / "docs" / "queries.md"
EX = "http://example.org/"
RUN = """document
prefix ex <http://example.org/>
entity(ex:raw) entity(ex:clean) agent(ex:pipeline)
activity(ex:wash, 2024-05-01T12:00:41Z, 2024-05-01T12:00:44Z)
used(ex:wash, ex:raw, -) wasGeneratedBy(ex:clean, ex:wash, 2024-05-01T12:00:43Z)
wasAssociatedWith(ex:wash, ex:pipeline, -)
endDocument"""
WINDOWS = [
    {},
    {"start": "2024-05-01T12:00:40Z", "end": "2024-05-01T12:00:50Z"},
    {"start": "2024-05-01T20:00:40+08:00", "end": "2024-05-01T20:00:50+08:00"},
]


def test_every_query_gives_the_same_rows_on_both_stores(embedded, neo4j_store, tmp_path):
    fault = Fault("payment", 40, 60, "error")
    spans = shop_spans(seconds=60, traces_per_second=3, faults=[fault])
    (tmp_path / "run.provn").write_text(RUN)
    given = {"trace_id": spans["trace_id"][0].as_py(), "service": "payment", "text": "RAW", "id": EX + "clean"}
    recorded = early_hog(tmp_path / "hog", start_ns=fault.window().start_ns)
    given |= {"run": "urn:graphsvc:run:hog", "cell": 4}

    def answers(graph):
        graph.load(spans, tmp_path / "run.provn")
        graph.load(pa.table({"time": [fault.window().start], "message": ["paid"], "trace_id": [given["trace_id"]]}))
        graph.diagnose(fault.window().start, fault.window().end)
        put(graph, *pod("payment", 1))
        graph.mark("confirmed", start=fault.window().start, end=fault.window().end)
        graph.load(recorded)
        found = {}
        for name, query in library.queries().items():
            takes = {parameter.name for parameter in query.parameters}
            values = given | {"id": EX + "raw"} if name == "impact" else given
            whole, utc, offset = (
                graph.query(name, {key: value for key, value in (values | window).items() if key in takes}).rows
                for window in WINDOWS
            )
            assert whole and utc and utc == offset, name
            found[name] = whole, utc
        for name, query in library.queries("internal").items():
            times = {"start": WINDOWS[2]["start"], "running_at": "earliest"}
            values = {
                each.name: times.get(each.name, "latest") if each.type in ("time", "nanoseconds") else given[each.name]
                for each in query.parameters
            }
            found[f"internal/{name}"] = sorted(
                graph.store.query(query.text, query.bind(values), Limits()).rows, key=str
            )
        return found

    with graphsvc.open(neo4j_store) as server:
        ours, theirs = answers(embedded), answers(server)
    assert [name for name in ours if ours[name] != theirs[name]] == []
    assert [row[0] for row in ours["lineage"][0]] == [EX + "raw", EX + "wash"]
    assert len(ours["window_subgraph"][0]) == 180 * 12


CHAIN = [(n + 1, n) for n in range(5000)]
DIAMONDS_AND_CYCLES = [(n + step, n) for n in range(300) for step in (1, 2, 3) if n + step <= 300]
DIAMONDS_AND_CYCLES += [(n, n + 10) for n in range(0, 300, 10)]
SHALLOW = [edge for edge in DIAMONDS_AND_CYCLES if max(edge) <= 150]  # within the engine's own reach


@pytest.mark.parametrize("edges", [CHAIN, DIAMONDS_AND_CYCLES, SHALLOW], ids=["chain", "diamonds", "shallow"])
def test_lineage_and_impact_are_complete(graph, edges):
    ids = [f"{EX}{n:04}" for n in range(max(max(edges)) + 1)]
    change = Change()
    change.create(ENTITY, pa.table({"id": ids}))
    links = pa.Table.from_pylist([{"source": ids[source], "target": ids[target]} for source, target in edges])
    change.link(WAS_DERIVED_FROM, ENTITY, ENTITY, links)
    graph.store.write(lambda reader: change)
    assert [row[0] for row in graph.query("lineage", {"id": ids[-1]}, limits=Limits(seconds=15)).rows] == ids[:-1]
    assert [row[0] for row in graph.query("impact", {"id": ids[0]}, limits=Limits(seconds=15)).rows] == ids[1:]


def test_every_query_is_listed_and_documented(cli):
    names = [row[0] for row in json.loads(cli("cypher", "--list", "--json").out)["rows"]]
    assert "lineage" in names
    assert [name for name in names if f"| `{name}` |" not in MANUAL.read_text()] == []


DIFFERENCES = {  # Neo4j's answer, then the embedded engine's
    "RETURN [10, 20][1]": (20, 10),
    "RETURN substring('abc', 1, 1)": ("b", "a"),
    "MATCH (s:Span {service: 'none'}) RETURN sum(s.duration_ns)": (0, None),
    "MATCH (n:Service:Trace) RETURN count(n)": (0, 12),
    "MATCH (n:Service) RETURN DISTINCT labels(n)": (["Service"], "Service"),
    "MATCH (n:Unknown) RETURN count(n)": (0, QueryError),
    "MATCH (n:Service) RETURN n.unknown": (None, QueryError),
    "MATCH (n:Service) RETURN stDev(1)": (0, QueryError),
    "RETURN [x IN [1] | x + 1]": ([2], QueryError),
    "CALL { RETURN 1 AS one } RETURN one": (1, QueryError),
    "WITH {key: 1} AS map RETURN map['key']": (1, QueryError),
    "RETURN toInteger('1')": (1, QueryError),
    "RETURN CAST('1' AS INT64)": (QueryError, 1),
    "RETURN round(1.4)": (1, QueryError),
    "RETURN round(1.4, 0)": (1, 1),
    "MATCH (s:Span) RETURN s.start_time.hour": (12, QueryError),
    "MATCH (s:Span) RETURN date_part('hour', s.start_time)": (QueryError, 12),
    "MATCH (s:Span) RETURN s.start_time + duration('PT30M') > s.end_time": (True, QueryError),
    "MATCH (s:Span) RETURN s.start_time + interval('30 minutes') > s.end_time": (QueryError, True),
    "MATCH (s:Span) RETURN count(DISTINCT date(s.start_time))": (1, QueryError),
    "MATCH (s:Span) RETURN count(DISTINCT date_trunc('day', s.start_time))": (QueryError, 1),
    "WITH 1 AS one ORDER BY one RETURN one": (1, QueryError),
}


def test_the_manuals_differences_hold(graph):
    graph.load(shop_spans(seconds=1))

    def answer(query):
        try:
            return graph.query(query).rows[0][0]
        except QueryError:
            return QueryError

    expected = {query: answers[graph.store.engine == "embedded"] for query, answers in DIFFERENCES.items()}
    assert {query: answer(query) for query in DIFFERENCES} == expected


def test_text_is_a_time_where_it_is_compared_with_one(graph):
    spans = shop_spans(seconds=2, traces_per_second=1)
    graph.load(spans.set_column(spans.column_names.index("operation"), "operation", [["at 2024-05-01T12:00Z"] * 26]))

    def count(condition, value=None):
        return graph.query(f"MATCH (s:Span) WHERE {condition} RETURN count(*)", {"value": value}).rows[0][0]

    later = count(f"s.start_ns >= {START_NS + SECOND}")
    assert 0 < later < 26
    moment = "2024-05-01T13:00:01+01:00"
    assert count(f"s.start_time >= '{moment}'") == count(f"'{moment}' <= s.start_time") == later
    for value in (moment, pd.Timestamp(moment), np.datetime64("2024-05-01T12:00:01", "ns")):
        assert count("s.start_time >= $value", value) == later
    for value in ("2024-05-01", date(2024, 5, 1)):
        assert count("s.start_time >= $value AND s.end_time < '2024-05-02'", value) == 26
    assert count("s.operation CONTAINS $value", "2024-05-01T12:00Z") == 26
    assert count("s.operation <> $value", "2024-05-01T12:00Z") == 26

    starts = spans["start_ns"].to_numpy()
    assert count("s.start_ns = $value", starts.min()) == 1
    for many in (np.array, pd.Series, set):
        assert count("s.start_ns IN $value", many(starts)) == count("s.status IN $value", many(["ok", "unset"])) == 26


def test_lineage_tells_an_unknown_id_from_one_with_no_sources(graph, tmp_path):
    (tmp_path / "run.provn").write_text(RUN)
    graph.load(tmp_path / "run.provn")
    assert graph.query("lineage", {"id": EX + "raw"}).rows == []
    for name in ("lineage", "impact"):
        with pytest.raises(QueryError, match=r"no entity or activity 'ex:raw'.*find"):
            graph.query(name, {"id": "ex:raw"})


def test_a_trace_is_found_by_its_id_as_its_file_wrote_it(graph, tmp_path):
    (file := tmp_path / "spans.csv").write_text("trace_id,span_id,start,end\n8CE8,1,1700000000,1700000001\n")
    graph.load(file)
    ids = ("8CE8", "8ce8".zfill(32), "1" + "8ce8".zfill(32))
    assert [len(graph.query("trace_spans", {"trace_id": id}).rows) for id in ids] == [1, 1, 0]


def test_a_windows_bounds_as_people_type_them(embedded):
    embedded.load(shop_spans(seconds=1))
    assert embedded.query("services", {"start": "20240501", "end": 202405011201}) == embedded.query("services")
    with pytest.raises(graphsvc.GraphsvcError, match="NaT is not a time"):
        embedded.diagnose(pd.NaT)
