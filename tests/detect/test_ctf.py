import socket
import sys

import numpy as np
import pytest
from distributed import Client, LocalCluster
from safetensors.numpy import load, save
from scipy.stats import wasserstein_distance

from graphsvc.detect.metrics.ctf import CTF, clustering, workers
from graphsvc.detect.metrics.omnianomaly import Settings
from graphsvc.model.errors import UsageError

QUICK = Settings(steps=40, chunk=8, batch=24, flows=2)
LEVELS = {"web": [0.9, 0.1, 0.5, 0.2], "db": [0.1, 0.8, 0.2, 0.9]}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


def machine(kind, seed, rows=400):
    load = 0.1 * np.sin(np.arange(rows) / 10)[:, None]
    return 5 * (LEVELS[kind] + load + np.random.default_rng(seed).normal(0, 0.02, (rows, 4))).astype(np.float32)


FLEET = {f"{kind}-{number}": machine(kind, number) for kind in LEVELS for number in range(4)}


@pytest.fixture(scope="module")
def fleet():
    return CTF.fit(FLEET, settings=QUICK)


def clusters_of(fleet, kind):
    return {fleet.members[name].cluster for name in FLEET if name.startswith(kind)}


def test_unlike_machines_share_no_cluster(fleet):
    assert clusters_of(fleet, "web").isdisjoint(clusters_of(fleet, "db"))


def test_fine_models_keep_the_coarse_grus_and_tune_the_dense_layers(fleet):
    coarse = fleet.coarse.state()
    for network in fleet.fine:
        changed = {name.split(".")[0] for name, weight in network.state().items() if (weight != coarse[name]).any()}
        assert changed >= {"posterior", "likelihood"}
        assert changed.isdisjoint({"encoder", "decoder"})


def test_a_new_machine_joins_its_kind_without_retraining_and_its_fault_alerts(fleet):
    joined = CTF.from_state(load(save(fleet.state())))
    joined.join("db-néw", machine("db", 9))
    assert joined.members["db-néw"].cluster in clusters_of(fleet, "db")
    np.testing.assert_array_equal(joined.terms(FLEET["db-0"], "db-0"), fleet.terms(FLEET["db-0"], "db-0"))

    joined = CTF.from_state(joined.state())
    x = machine("db", 10)
    x[200:220, 2] += 5
    terms = joined.terms(x, "db-néw")
    alerts = joined.alerts(terms.sum(axis=1) > joined.threshold("db-néw"))
    assert alerts[203:220].all()
    assert not alerts[:200].any()
    assert terms[200:220].sum(axis=0).argmax() == 2


def test_a_fleet_of_one():
    alone = CTF.fit({"only": FLEET["web-0"]}, settings=QUICK)
    assert (alone.terms(machine("db", 0), "only").sum(axis=1) > alone.threshold("only")).all()


def test_only_a_lasting_anomaly_alerts():
    flags = np.array([1, 1, 0, 1, 1, 1, 1, 0, 1], bool)
    assert np.flatnonzero(CTF.alerts(flags)).tolist() == [5, 6]


def test_the_distance_is_the_sum_of_wasserstein_distances():
    random = np.random.default_rng(0)
    a, b = random.normal(0, 1, (5000, 3)), random.exponential(2, (3000, 3))
    distance = clustering.distances(clustering.distribution(a)[None], clustering.distribution(b)[None]).item()
    assert distance == pytest.approx(sum(map(wasserstein_distance, a.T, b.T)), rel=0.02)


def test_machines_beyond_the_linked_sample_take_the_nearest_cluster():
    random = np.random.default_rng(0)
    kinds = np.arange(clustering.MOST_LINKED + 500) % 3
    labels, _ = clustering.group(kinds[:, None] + random.normal(0, 0.01, (len(kinds), 4)), 3, random)
    assert len(set(labels)) == len(set(zip(kinds, labels, strict=True))) == 3


def test_two_dask_workers_give_the_local_result(fleet):
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster, Client(cluster) as client:
        remote = CTF.fit(FLEET, settings=QUICK, cluster=cluster.scheduler_address)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    for name, x in FLEET.items():
        assert remote.members[name].cluster == fleet.members[name].cluster
        assert remote.threshold(name) == pytest.approx(fleet.threshold(name), rel=0.02)
        np.testing.assert_allclose(remote.terms(x, name), fleet.terms(x, name), atol=0.02)


def test_a_cluster_that_cannot_work_gets_a_clear_message(monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 1)
    with LocalCluster(n_workers=0, **LOOPBACK) as cluster, pytest.raises(UsageError, match="has no workers"):
        CTF.fit(FLEET, cluster=cluster.scheduler_address)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(UsageError, match="can't reach a Dask scheduler"):
            CTF.fit(FLEET, cluster=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match=r"dask\[distributed\]"):
        CTF.fit(FLEET, cluster=cluster.scheduler_address)


def test_unusable_fleets_and_unknown_machines_are_refused(fleet):
    x = FLEET["web-0"]
    with pytest.raises(UsageError, match="at least one machine"):
        CTF.fit({})
    with pytest.raises(UsageError, match="machine 'b' needs at least 100 rows"):
        CTF.fit({"a": x, "b": x[:20]})
    with pytest.raises(UsageError, match="same metrics"):
        CTF.fit({"a": x, "b": x[:, :2]})
    with pytest.raises(UsageError, match="not in the fleet"):
        fleet.terms(x, "stranger")
