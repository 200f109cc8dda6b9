import json
import logging
from dataclasses import replace

import numpy as np
import pytest

import graphsvc
from graphsvc.analysis.illustration_runs import illustrate
from graphsvc.detect.recording import find_anomalies
from graphsvc.model.errors import InputError, UsageError
from graphsvc.model.places import recordings_folder
from graphsvc.model.recording import Episode
from graphsvc.model.window import SECOND, to_datetime
from graphsvc.rca import recording as ranker
from graphsvc.readers import recording as reader
from tests.graph_contents import contents
from tests.metric_samples import put, series
from tests.recording_samples import MB, PID, Script, early_hog
from tests.span_samples import START_NS

DATA = {"table": {"type": "DataFrame", "bytes": 500 * MB}}
KEYS = {"keys": {"type": "DataFrame", "bytes": MB}}
FAULTS = {
    "leak": lambda s: s.calm().cell(5, ("leak", 0.01, 50), ("batch", 0.1, 400), ("loop", 0, -400)).finish(),
    "burn": lambda s: s.calm(10).cell(2, ("burn", 0.9, 0), ("walk", 0.1, 0)).calm(8).finish(),
    "join": lambda s: (
        s.calm(writes=KEYS).cell(1, ("join", 1, 500), reads=["keys"], writes=DATA).calm(reads=["table"]).finish()
    ),
    "huge": lambda s: s.calm().cell(0.2, ("huge", 0.1, 0), error="MemoryError").finish(),
    "fill": lambda s: s.calm().cell(1, ("fill", 1, 900), error="MemoryError", traceback_bytes=900 * MB).finish(),
    "poll": lambda s: s.calm().cell(6, ("poll", 0.5, 0), thread=(7, 1)).finish(),
    "save": lambda s: s.calm().calm(2, hook="save").calm(2, hook="save").finish(),
    "parse": lambda s: s.calm().cell(0.5, ("parse", 0.1, 0), ends=False).die(signal=11),
    "outside kill": lambda s: s.cell(1, ("load", 1, 500)).calm(5, ends=False).die(),
    "IPython output cache": lambda s: s.calm().cell(1, ("load", 1, 300), cache_bytes=300 * MB).finish(),
    "IPython traceback": lambda s: s.calm().cell(1, ("fit", 1, 300), traceback_bytes=300 * MB).finish(),
    "CPU quota": lambda s: s.calm().cell(3, ("fit", 1, 0), quota=1, throttled=0.08).finish(),
    "encoder": lambda s: s.cell(3, ("fit", 1, 0)).cell(3, ("fit", 0.3, 0), busiest=99).finish(),
}
HEALTHY = {
    "steady and heavy": lambda s: s.cell(5, ("fit", 0.6, 0)).cell(5, ("score", 1, 0)),
    "freed again": lambda s: s.calm().cell(1, ("scratch", 1, 500)).cell(0.1, ("scratch", 1, -5000)).calm(),
    "loaded first": lambda s: s.cell(1, ("load", 1, 500)).calm(5),
    "data in use": lambda s: s.calm().cell(1, ("load", 1, 500), writes=DATA).calm(reads=["table"]),
    "resting on a busy host": lambda s: s.cell(3, ("fit", 1, 0)).cell(1, ("fit", 1, 0)).calm(1.6, busiest=99),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_found_and_its_cause_named(cause, tmp_path):
    recording = reader.read(FAULTS[cause](Script(tmp_path / "run")))
    (anomaly,) = find_anomalies(recording)
    time = recording.column("time_ns")
    calls = recording.calls.filter((time >= anomaly.window.start_ns) & (time < anomaly.window.end_ns))
    assert ranker.rank(Episode(anomaly, replace(recording, calls=calls)), [])[0].name == cause


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_run_has_no_anomaly(name, tmp_path):
    assert find_anomalies(reader.read(HEALTHY[name](Script(tmp_path / "run")).finish())) == []


def test_a_death_is_explained_with_its_cell_line_and_upstream_cell(graph, tmp_path):
    graph.load(early_hog(tmp_path / "hog"))
    (incident,) = graph.diagnose()
    assert incident.summary == "The kernel was killed after its memory grew: load took and kept 600 MB in cell 2."
    assert [each.description for each in incident.causes[0].evidence[1:]] == [
        "line 2 of cell 2: return work()",
        "cell 2 read paths (list, 5 kB), made in cell 1",
    ]
    assert [cause.name for cause in graph.diagnose(method="last-call")[0].causes] == ["resize", "main"]
    assert graph.cypher("upstream_cells", run="urn:graphsvc:run:hog", cell=4)["cell"].tolist() == [1, 2]
    blamed = "MATCH (:Diagnosis {method: 'auto'})-[:WAS_INFLUENCED_BY {rank: 1}]->(f:Function) RETURN f.name"
    assert graph.query(blamed).rows == [["load"]]
    name, _, kept_mb = graph.query(incident.query).rows[0]
    assert (name, kept_mb) == ("load", 600)
    drawing = illustrate(graph.store, incident)
    assert (drawing.informant, drawing.listings[0].marked, max(drawing.curves[0].values)) == ("main", [2], 710 * MB)


def test_a_kill_near_a_known_limit_is_called_running_out(tmp_path):
    recording = reader.read(early_hog(tmp_path / "hog"))
    limit = np.full(len(recording.resources.time), 750.0 * MB)
    recording = replace(recording, resources=replace(recording.resources, memory_limit=limit))
    episode = Episode(find_anomalies(recording)[0], recording)
    summary = ranker.summarize(episode, ranker.rank(episode, [])[0])
    assert summary.startswith("The kernel died because memory ran out: load")


def test_a_run_loads_by_itself_and_growing_doubles_nothing(tmp_path):
    script = Script(recordings_folder(tmp_path / "a") / "run").calm(writes=KEYS)
    with graphsvc.open(tmp_path / "a") as grown, graphsvc.open(tmp_path / "b") as whole:
        assert grown.status().nodes["Cell"] == 1
        revision = grown.store.revision()
        grown.status()
        assert grown.store.revision() == revision
        script.calm(reads=["keys"]).finish()
        script.append(f"{PID}.rows", b"torn")
        script.append(f"{PID}.jsonl", b'{"event": "ce')
        whole.load(script.folder)
        assert (grown.status().relationships, grown.status().nodes["Cell"]) == (whole.status().relationships, 2)
        assert grown.diagnose() == []


def test_runs_at_the_same_time_do_not_mix_and_host_metrics_join(embedded, tmp_path):
    embedded.load(early_hog(tmp_path / "hog"), Script(tmp_path / "cpu").calm().cell(2, ("burn", 1, 0)).calm().finish())
    swap = np.r_[np.random.default_rng(0).normal(10, 1, 303), np.full(10, 900), np.full(20, 10)]
    put(embedded, series("swap", swap, start=-300, step_ns=SECOND, service=None, instance="node"))
    incidents = {each.causes[0].name: each for each in embedded.diagnose()}
    assert {name: each.causes[1].name for name, each in incidents.items()} == {"load": "resize", "burn": "walk"}
    assert incidents["load"].causes[0].evidence[-1].description.startswith("meanwhile swap on node was 900")
    assert [each.causes[0].name for each in embedded.diagnose(run="cpu")] == ["burn"]
    assert embedded.status().nodes["Diagnosis"] == 2
    window = to_datetime(START_NS), to_datetime(START_NS + 2 * SECOND)
    assert [each.causes[0].name for each in embedded.diagnose(*window, run=tmp_path / "hog")] == ["walk"]
    with pytest.raises(UsageError, match="no run 'nope'"):
        embedded.diagnose(run="nope")


def test_a_newer_or_damaged_run_gets_a_message_and_stops_no_other(tmp_path, caplog):
    folder = recordings_folder(tmp_path / "store")
    early_hog(folder / "sound")
    header = early_hog(folder / "newer") / "run.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"version": 99}))
    (early_hog(folder / "damaged") / f"{PID}.jsonl").write_text("nonsense\n")
    with graphsvc.open(tmp_path / "store") as graph, caplog.at_level(logging.WARNING, "graphsvc"):
        assert len(graph.diagnose()) == 1
        with pytest.raises(InputError, match="needs a newer graphsvc"):
            graph.load(folder / "newer")
    assert "format version 99" in caplog.text and "is damaged" in caplog.text


def test_an_export_of_a_run_loads_back(embedded, tmp_path):
    embedded.load(early_hog(tmp_path / "hog"))
    embedded.diagnose()
    embedded.export(tmp_path / "all.ttl")
    with graphsvc.open(tmp_path / "copy") as copy:
        copy.load(tmp_path / "all.ttl")
        assert contents(copy.store, ignoring=("Feed", "Chunk")) == contents(embedded.store, ignoring=("Feed", "Chunk"))
        assert copy.diagnose()[0].summary.startswith("The kernel died")  # an export has no samples, but the death


def test_a_long_run_is_summed_over_longer_times(tmp_path, monkeypatch):
    folder = Script(tmp_path / "run").cell(60, ("a", 0.5, 1), ("b", 0.25, 0)).finish()
    monkeypatch.setattr("graphsvc.readers.recording.calls.MOST_EDGES", 300)
    recording = reader.read(folder)
    assert len(recording.calls) <= 300
    assert [recording.column(name).sum() for name in ("calls", "cpu", "memory")] == pytest.approx([1200, 45, 60 * MB])
