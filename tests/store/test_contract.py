"""What every store promises. Each test runs on both engines."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pytest

import graphsvc
from graphsvc.model.errors import QueryError
from graphsvc.store import Change, Limits
from graphsvc.store.schema import SERVICE, SPAN, WAS_ASSOCIATED_WITH, WAS_INFORMED_BY
from tests.graph_contents import contents
from tests.store.wishes import write

NOON = datetime(2024, 5, 1, 12, 0, 0, 123456, UTC)


def table(*rows):
    return pa.Table.from_pylist(list(rows))


def chain(graph, length):
    ids = [f"s{i}" for i in range(length)]
    edges = pa.table({"source": ids[1:], "target": ids[:-1]})
    write(graph.store, ("create", SPAN, pa.table({"id": ids})), ("link", WAS_INFORMED_BY, SPAN, SPAN, edges))


def test_values_come_back_as_written(graph):
    rows = [
        {"id": "a", "operation": 'it\'s "é"\\\n\0😀', "start_time": NOON, "start_ns": 2**62, "attributes": ["k=v", ""]},
        {"id": "b", "operation": "", "start_time": NOON.replace(year=1950), "start_ns": -1, "attributes": []},
        {"id": "c", "operation": None, "start_time": None, "start_ns": None, "attributes": None},
    ]
    write(graph.store, ("create", SPAN, table(rows[2], *rows).slice(1)))
    assert graph.store.nodes(SPAN, columns=tuple(rows[0])).sort_by("id").to_pylist() == rows


def test_an_update_replaces_every_property(graph):
    write(
        graph.store, ("create", SPAN, table({"id": "a", "operation": "old", "kind": "client", "attributes": ["k=v"]}))
    )
    write(graph.store, ("update", SPAN, table({"id": "a", "operation": "new", "start_time": NOON})))
    [row] = graph.store.nodes(SPAN, ["a", "unknown"]).to_pylist()
    assert {k: v for k, v in row.items() if v is not None} == {
        "id": "a",
        "kinds": ["Activity"],
        "operation": "new",
        "start_time": NOON,
    }


def test_deleting_a_node_takes_its_relationships_and_frees_its_id(graph):
    chain(graph, 4)
    write(graph.store, ("delete", SPAN, ["s1", "unknown"]), ("create", SPAN, table({"id": "s1", "operation": "again"})))
    found = contents(graph.store)
    assert [(edge["source"], edge["target"]) for edge in found["WAS_INFORMED_BY"]] == [("s3", "s2")]
    assert [span["operation"] for span in found["Span"]] == [None, "again", None, None]


def test_unlinking_takes_one_type_from_the_given_nodes(graph):
    chain(graph, 3)
    edge = table({"source": "s1", "target": "x"})
    write(graph.store, ("create", SERVICE, table({"id": "x"})), ("link", WAS_ASSOCIATED_WITH, SPAN, SERVICE, edge))
    write(graph.store, ("unlink", WAS_INFORMED_BY, SPAN, ["s1"]))
    assert graph.store.edge_counts() == {"WAS_INFORMED_BY": 1, "WAS_ASSOCIATED_WITH": 1}


def test_a_failed_write_leaves_nothing(graph):
    chain(graph, 2)
    before, revision = contents(graph.store), graph.store.revision()
    with pytest.raises(graphsvc.GraphsvcError):
        write(graph.store, ("create", SERVICE, table({"id": "x"})), ("create", SPAN, table({"id": "s0"})))
    assert (contents(graph.store), graph.store.revision()) == (before, revision)


def test_the_revision_follows_the_contents(graph):
    first = graph.store.revision()
    write(graph.store)
    assert graph.store.revision() == first
    chain(graph, 2)
    assert graph.store.revision() != first


def test_writers_take_turns(store):
    def count_up(reader):
        change, stored = Change(), reader.nodes(SPAN)
        change.put(SPAN, table({"id": "n", "start_ns": sum(stored["start_ns"].to_pylist()) + 1}), stored)
        return change

    def work(_):
        with graphsvc.open(store) as graph:
            for _ in range(3):
                graph.store.write(count_up)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    with graphsvc.open(store) as graph:
        assert graph.query("MATCH (s:Span) RETURN s.start_ns").rows == [[9]]


@pytest.mark.parametrize("time", [NOON.astimezone(timezone(timedelta(hours=8))), "2024-05-01T20:00:00.123456+08:00"])
@pytest.mark.parametrize("value", ["$t", "datetime($t)"])
def test_a_time_with_an_offset_is_the_same_instant(graph, time, value):
    write(graph.store, ("create", SPAN, table({"id": "a", "start_time": NOON})))
    query = f"MATCH (s:Span) WHERE s.start_time >= {value} AND s.start_time <= {value} RETURN s.start_time"
    assert graph.query(query, {"t": time}).rows == [[NOON]]
    assert graph.query("RETURN datetime('2024-05-01T08:30:00.123456-03:30')").rows == [[NOON]]


def test_an_integer_past_64_bits_is_refused(graph):
    with pytest.raises(QueryError, match="64 bits"):
        graph.query("RETURN $x", {"x": [2**63]})


def test_nodes_relationships_and_paths_are_plain_values(graph):
    chain(graph, 2)
    nodes = [{"_label": "Span", "id": id, "kinds": ["Activity"]} for id in ("s1", "s0")]
    edge = {"_type": "WAS_INFORMED_BY"}
    result = graph.query("MATCH p = (a:Span)-[r:WAS_INFORMED_BY]->(:Span) RETURN a, r, p, type(r) AS t")
    assert result.columns == ["a", "r", "p", "t"]
    assert result.rows == [[nodes[0], edge, {"nodes": nodes, "relationships": [edge]}, "WAS_INFORMED_BY"]]


def test_a_long_path_is_followed_to_its_end(graph):
    chain(graph, 200)
    assert graph.query("MATCH (:Span {id: 's199'})-[:WAS_INFORMED_BY*]->(s) RETURN count(s)").rows == [[199]]


def test_limits_give_a_message_and_never_a_short_answer(graph):
    chain(graph, 300)
    assert len(graph.query("MATCH (s:Span) RETURN s.id", limits=Limits(rows=300)).rows) == 300
    with pytest.raises(QueryError, match="more than 299 rows"):
        graph.query("MATCH (s:Span) RETURN s.id", limits=Limits(rows=299))
    slow = "MATCH (a:Span), (b:Span), (c:Span), (d:Span) WHERE size(a.id + d.id + b.id + c.id) > 99 RETURN count(*)"
    with pytest.raises(QueryError, match=r"limit of 0\.2 s"):
        graph.query(slow, limits=Limits(seconds=0.2))
    assert graph.query("RETURN 1").rows == [[1]]


@pytest.mark.parametrize("query", ["MATCH (s:Span RETURN s", "RETURN $missing", "no_such_query", "RETURN 'open"])
def test_a_wrong_query_gives_one_line(graph, query):
    with pytest.raises(QueryError) as error:
        graph.query(query)
    assert str(error.value) and "\n" not in str(error.value)
