"""Small writes into a larger embedded store, as a service makes them."""

import logging
from datetime import UTC, datetime
from random import Random

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.model.errors import StoreError
from graphsvc.store.base import EDGE_PATTERNS
from graphsvc.store.embedded import budget, database, engine
from graphsvc.store.schema import SERVICE, SPAN, WAS_ASSOCIATED_WITH, WAS_INFORMED_BY
from graphsvc.store.types import INTEGER, TEXT
from tests.graph_contents import contents
from tests.store.wishes import NAMES, granted, wishes, write

PAIRS = pa.schema({"source": TEXT, "target": TEXT})
COUNT = pa.schema({"n": INTEGER})


def calls(store, *rows):
    write(store, ("link", WAS_INFORMED_BY, SPAN, SPAN, pa.Table.from_pylist(list(rows))))


@pytest.fixture
def store(embedded, caplog):
    """A rebuild would hide any fault of the engine, so there must be none."""
    with caplog.at_level(logging.WARNING), embedded.store.lingering(), embedded.store.session():
        write(embedded.store, ("create", SPAN, pa.table({"id": [f"s{i}" for i in range(5000)]})))
        yield embedded.store
    assert not caplog.get_records("call")


@pytest.fixture
def statements(monkeypatch):
    seen, run = [], database.run
    monkeypatch.setattr(database, "run", lambda connection, *given: seen.append(given[0]) or run(connection, *given))
    return seen


def test_any_changes_reads_and_checkpoints_leave_the_right_relationships(store):
    @settings(max_examples=25)
    @given(wishes, st.sets(st.integers(0, 6)), st.booleans())
    def check(wishes, read_after, closes):
        write(store, ("delete", SPAN, list(NAMES)))
        query, edges = "MATCH (a:Span)-[:WAS_INFORMED_BY]->(b:Span) RETURN a.id AS source, b.id AS target", []
        for number, change in enumerate(granted(wishes, {}, edges)):
            store.write(lambda reader, change=change: change)
            if number in read_after or number == len(wishes) - 1:
                if closes and number == len(wishes) - 1:
                    store._index.close()
                assert sorted(tuple(row.values()) for row in store.read(query, PAIRS).to_pylist()) == sorted(edges)

    check()


@pytest.mark.parametrize("pattern", ["-[:WAS_INFORMED_BY]->", "-[r]->", "-->", "-[`r`]->", "- [*1..2]->", "--"])
def test_a_read_sees_the_relationships_that_wait(store, pattern):
    calls(store, {"source": "s1", "target": "s0"})
    query = f"MATCH (:Span {{id: 's1'}}){pattern}(:Span) RETURN count(*) AS n"
    assert store.read(query, COUNT).to_pylist() == [{"n": 1}]


def test_a_relationship_made_by_key_keeps_its_values(store, embedded):
    full = {"source": "s1", "target": "s0", "time": datetime(1950, 1, 2, 3, 4, 5, 6, UTC), "position": 2**62}
    full |= {"document": 'it\'s "é"\\\n😀', "attributes": ["k=v", ""], "bundle": ""}
    rows = [full, {"source": "s2", "target": "s0", "attributes": []}, {"source": "s3", "target": "s3"}]
    calls(store, *rows)
    assert embedded.query("MATCH (:Span)-->() RETURN count(*)").rows == [[3]]
    found = [{k: v for k, v in row.items() if v is not None} for row in contents(store)["WAS_INFORMED_BY"]]
    assert found == rows


@pytest.mark.parametrize("ends", [("s1", "nobody"), ("nobody", "s1"), ("s1", None)])
def test_a_relationship_without_its_node_never_reaches_the_journal(store, caplog, ends):
    revision = store.revision()
    with pytest.raises(StoreError, match="lacks one of its nodes"):
        calls(store, {"source": "s2", "target": "s3"}, dict(zip(PAIRS.names, ends, strict=True)))
    assert (store.revision(), store.edge_counts()) == (revision, {})
    caplog.clear()


def associate(store, numbers):
    rows = pa.table({"source": [f"s{i}" for i in numbers], "target": ["shop"] * len(numbers)})
    write(store, ("link", WAS_ASSOCIATED_WITH, SPAN, SERVICE, rows))


def test_a_services_relationships_go_in_with_one_statement_and_no_copy(store, statements):
    write(store, ("create", SERVICE, pa.table({"id": ["shop"]})))
    for start in range(0, 3000, 100):
        associate(store, range(start, start + 100))
        assert store.read("MATCH ()-[:WAS_INFORMED_BY]->() RETURN count(*) AS n", COUNT)["n"][0].as_py() == 0
    assert not any("WAS_ASSOCIATED_WITH" in each for each in statements)
    assert store.counts(EDGE_PATTERNS) == {"WAS_ASSOCIATED_WITH": 3000}
    assert not any(each.startswith("COPY `WAS") for each in statements)

    associate(store, range(3000, 3100))  # by key, each of these would sort all the others
    assert store.counts(EDGE_PATTERNS) == {"WAS_ASSOCIATED_WITH": 3100}
    assert any(each.startswith("COPY `WAS") for each in statements)


def test_a_status_counts_the_relationships_that_wait_and_lets_them_wait(store, embedded, statements):
    write(store, ("create", SERVICE, pa.table({"id": ["shop"]})))
    for end in range(100, 3001, 100):
        associate(store, range(end - 100, end))
        assert embedded.status().relationships == {"WAS_ASSOCIATED_WITH": end}
    write(store, ("delete", SPAN, ["s0"]))
    assert embedded.status().relationships == {"WAS_ASSOCIATED_WITH": 2999}
    assert not any("CREATE (n)-" in each or each.startswith("COPY `WAS") for each in statements)
    assert store.counts(EDGE_PATTERNS) == store.edge_counts() == {"WAS_ASSOCIATED_WITH": 2999}


def write_wide_spans(store):
    random = Random(0)
    for number in range(60):
        ids = [f"wide{number}.{i}" for i in range(400)]
        write(
            store, ("create", SPAN, pa.table({"id": ids, "attributes": [[random.randbytes(2000).hex()] for _ in ids]}))
        )
    store._index.close()
    assert store.node_counts()["Span"] == 5000 + 60 * 400


def test_wide_spans_get_the_memory_that_saving_them_needs(store):
    write_wide_spans(store)
    assert store._budget.least_bytes == budget.FRUGAL_BYTES


def test_a_checkpoint_that_runs_out_of_memory_loses_nothing_and_gets_more_next_time(store, caplog, monkeypatch):
    monkeypatch.setattr(engine, "saving_bytes", lambda step, rows: 0)
    write_wide_spans(store)
    assert "rebuilding" in caplog.text
    assert store._budget.least_bytes == 2 * budget.FRUGAL_BYTES
    caplog.clear()


def test_a_read_that_the_frugal_pool_cannot_hold_gets_a_larger_one(store):
    query = """MATCH (a:Span), (b:Span) WHERE b.id < 's2'
        WITH DISTINCT a.id AS x, b.id AS y, lpad(a.id + b.id, 60, ' ') AS z RETURN count(*) AS n"""
    assert store.read(query, COUNT).to_pylist() == [{"n": 5000 * sum(f"s{i}" < "s2" for i in range(5000))}]
    assert store._index.engine.pool_bytes == budget.most_bytes()


@pytest.mark.parametrize("closes", [False, True])
def test_an_interrupted_read_loses_no_waiting_relationship(store, caplog, monkeypatch, closes):
    def interrupt(*given):
        raise KeyboardInterrupt

    calls(store, {"source": "s1", "target": "s0"})
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(database, "run", interrupt)
        store.counts(EDGE_PATTERNS)
    if closes:
        store._index.close()
    assert store.edge_counts() == {"WAS_INFORMED_BY": 1}
    caplog.clear()
