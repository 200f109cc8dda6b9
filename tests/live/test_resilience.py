import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import neo4j

import graphsvc
from graphsvc.store.neo4j import statements
from tests.live.resilience_support import full_disk, size_limit, two_services


def test_two_processes_on_one_neo4j_lose_and_double_nothing(neo4j_store, tmp_path):
    found = two_services(neo4j_store, tmp_path, is_shared=False, seconds=3, traces_per_second=3, fault_start=-8)
    assert found.pop("spans") == 93 * 3 * 13
    assert found == {
        "lost": 0,
        "extra": 0,
        "errors": 0,
        "incidents": 1,
        "causes": ["payment"],
        "announcements": 1,
        "unannounced": 0,
    }


def test_a_start_outlasts_another_that_is_creating_the_same_index(neo4j_store, neo4j_login):
    name, login = "graphsvc_Span_trace_id", (neo4j_login.username, neo4j_login.password)
    with (
        neo4j.GraphDatabase.driver(neo4j_store, auth=login) as driver,
        driver.session() as session,
        graphsvc.open(neo4j_store) as graph,
        ThreadPoolExecutor(1) as pool,
    ):
        session.run(f"DROP INDEX {name} IF EXISTS").consume()
        with session.begin_transaction() as other:
            other.run(statements.ddl()[name]).consume()
            started = pool.submit(graph.store.revision)
            time.sleep(0.5)  # until it waits for the other's lock
        assert started.result()


def test_a_write_of_the_store_that_finds_no_room_loses_nothing(tmp_path):
    found = full_disk(tmp_path / "store", tmp_path, [partial(size_limit, size=1000)], requests=4, traces=2)
    del found["recovery_seconds"]
    assert found == {"spans": 6 * 2 * 13, "lost": 0, "extra": 0, "failed": 1, "replies": {(503, "2"): 1}}
