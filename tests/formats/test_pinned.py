"""What each version wrote must open in this one, and what a later version wrote must be refused."""

import json
import re
import shutil
import tarfile
from importlib.metadata import version

import neo4j
import pytest

import graphsvc
from graphsvc.analysis.metrics.model import METRICS
from graphsvc.analysis.models import StoredModels
from graphsvc.detect.logs_normal import LOG_STEPS
from graphsvc.detect.metrics.methods import METHODS
from graphsvc.detect.normal import BASELINE, PROFILE, TRACEVAE
from graphsvc.ingest import loader
from graphsvc.live import inbox_entry
from graphsvc.live.jobs import Jobs
from graphsvc.live.webhook import Announcement
from graphsvc.neo4j_server.home import read_state
from graphsvc.store import Change
from graphsvc.store.schema import MODEL, STORE_ID
from tests.formats import results
from tests.formats.results import FAULT

VERSIONS = sorted(file.parent.name for file in results.HERE.glob(f"*/{results.SAMPLES}"))
KINDS = (BASELINE, PROFILE, TRACEVAE, METRICS, LOG_STEPS)


@pytest.fixture(scope="module", params=VERSIONS)
def pinned(request):
    return results.HERE / request.param


@pytest.fixture(scope="module")
def expected(pinned):
    return json.loads((pinned / results.EXPECTED).read_bytes())


@pytest.fixture(scope="module")
def samples(pinned, tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    with tarfile.open(pinned / results.SAMPLES) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def old(samples, tmp_path):
    with graphsvc.open(shutil.copytree(samples / "store", tmp_path / "store")) as graph:
        yield graph


def assert_holds(graph, expected):
    found = results.digests(graph)
    assert {name: {key: found.get(name, {}).get(key) for key in keys} for name, keys in expected.items()} == expected


def assert_answers(graph, expected):
    assert_holds(graph, expected["store"])
    assert results.history(graph) == expected["history"]
    scores = results.trace_scores(graph)
    assert scores == {id: pytest.approx(each, rel=1e-3, abs=1e-3) for id, each in expected["trace_scores"].items()}
    [incident] = graph.diagnose(FAULT.window().start, FAULT.window().end)
    assert incident.causes[0].name == FAULT.service


def test_this_version_is_pinned_with_every_metric_method():
    assert version("graphsvc") in VERSIONS, "run `python -m tests.formats.write`"
    expected = json.loads((results.HERE / version("graphsvc") / results.EXPECTED).read_bytes())
    assert set(expected["detectors"]) == set(METHODS)


def test_the_store_opens_with_its_models_and_takes_new_data(old, samples, expected, tmp_path):
    assert_answers(old, expected)
    assert all(StoredModels(old.store).find(kind) for kind in KINDS)
    old.export(tmp_path / "plot.provn", document="plot.provn")
    assert '"Tabelle für März"@de' in (tmp_path / "plot.provn").read_text(encoding="utf-8")
    before = old.status().nodes["Span"]
    loader.write(old.store, inbox_entry.decode((samples / "inbox.entry").read_bytes()))
    assert old.status().nodes["Span"] == before + expected["inbox"]["Span"]["count"]


def test_the_store_copied_into_neo4j(old, expected, neo4j_store):
    old.copy(neo4j_store)
    with graphsvc.open(neo4j_store) as copied:
        assert_answers(copied, expected)


def test_recordings(samples, expected, embedded):
    embedded.load(samples / "recordings")
    for label in ("Run", "Cell", "Function", "Variable"):
        assert embedded.status().nodes[label] == expected["store"][label]["count"]
    guilty = [embedded.diagnose(run=run)[0].causes[0].name for run in sorted((samples / "recordings").iterdir())]
    assert guilty == [results.LEAKING, results.KILLING]


def test_metric_detectors(samples, expected):
    for method, scores in expected["detectors"].items():
        found = results.detector_scores((samples / "detectors" / f"{method}.safetensors").read_bytes())
        assert found == pytest.approx(scores, rel=1e-3, abs=1e-3), method


def test_an_inbox_entry(samples, expected, embedded):
    loader.write(embedded.store, inbox_entry.decode((samples / "inbox.entry").read_bytes()))
    assert_holds(embedded, expected["inbox"])


def test_an_exported_trace(samples, embedded):
    embedded.load(samples / "trace.trig")
    assert sorted(embedded.cypher("services")["service"]) == ["checkout", "frontend", "payment"]


def test_a_job_an_announcement_and_a_private_server(samples, expected):
    job = Jobs("unused", samples / "jobs").get(expected["job"])
    assert job.state == "succeeded" and {model["name"] for model in job.models} == {kind.name for kind in KINDS}
    announcement = Announcement(samples / "announcement.json")
    assert announcement.adopt() and announcement.id == expected["history"][0]["id"]
    announcement.leave()
    assert read_state(samples).credentials.password == "example"


def raised(data):
    """With its format version changed to 9, which keeps its length."""
    data, count = re.subn(rb'(version\\?": |^graphsvc-inbox )\d', rb"\g<1>9", data, count=1)
    assert count
    return data


def test_a_newer_store_is_refused_and_left_alone(samples, tmp_path):
    store = shutil.copytree(samples / "store", tmp_path / "store")
    (store / "store.json").write_bytes(raised((store / "store.json").read_bytes()))
    with pytest.raises(graphsvc.GraphsvcError, match="version 9, which needs a newer"), graphsvc.open(store) as graph:
        graph.status()
    assert not (store / "engine").exists()


def test_a_newer_neo4j_store_is_refused(neo4j_store, neo4j_login, empty_neo4j):
    with neo4j.GraphDatabase.driver(neo4j_store, auth=(neo4j_login.username, neo4j_login.password)) as driver:
        driver.execute_query("CREATE (:Store {id: $id, format_version: 9})", id=STORE_ID)
    with pytest.raises(graphsvc.GraphsvcError, match="9, which needs a newer"), graphsvc.open(neo4j_store) as graph:
        graph.status()
    empty_neo4j()


def test_newer_models_are_refused(old):
    stored = old.store.nodes(MODEL)
    change, column = Change(), stored.schema.get_field_index("format_version")
    change.put(MODEL, stored.set_column(column, "format_version", [[9] * len(stored)]), stored)
    old.store.write(lambda _: change)
    for kind in KINDS:
        with pytest.raises(graphsvc.GraphsvcError, match="was written in another format, by graphsvc"):
            StoredModels(old.store).find(kind)


def test_newer_files_are_refused(samples, embedded, tmp_path):
    with pytest.raises(graphsvc.GraphsvcError, match="has format 9"):
        graphsvc.MetricDetector.from_bytes(raised((samples / "detectors" / "auto.safetensors").read_bytes()))
    with pytest.raises(graphsvc.GraphsvcError, match="a newer graphsvc wrote it"):
        inbox_entry.decode(raised((samples / "inbox.entry").read_bytes()))
    (tmp_path / "server.json").write_text('{"version": 9, "ports": []}')
    with pytest.raises(graphsvc.GraphsvcError, match="version 9, which needs a newer"):
        read_state(tmp_path)
    header = shutil.copytree(samples / "recordings" / "killed", tmp_path / "run") / "run.json"
    header.write_bytes(raised(header.read_bytes()))
    with pytest.raises(graphsvc.GraphsvcError, match="version 9, which needs a newer"):
        embedded.load(header.parent)


def test_a_newer_job_and_announcement_are_left_alone(samples, expected, tmp_path, caplog):
    for file in (samples / "jobs" / f"{expected['job']}.json", samples / "announcement.json"):
        (tmp_path / file.name).write_bytes(raised(file.read_bytes()))
    with pytest.raises(graphsvc.GraphsvcError, match="a newer graphsvc recorded"):
        Jobs("unused", tmp_path).get(expected["job"])
    assert not Announcement(tmp_path / "announcement.json").adopt()
    assert (tmp_path / "announcement.json").exists() and "newer graphsvc" in caplog.text
