import json
import subprocess
import sys
from functools import partial

import numpy as np
import pyarrow.compute as pc
import pytest

import graphsvc
from graphsvc.analysis import models, training
from graphsvc.analysis.feedback import Verdicts
from graphsvc.analysis.traces import Traces
from graphsvc.detect.normal import Kind
from graphsvc.model.errors import StoreError, UsageError
from graphsvc.model.window import SECOND, Window
from graphsvc.store import Change
from graphsvc.store.schema import MODEL, WEIGHTS
from tests.span_samples import SPANS_PER_TRACE, START_NS, Fault, shop_spans

LATER = START_NS + 3600 * SECOND
NORMAL = shop_spans(seconds=100, traces_per_second=3)
FAULT = Fault("payment", 20, 40)
WINDOW = FAULT.window(LATER)
RAW = Kind("raw", "none", 1, bytes)


def later(*faults):
    return shop_spans(seconds=60, traces_per_second=3, start_ns=LATER, seed=1, faults=faults)


def skipping_payment():
    """During the fault, checkout doesn't call payment, and is done sooner by as much."""
    spans = later()
    start, end = (spans[name].to_numpy().reshape(-1, SPANS_PER_TRACE).copy() for name in ("start_ns", "end_ns"))
    call = pc.equal(spans["operation"], "Charge").to_numpy().reshape(start.shape)
    client, during = call[0].argmax(), (WINDOW.start_ns <= start[:, :1]) & (start[:, :1] < WINDOW.end_ns)
    answered, saved = end[:, [client]], (end - start)[:, [client]] * during
    for name, time in (("start_ns", start), ("end_ns", end)):
        spans = spans.set_column(
            spans.schema.get_field_index(name), name, [(time - saved * (time >= answered)).ravel()]
        )
    return spans.filter(~(call & during).ravel())


def keep(store, *fitted):
    store.write(partial(models.plan_models, models=fitted, seed=0))


def raw(data):
    return models.Fitted(RAW, data, WINDOW, {"things": 1}, {})


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """Trained once, on data with an incident in it."""
    with graphsvc.open(tmp_path_factory.mktemp("trained")) as graph:
        graph.load(shop_spans(seconds=100, traces_per_second=3, faults=[Fault("payment", 50, 55)]))
        job = training.Job(
            graph.store, Window.between(None, None), training.TrainingOptions(), Verdicts([], []), lambda *_: None
        )
        return [model for trainer in training.TRAINERS for model in trainer(job)]


@pytest.fixture
def trained(embedded, fitted):
    keep(embedded.store, *fitted)
    return embedded


def test_weights_come_back_whole_and_a_new_model_replaces_the_old(graph):
    store = graph.store
    assert models.StoredModels(store).find(RAW) is None
    long = np.random.default_rng(0).bytes(2 * models.CHUNK_BYTES + 1)
    for data, chunks in ((long, 3), (long, 3), (b"\0short", 1)):
        keep(store, raw(data))
        models._cache.clear()
        assert models.StoredModels(store).find(RAW) == data
        assert store.edge_counts() == {"HAD_MEMBER": chunks}
        assert [len(store.nodes(each)) for each in (MODEL, WEIGHTS)] == [1, chunks]


def test_an_unusable_model_says_what_to_do(graph):
    store = graph.store
    keep(store, raw(b"x" * (models.CHUNK_BYTES + 1)))
    for kind, why in (
        (Kind("raw", "none", 2, bytes), "another format"),
        (Kind("raw", "none", 1, int), "can't be read"),
    ):
        with pytest.raises(StoreError, match=f"{why}.*graphsvc train"):
            models.StoredModels(store).find(kind)
    change = Change()
    change.delete(WEIGHTS, store.nodes(WEIGHTS)["id"][:1])
    store.write(lambda _: change)
    with pytest.raises(StoreError, match=r"damaged.*graphsvc train"):
        models.StoredModels(store).find(RAW)


def test_a_model_survives_export_and_load(embedded, tmp_path):
    keep(embedded.store, raw(bytes(range(256))))
    embedded.export(tmp_path / "all.json")
    models._cache.clear()
    with graphsvc.open(tmp_path / "other") as other:
        other.load(tmp_path / "all.json")
        assert models.StoredModels(other.store).find(RAW) == bytes(range(256))


def test_what_cannot_be_trained_or_scored_is_explained(embedded):
    for options, message in (({}, "load some data"), ({"epochs": 3}, "size, seed"), ({"size": "xl"}, "paper")):
        with pytest.raises(UsageError, match=message):
            embedded.train(**options)
    embedded.load(shop_spans(seconds=4))
    with pytest.raises(UsageError, match="seed"):
        embedded.train(seed=-1)
    with pytest.raises(UsageError, match="found 20; load more"):
        embedded.train()
    for call in (embedded.score_traces, partial(embedded.diagnose, "2024-05-01", "2024-05-02", method="tracevae")):
        with pytest.raises(UsageError, match="graphsvc train"):
            call()


def test_train_records_its_sources_and_leaves_the_store_free(embedded, cli):
    embedded.load(NORMAL.slice(0, 120 * SPANS_PER_TRACE))
    held = []
    reports = embedded.train(seed=3, progress=lambda *_: held.append(embedded.store._sessions))
    assert len(held) > 2 and not any(held)
    query = "MATCH (m:Model)-[:WAS_DERIVED_FROM]->(t:Trace) RETURN m.name AS name, m.seed, count(t) ORDER BY name"
    assert embedded.query(query).rows == [[name, 3, 120] for name in ("baseline", "trace-profile", "tracevae")]
    again = json.loads(cli("train", "--seed", 3, "--json", "--store", embedded.store.location).out)
    assert again == {"models": [report.to_dict() for report in reports]}


def test_scores_single_out_the_faulty_traces_whatever_else_is_scored(graph, fitted):
    keep(graph.store, *fitted)
    assert graph.score_traces().empty
    graph.load(later(FAULT))
    scores = graph.score_traces()
    assert list(scores.columns[:5]) == ["trace_id", "score", "structure_score", "time_score", "anomalous"]
    assert scores["anomalous"][60:120].all() and scores["anomalous"].sum() <= 60 + 4
    part = graph.score_traces(WINDOW.start, WINDOW.end)
    np.testing.assert_allclose(part["score"], scores["score"][60:120], rtol=1e-3)


def test_a_slow_service_is_one_incident_for_every_method(trained):
    trained.load(later(FAULT))
    assert [anomaly.detector for anomaly in trained.detect()] == ["spans"]
    for method in ("auto", "tracevae"):
        [incident] = trained.diagnose(method=method)
        assert incident.causes[0].name == "payment"
    assert "Charge in payment took" in incident.summary and "against an expected" in incident.summary


def test_a_missing_call_is_found_only_after_training(embedded, fitted, caplog):
    embedded.load(NORMAL, skipping_payment())
    assert embedded.diagnose() == embedded.diagnose() == []
    assert caplog.text.count("graphsvc train") == 1
    keep(embedded.store, *fitted)
    [incident] = embedded.diagnose()
    assert incident.causes[0].name == "checkout" and "Charge" in incident.summary and "missing" in incident.summary
    assert abs((incident.start - WINDOW.start).total_seconds()) < 2


def test_healthy_traffic_stays_quiet(trained):
    trained.load(shop_spans(seconds=600, traces_per_second=3, start_ns=LATER, seed=2))
    assert trained.score_traces()["anomalous"].mean() < 0.03
    assert trained.diagnose() == trained.diagnose(WINDOW.start, WINDOW.end) == []


def test_the_store_is_sampled_only_for_steps_that_training_never_saw(trained, monkeypatch):
    samples, sample = [], Traces.sample
    monkeypatch.setattr(Traces, "sample", lambda *arguments: samples.append(1) or sample(*arguments))
    trained.load(later(FAULT))
    assert trained.diagnose(WINDOW.start, WINDOW.end)[0].causes[0].name == "payment" and not samples
    renamed = shop_spans(seconds=60, start_ns=2 * LATER - START_NS, faults=[FAULT])
    trained.load(renamed.set_column(3, "service", pc.replace_substring(renamed["service"], "payment", "billing")))
    window = FAULT.window(2 * LATER - START_NS)
    assert trained.diagnose(window.start, window.end)[0].causes[0].name == "billing" and samples


def test_a_cached_sample_is_dropped_when_the_store_changes(graph):
    graph.load(later(FAULT))
    assert graph.diagnose(WINDOW.start, WINDOW.end) == graph.diagnose(WINDOW.start, WINDOW.end) != []
    graph.load(shop_spans(seconds=300, faults=[Fault("payment", 0, 300)]))
    assert graph.diagnose(WINDOW.start, WINDOW.end) == []


def test_another_process_names_a_slow_service_without_torch(trained):
    trained.load(later(FAULT))
    code = "import graphsvc, sys; print(graphsvc.open(sys.argv[1]).diagnose(*sys.argv[2:])[0].causes[0].name, 'torch' in sys.modules)"  # noqa: E501
    command = [sys.executable, "-c", code, trained.store.location, str(WINDOW.start), str(WINDOW.end)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("payment False\n", "")


def test_a_diagnosis_is_linked_to_the_models_that_it_used(graph, fitted):
    graph.load(later(FAULT))
    used = "MATCH (:Diagnosis)-[:WAS_INFLUENCED_BY]->(m:Model) RETURN m.name"
    for _ in range(2):
        keep(graph.store, *fitted)
        assert graph.query(used).rows == []  # these are not the models of the earlier diagnosis
        graph.diagnose(WINDOW.start, WINDOW.end, method="self-time")
        assert graph.query(used).rows == [["baseline"]]
    revision = graph.store.revision()
    graph.diagnose(WINDOW.start, WINDOW.end, method="self-time")
    assert graph.store.revision() == revision
