import numpy as np
import pytest

import graphsvc
from graphsvc.analysis.series import Feeds
from graphsvc.ingest.chunks import MOST_LOOSE
from graphsvc.model.errors import InputError
from graphsvc.model.window import ALL_TIME, MINUTE, SECOND
from graphsvc.store import samples
from tests.graph_contents import contents
from tests.metric_samples import minutes, pod, put, series

NAN = float("nan")


def frame(graph, window=ALL_TIME):
    (only,) = Feeds(graph.store).frames(window).values()
    return only


def test_series_are_tied_to_what_they_measure_and_load_once(graph):
    batches = [*pod("cart"), series("load", [1, 2], service=None, instance="node 1")]
    put(graph, *batches)
    before = contents(graph.store)
    assert not put(graph, *batches)
    assert contents(graph.store) == before
    tied = "MATCH (s:Series {name: 'cpu'})-[:WAS_ATTRIBUTED_TO]->(p:Process)-[:ACTED_ON_BEHALF_OF]->(v:Service)"
    assert graph.query(f"{tied}<-[:WAS_ATTRIBUTED_TO]-(s) RETURN p.name, v.name").rows == [["cart-0", "cart"]]
    assert [row[3] for row in graph.query("series", {"name": "load"}).rows] == ["node 1"]
    assert graph.status().start == minutes(0, 1).start


def test_late_overlapping_and_corrected_samples_merge(graph):
    random, expected = np.random.default_rng(0), np.full(30_000, NAN)
    with graph.store.session():
        for _ in range(8):
            start, values = random.integers(20_000), random.normal(size=random.integers(1, 10_000))
            expected[start : start + len(values)] = values
            put(graph, series("cpu", values, start=start))
        assert np.array_equal(frame(graph)["cpu"], expected[~np.isnan(expected)])
    assert graph.query("MATCH (f:Feed) RETURN f.samples").rows == [[np.isfinite(expected).sum()]]


def test_small_appends_are_joined(embedded):
    with embedded.store.session():
        for start in range(MOST_LOOSE + 3):
            put(embedded, series("cpu", [start], start=start))
        assert embedded.store.node_counts()["Chunk"] == 3
        assert frame(embedded)["cpu"].tolist() == list(range(MOST_LOOSE + 3))


def test_a_window_reads_only_the_chunks_near_it(embedded, monkeypatch):
    put(embedded, series("cpu", np.arange(300_000), step_ns=SECOND // 10))
    read, wanted = samples.read, []
    monkeypatch.setattr(samples, "read", lambda reader, ids: wanted.extend(ids) or read(reader, ids))
    assert frame(embedded, minutes(100, 101))["cpu"].tolist() == list(range(60_000, 60_600))
    assert len(wanted) <= 3


def test_grids_align_by_time_and_a_gap_is_no_zero(embedded):
    put(
        embedded,
        series("a", [1, 2, NAN, 4]),
        series("b", [5, 6, 7], start=1),
        series("fast", [1, 3, 5, 5, 7, 7, 9], step_ns=MINUTE // 2),
        series("slow", [8, 9], step_ns=2 * MINUTE),
    )
    expected = [[1, NAN, 1, 8], [2, 5, 4, 8], [NAN, 6, 6, 9], [4, 7, 8, 9]]
    assert np.array_equal(frame(embedded), expected, equal_nan=True)


@pytest.mark.parametrize(("name", "kind"), [("sent_total", None), ("sent", "counter")])
def test_counters_become_rates_without_false_spikes(embedded, name, kind):
    count = 60.0 * np.r_[1000:1010, 0:20]
    count[3] = count[2] - 1e-3
    count[6] = 0  # a failed scrape
    put(embedded, series(name, count, kind=kind))
    assert frame(embedded)[name].tolist() == [1] * 26


def test_a_total_that_is_no_counter_stays_as_it_is(embedded):
    put(embedded, series("disk_total", [1, 2, 3, 4], kind="gauge"), series("rated_total", [5, 3, 4, 2]))
    assert frame(embedded).T.to_numpy().tolist() == [[1, 2, 3, 4], [5, 3, 4, 2]]


def test_an_export_has_the_series_and_loads_back(embedded, tmp_path):
    put(embedded, *pod("cart", busy=[(200, 220)]))
    assert embedded.diagnose()
    embedded.mark("confirmed", embedded.detect()[0].id)
    embedded.export(tmp_path / "all.json")
    with graphsvc.open(tmp_path / "copy") as copy:
        copy.load(tmp_path / "all.json")
        without = ("Feed", "Chunk", "time")
        assert contents(copy.store, without) == contents(embedded.store, without)
        put(copy, *pod("cart", busy=[(200, 220)]))
        assert contents(copy.store, ["time"]) == contents(embedded.store, ["time"])


def test_files_of_several_machines_do_not_replace_each_other_unnoticed(embedded, tmp_path, caplog):
    def saved(name, values):
        (file := tmp_path / f"{name}.csv").write_text(
            "time,cpu\n" + "".join(f"{1700000000 + n},{v}\n" for n, v in values)
        )
        return file

    one, other = (saved(name, enumerate(range(first, first + 8))) for name, first in (("web1", 10), ("web2", 20)))
    with pytest.raises(InputError, match=r"web1\.csv and .*web2\.csv differ in 8 values.*instance=\{file\}"):
        embedded.load(one, other)
    embedded.load(one, saved("fix", [(3, 0)]))
    assert frame(embedded)["cpu"].tolist() == [10, 11, 12, 0, 14, 15, 16, 17] and not caplog.text
    embedded.load(other)
    assert "web2.csv replaced 7 values of" in caplog.text
    embedded.load(one, other, mapping={"instance": "{file}"})
    firsts = {feed.instance: each["cpu"].iloc[0] for feed, each in Feeds(embedded.store).frames(ALL_TIME).items()}
    assert firsts == {None: 20, "web1": 10, "web2": 20}
