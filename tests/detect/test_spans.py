import numpy as np
import pyarrow as pa
import pytest

from graphsvc.detect.baseline import Baseline
from graphsvc.detect.normal import Normal
from graphsvc.detect.spans import find_anomalies
from graphsvc.model.window import MINUTE, SECOND
from tests.span_samples import SPANS_PER_TRACE, START_NS, Fault, shop_spans

KINDS = ["slow", "error", "network"]


def detect(spans):
    minute = spans["start_ns"].to_numpy()[::SPANS_PER_TRACE].repeat(SPANS_PER_TRACE) // MINUTE
    chunks = [spans.filter(minute == m) for m in np.unique(minute).tolist()]
    return find_anomalies(chunks, Normal(Baseline.fit(spans)))


def assert_found(anomalies, faults, within_s=1.5):
    assert len(anomalies) == len(faults)
    for anomaly, fault in zip(anomalies, faults, strict=True):
        assert abs(anomaly.window.start_ns - fault.window().start_ns) < within_s * SECOND
        assert abs(anomaly.window.end_ns - fault.window().end_ns) < within_s * SECOND
        assert fault.service in anomaly.description
        assert 0.5 <= anomaly.score < 1


@pytest.mark.parametrize("seconds", [0, 0.2, 1, 12, 600])
@pytest.mark.parametrize("seed", range(3))
def test_healthy_data_is_quiet(seconds, seed):
    assert detect(shop_spans(seconds=seconds, seed=seed)) == []


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("seconds", "start", "end"), [(12, 8, 12), (120, 60, 120), (120, 0, 30), (600, 170, 250)])
def test_one_window_per_fault(kind, seconds, start, end):
    faults = [Fault("cart", start, end, kind)]
    assert_found(detect(shop_spans(seconds=seconds, faults=faults)), faults)


@pytest.mark.parametrize("kind", KINDS)
def test_two_faults_of_one_service_stay_apart(kind):
    faults = [Fault("payment", 100, 160, kind), Fault("payment", 200, 230, kind)]
    assert_found(detect(shop_spans(seconds=400, faults=faults)), faults)


def test_hours_of_sparse_traffic():
    faults = [Fault("redis", 7200, 10_800)]
    assert_found(detect(shop_spans(seconds=6 * 3600, traces_per_second=1 / 200, faults=faults)), faults, 400)


def test_a_gap_is_no_anomaly_and_ends_one():
    def recording(hour, *faults):
        return shop_spans(seconds=60, start_ns=START_NS + hour * 60 * MINUTE, faults=faults)

    assert detect(pa.concat_tables([recording(0), recording(1)])) == []
    faulty = [recording(0, Fault("cart", 40, 60)), recording(1, Fault("cart", 0, 20))]
    assert len(detect(pa.concat_tables(faulty))) == 2


def test_a_pause_in_busy_traffic_is_no_incident():
    assert detect(shop_spans(seconds=60, traces_per_second=50, faults=[Fault("cart", 30.5, 31.5)])) == []


@pytest.mark.parametrize("rate", [0.005, 0.03, 0.3, 1])
def test_steady_errors_are_normal(rate):
    spans = shop_spans(seconds=300)
    status = np.where(np.random.default_rng(0).random(len(spans)) < rate, "error", "ok")
    assert detect(spans.set_column(spans.schema.get_field_index("status"), "status", pa.array(status))) == []


@pytest.mark.parametrize("traces", [40, 50, 60, 80])
def test_an_outage_in_sparse_traffic(traces):
    faults = [Fault("payment", 390, 450, "error")]  # across two chunks
    spans = shop_spans(seconds=600, traces_per_second=traces / 600, faults=faults)
    assert_found(detect(spans), faults, within_s=30)


@pytest.mark.parametrize("rate", [0.01, 0.03, 0.05])
@pytest.mark.parametrize("traces", [40, 80, 300])
def test_scattered_errors_in_sparse_traffic_are_no_outage(traces, rate):
    spans = shop_spans(seconds=600, traces_per_second=traces / 600)
    for seed in range(5):
        status = np.where(np.random.default_rng(seed).random(len(spans)) < rate, "error", "ok")
        assert detect(spans.set_column(spans.schema.get_field_index("status"), "status", pa.array(status))) == []
