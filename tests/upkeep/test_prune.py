import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import graphsvc
from graphsvc.analysis.series import Feeds
from graphsvc.ingest.loader import write
from graphsvc.model.dependencies import DependencyBatch
from graphsvc.model.errors import UsageError
from graphsvc.model.logs import LOGS, LogBatch
from graphsvc.model.prov import PROV, XSD, ProvBatch, Statement, Value
from graphsvc.model.spans import SPANS, SpanBatch
from graphsvc.model.window import ALL_TIME, MINUTE, SECOND
from graphsvc.store import samples
from graphsvc.store.embedded.journal import Journal
from graphsvc.store.schema import CHUNK, FEED
from graphsvc.upkeep import prune
from tests.graph_contents import contents
from tests.metric_samples import series
from tests.recording_samples import early_hog
from tests.span_samples import START_NS, Fault, shop_spans

CUT = START_NS + 90 * SECOND


def document(time, text):
    said = [(PROV + "startedAtTime", Value(time, XSD + "dateTime")), ("http://example.org/note", Value(text))]
    return ProvBatch([Statement("Activity", "http://example.org/shared", attributes=said)], "json")


def logs(*records):
    return LogBatch(pa.Table.from_pylist([{"service": "cart", **record} for record in records], LOGS))


def with_event(spans):
    rows = spans.to_pylist()
    rows[0]["events"] = json.dumps([{"time_ns": rows[0]["start_ns"], "name": "retry", "attributes": {}}])
    return SpanBatch(pa.Table.from_pylist(rows, SPANS))


def old_and_new():
    old, new = (shop_spans(seconds=80, traces_per_second=0.5, start_ns=start) for start in (START_NS, CUT))
    crossing = new.slice(0, 1).to_pylist()[0] | {"trace_id": "crossing", "start_ns": CUT - SECOND}
    return (
        [
            with_event(old),
            logs({"time_ns": CUT - 1, "message": "bygone"}),
            series("cpu", [1, 2], service="bygone", instance="bygone-0"),
            document("2020-01-01T00:00:00Z", "bygone"),
        ],
        [
            with_event(pa.concat_tables([pa.Table.from_pylist([crossing], SPANS), new])),
            logs({"time_ns": CUT, "message": "recent"}),
            document("2030-01-01T00:00:00Z", "recent"),
        ],
    )


def load(graph, batches, name="test"):
    write(graph.store, [(name, batch) for batch in batches])


def test_by_age_leaves_what_the_newer_data_alone_would_make(graph, tmp_path, monkeypatch):
    monkeypatch.setattr(prune, "BATCH_ROWS", 300)
    old, new = old_and_new()
    load(graph, old + new)
    deleted = graph.prune(before=CUT)
    assert deleted.pop("Sample") == 2
    assert deleted == {"Span": 520, "Trace": 40, "Log": 2, "Series": 1, "Process": 1, "Service": 1, "Document": 1}
    with graphsvc.open(tmp_path / "expected") as expected:
        load(expected, new)
        assert contents(graph.store) == contents(expected.store)
    assert graph.prune(before=CUT) == {}


def test_samples_are_cut_at_the_time_and_can_grow_again(graph):
    load(graph, [series("cpu", range(20_000), step_ns=SECOND)])
    graph.prune(before=START_NS + 9000 * SECOND)
    load(graph, [series("cpu", [20_000], start=20_000, step_ns=SECOND)])
    parts = samples.read(graph.store, graph.store.nodes(CHUNK)["id"].to_pylist())
    assert sorted(value for _, part in parts for value in part.value) == list(range(9000, 20_001))
    (feed,) = graph.store.nodes(FEED).to_pylist()
    assert (feed["samples"], feed["start_ns"]) == (11_001, START_NS + 9000 * SECOND)


def test_runs_and_findings_go_and_verdicts_stay(embedded):
    folder = early_hog(embedded.store.folder / "recordings" / "old")
    recent = early_hog(folder.with_name("recent"), START_NS + 60 * MINUTE)
    load(embedded, [SpanBatch(shop_spans(seconds=60, faults=[Fault("cart", 40, 60)]))])
    assert embedded.diagnose(START_NS + 40 * SECOND, START_NS + MINUTE)
    embedded.mark("confirmed", start=START_NS, end=CUT)
    assert {"Run", "Diagnosis", "Span"} <= embedded.prune(before=START_NS + 30 * MINUTE).keys()
    assert (folder.exists(), recent.exists(), embedded.status().nodes["Run"]) == (False, True, 1)
    embedded.prune(source=str(recent))
    assert embedded.store.node_counts() == {"Store": 1, "Verdict": 1}


def test_a_source_takes_no_trace_that_another_gave_too(graph):
    spans = shop_spans(seconds=3, traces_per_second=1)
    load(graph, [with_event(spans.slice(0, 26)), with_event(spans.slice(26, 4))], "a.json")
    ids = {name: spans[name][0].as_py() for name in ("trace_id", "span_id")}
    load(graph, [SpanBatch(spans.slice(13)), logs({"time_ns": START_NS, "message": "from b", **ids})], "b.json")
    deleted = graph.prune(source="./a.json")
    assert (deleted["Trace"], deleted["Span"], deleted["Log"]) == (1, 13, 1)
    left = contents(graph.store)
    assert {span["span_id"] for span in left["Span"]} == set(spans["span_id"][13:].to_pylist())
    assert {log["message"] for log in left["Log"]} == {"from b", "retry"}  # the event of a span that stays
    with pytest.raises(UsageError, match=r"came from a\.json; its sources are b\.json$"):
        graph.prune(source="a.json")
    graph.prune(source="b.json")
    assert graph.store.node_counts() == {"Store": 1}


def files(seed):
    """Three files that overlap in every kind of data but spans, and disagree on values."""
    random = np.random.default_rng(seed)
    found = {}
    for name in ("a.csv", "wrong.csv", "c.csv"):
        found[name] = [
            series("cpu", random.integers(3, size=9000), start=random.integers(8000)),
            series(name, [1, 2]),
            series("cpu", [3], service=name, instance=name),
            logs(*({"time_ns": START_NS + at * MINUTE, "message": "shared"} for at in random.integers(9, size=9))),
            logs({"time_ns": START_NS, "message": f"only in {name}"}),
            DependencyBatch([("web", "cart"), (name, "cart")]),
            document("2020-01-01T00:00:00Z", "shared"),
        ]
    return [(name, batch) for name, batches in found.items() for batch in batches]


def seen(graph):
    """The contents, whichever way the samples are cut into chunks."""
    frames = {feed.id: frame.to_csv() for feed, frame in Feeds(graph.store).frames(ALL_TIME).items()}
    return contents(graph.store, ["Chunk", "chunks_made", "loose", "longest_ns"]), frames


def test_a_wrong_file_goes_as_if_it_had_never_been_loaded(graph, tmp_path):
    batches = files(seed=0)
    with graph.store.session(), graphsvc.open(tmp_path / "expected") as expected, expected.store.session():
        write(graph.store, batches[:7])
        write(graph.store, batches[7:])
        deleted = graph.prune(source="wrong.csv")
        assert deleted.pop("Log") >= 1
        assert 3 < deleted.pop("Sample") < 9003
        assert deleted == {"Series": 2, "Process": 1, "Service": 1, "Dependency": 1}
        write(expected.store, [each for each in batches if each[0] != "wrong.csv"])
        assert seen(graph) == seen(expected)
        graph.prune(source="a.csv")
        graph.prune(source="c.csv")
        assert graph.store.node_counts() == {"Store": 1}


def test_deleted_data_leaves_every_file(embedded):
    old, new = old_and_new()
    load(embedded, old)
    load(embedded, new)
    embedded.sparql("ASK { ?s ?p ?o }")
    embedded.prune(before=CUT)
    trace_id = pc.min(old[0].table["trace_id"]).as_py().encode()
    for file in filter(lambda path: path.is_file(), embedded.store.folder.rglob("*")):
        data = str(pq.read_table(file).to_pylist()).encode() if file.suffix == ".parquet" else file.read_bytes()
        assert b"bygone" not in data, file
        assert trace_id not in data, file
    assert not list(embedded.store.folder.glob("sparql/*/"))


def test_a_kill_while_the_journal_is_rewritten_loses_nothing(embedded, tmp_path, monkeypatch):
    for start in (START_NS, CUT):
        load(embedded, [SpanBatch(shop_spans(seconds=40, traces_per_second=0.1, start_ns=start - 20 * SECOND))])
    publish, moments = Journal._publish, []

    def publish_and_copy(journal, first, last, edition=0):
        entry = publish(journal, first, last, edition)
        if edition:
            moments.append(shutil.copytree(embedded.store.folder, tmp_path / f"killed-{len(moments)}"))
        return entry

    monkeypatch.setattr(Journal, "_publish", publish_and_copy)
    embedded.prune(before=CUT)
    expected = contents(embedded.store)
    assert len(moments) >= 3
    for folder in moments:
        with graphsvc.open(folder) as graph:
            assert contents(graph.store) == expected


def test_the_command_deletes_only_when_asked(cli, embedded, tmp_path):
    load(embedded, [SpanBatch(shop_spans(seconds=1))])
    store = ("--store", embedded.store.location)
    assert "say what to delete" in cli("prune", *store, status=1).err
    assert "not an age" in cli("prune", "--older-than", "3m", *store, status=1).err
    assert "no store" in cli("prune", "--older-than", "3d", "--store", tmp_path / "typo", status=1).err
    assert cli("prune", "--older-than", "9000w", *store).out == "Deleted nothing\n"
    assert json.loads(cli("prune", "--older-than", "30d", "--json", *store).out)["deleted"]["Span"] == 65


def test_files_of_one_name_are_pruned_apart_and_their_folders_are_not_exported(graph, tmp_path, monkeypatch):
    for seed, day in enumerate(("monday", "tuesday")):
        (tmp_path / day).mkdir()
        monkeypatch.chdir(tmp_path / day)
        pq.write_table(shop_spans(seconds=2 + seed, traces_per_second=1, seed=seed), "spans.parquet")
        graph.load("spans.parquet")
    graph.export("all.ttl")
    assert "monday" not in (tmp_path / "tuesday" / "all.ttl").read_text()
    assert graph.prune(source="spans.parquet")["Trace"] == 3
    for other in ("", "../mon"):
        with pytest.raises(UsageError):
            graph.prune(source=other)
    assert graph.prune(source="../monday")["Trace"] == 2
