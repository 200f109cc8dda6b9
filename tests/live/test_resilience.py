from functools import partial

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


def test_a_write_of_the_store_that_finds_no_room_loses_nothing(tmp_path):
    found = full_disk(tmp_path / "store", tmp_path, [partial(size_limit, size=1000)], requests=4, traces=2)
    del found["recovery_seconds"]
    assert found == {"spans": 6 * 2 * 13, "lost": 0, "extra": 0, "failed": 1, "replies": {(503, "2"): 1}}
