import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from graphsvc import GraphsvcError, MetricDetector
from graphsvc.detect.metrics import pot, residuals, storage

QUICK = ["auto", "knn", "lof", "ocsvm", "iforest"]


def noise(rows, metrics=4, seed=0, freq="1min"):
    values = np.random.default_rng(seed).normal(50, 2, (rows, metrics))
    return pd.DataFrame(values, pd.date_range("2024-05-01", periods=rows, freq=freq)).add_prefix("m")


def split(frame, rows):
    return frame.iloc[:rows].copy(), frame.iloc[rows:].copy()


def daily(days):
    frame = noise(days * 96, freq="15min")
    return frame.add(30 * np.sin(np.arange(len(frame)) * 2 * np.pi / 96), axis=0)


@pytest.mark.parametrize("method", [*QUICK, "omnianomaly", "ctf"])
def test_every_method_finds_explains_stores_and_is_causal(method):
    normal, later = split(noise(600), 400)
    later.iloc[100:120, 2] += 40
    detector = MetricDetector(method).fit(normal)
    scores = detector.score(later)
    assert detector.predict(later).iloc[103:120].all()
    assert detector.predict(later).iloc[:100].mean() < 0.05
    assert detector.top_metrics(later, 1) == ["m2"]
    np.testing.assert_allclose(detector.explain(later).sum(axis=1), scores)
    np.testing.assert_allclose(detector.score(later.iloc[:90]), scores.iloc[:90], rtol=1e-4, atol=1e-4)
    loaded = MetricDetector.from_bytes(detector.to_bytes())
    np.testing.assert_allclose(loaded.score(later), scores)
    assert loaded.threshold == detector.threshold


@pytest.mark.parametrize("method", QUICK)
def test_awkward_series_give_finite_scores_and_a_constant_that_moves_counts(method):
    frame = noise(300).assign(flag=np.arange(300) % 2, errors=0.0, empty=np.nan)
    frame.iloc[20:120] = frame.iloc[20].to_numpy()
    frame.iloc[[5, 210], 0] = [np.nan, np.inf]
    normal, later = split(frame.drop(frame.index[130:150]), 180)
    later.iloc[50:70, 5] = 3
    detector = MetricDetector(method).fit(normal)
    assert np.isfinite(detector.score(later)).all()
    assert detector.predict(later).iloc[55:70].all()
    assert detector.top_metrics(later, 1) == ["errors"]


@pytest.mark.parametrize("method", QUICK)
def test_a_frame_that_never_moves_is_normal(method):
    normal, later = split(noise(40) * 0 + 7, 20)
    assert not MetricDetector(method).fit(normal).predict(later).any()


@pytest.mark.parametrize("rows", [10, 20])
@pytest.mark.parametrize("metrics", [1, 5, 100])
def test_short_history_is_quiet_on_noise_and_sees_a_jump(rows, metrics):
    false_alarms = 0
    for seed in range(10):
        normal, later = split(noise(rows + 60, metrics, seed), rows)
        detector = MetricDetector().fit(normal)
        false_alarms += detector.predict(later).any()
        later.iloc[3:, 0] += 60
        assert detector.predict(later.iloc[:6]).iloc[-1]
    assert false_alarms <= 1


def test_a_fault_is_one_window_that_ends_with_it():
    normal, later = split(noise(1000), 600)
    later.iloc[100:130, 1] *= 5
    [anomaly] = MetricDetector().fit(normal).windows(later)
    assert anomaly.description == "unusual m1"
    assert anomaly.window.start == later.index[100].tz_localize("UTC")
    assert later.index[130] <= anomaly.window.end.replace(tzinfo=None) <= later.index[137]


def test_the_end_of_training_gives_a_short_frame_its_daily_rhythm():
    normal, later = split(daily(11), 10 * 96 + 72)
    detector = MetricDetector.from_bytes(MetricDetector().fit(normal).to_bytes())
    assert not detector.predict(later).any()
    assert detector.predict(later.iloc[:6] + 40).iloc[-1]  # a daytime level, at night


def test_no_score_depends_on_later_rows_even_with_rhythm_and_gaps():
    frame = daily(14).sample(frac=0.95, random_state=0).sort_index()
    normal, later = split(frame.mask(np.random.default_rng(0).random(frame.shape) < 0.3), 800)
    detector = MetricDetector().fit(normal)
    for cut in (1, 2, 97, 301):
        np.testing.assert_allclose(detector.explain(later.iloc[:cut]), detector.explain(later).iloc[:cut], atol=1e-12)


def test_a_lasting_shift_stops_alerting_and_does_not_hide_the_next_fault():
    normal, later = split(daily(14), 10 * 96)
    later.iloc[10:, 0] += 300
    later.iloc[300:310, 3] += 100
    shift, fault = MetricDetector().fit(normal).windows(later)
    assert shift.window.end.replace(tzinfo=None) < later.index[200]
    assert fault.description.startswith("unusual m3")


def test_a_gap_is_not_a_zero():
    normal, later = split(daily(12), 10 * 96)
    later.iloc[20:120, 0] = np.nan
    later.iloc[130:150] = np.nan
    assert not MetricDetector().fit(normal).predict(later).any()


def test_a_missing_metric_is_left_out_of_the_regression():
    values = np.random.default_rng(0).normal(size=(50, 3)) @ np.triu(np.ones((3, 3))) / 2
    precision = residuals.relations(values)
    without = np.linalg.inv(np.linalg.inv(precision)[:2, :2])
    expected = values[:, :2] @ without / np.sqrt(np.diag(without) * np.diag(precision)[:2])
    values[:, 2] = np.nan
    np.testing.assert_allclose(residuals.from_others(values, precision)[:, :2], expected)


def test_order_units_and_kind_of_index_do_not_matter():
    frame = noise(200)
    normal, later = split(frame, 150)
    scores = MetricDetector().fit(normal).score(later)
    shuffled = later.sample(frac=1, random_state=0).iloc[:, ::-1]
    np.testing.assert_allclose(MetricDetector().fit(normal).score(shuffled).sort_index(), scores)
    for same in (
        frame * 1e200,
        frame * 1e-9,
        frame.reset_index(drop=True),
        frame.tz_localize("Asia/Tokyo"),
        frame.astype(str),
    ):
        normal, later = split(same, 150)
        np.testing.assert_allclose(MetricDetector().fit(normal).score(later), scores, rtol=1e-6)
    assert MetricDetector().fit(normal).score(later.iloc[:0]).empty


def test_a_fleet_keeps_its_machines_apart():
    detector = MetricDetector().fit({"a/1": noise(100), "b": noise(100) * 10}).join("c", noise(100, 2))
    detector = MetricDetector.from_bytes(detector.to_bytes())
    assert not detector.predict(noise(30, seed=1), "a/1").any()
    assert not detector.predict(noise(30, 2, seed=1), "c").any()
    assert detector.windows(noise(30, seed=1), "b")[0].description.endswith(" on b")
    with pytest.raises(GraphsvcError, match="name one"):
        detector.score(noise(30))


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda d: d.fit(noise(20).assign(m1="high")), "'m1' holds text, not a number: 'high' at 2024-05-01"),
        (lambda d: d.fit(noise(20).reset_index()), "holds times"),
        (lambda d: d.fit({"web": noise(3)}), "web: too little history: auto needs at least 5 rows"),
        (lambda d: d.fit(noise(20)).score(noise(5).rename(columns={"m0": "x"})), "missing 'm0'; new 'x'"),
        (lambda d: d.fit(noise(20)).score(noise(5), "db"), "wasn't in training"),
        (lambda d: d.score(noise(5)), "call fit first"),
        (lambda d: MetricDetector("magic"), "choose from auto"),
        (lambda d: d.from_bytes(d.fit(noise(20)).to_bytes()[:-1] + b"!"), "damaged"),
    ],
)
def test_mistakes_get_a_clear_message(act, message):
    with pytest.raises(GraphsvcError, match=message):
        act(MetricDetector())


def test_another_format_version_is_refused(monkeypatch):
    data = MetricDetector().fit(noise(20)).to_bytes()
    monkeypatch.setattr(storage, "FORMAT", replace(storage.FORMAT, version=2))
    with pytest.raises(GraphsvcError, match="format 1, not 2"):
        MetricDetector.from_bytes(data)


def test_auto_loads_no_heavy_library():
    code = (
        "import sys, graphsvc, pandas; frame = pandas.DataFrame({'a': range(20)});"
        "graphsvc.MetricDetector().fit(frame).windows(frame); assert not {'torch', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_pot_finds_the_quantile_of_a_known_tail(scale):
    scores = np.random.default_rng(0).exponential(scale, 100_000)
    assert pot.threshold(scores, 1e-4, 0.98) / scale == pytest.approx(np.log(1e4), rel=0.1)


@pytest.mark.parametrize("scores", [[3.0], [5] * 100, [0, 1] * 50, [0] * 990 + [1] * 10, [-2, np.nan, -1]])
def test_pot_copes_with_ties_and_few_peaks(scores):
    assert np.nanmax(scores) <= pot.threshold(scores, 1e-4, 0.98) < np.inf


def test_an_index_of_written_times_dates_the_windows():
    normal, later = split(noise(400), 300)
    later.iloc[50:60, 0] = 95
    detector = MetricDetector().fit(normal)
    expected = detector.windows(later)
    assert expected
    zoned = later.index.tz_localize("UTC").tz_convert("Asia/Tokyo")
    arrow = pd.Index(zoned.to_series().convert_dtypes(dtype_backend="pyarrow"))
    for index in (
        later.index.astype(str),
        zoned.astype(str),
        later.index.astype(object),
        later.index.to_period(),
        arrow,
    ):
        assert detector.windows(later.set_axis(index)) == expected
    with pytest.raises(GraphsvcError, match=r"'01/05/2024 05:00' in row 1.*to_datetime"):
        detector.windows(later.set_axis(later.index.strftime("%d/%m/%Y %H:%M")))


def test_an_index_of_day_numbers_or_of_elapsed_times():
    frame = noise(200).set_axis(pd.date_range("1970-01-01", periods=200))
    frame.iloc[170:175] += 50
    indexes = (frame.index, frame.index.strftime("%Y%m%d").astype(int), frame.index - frame.index[0])
    dated, *others = (MetricDetector().fit(each[:150]).windows(each[150:]) for each in map(frame.set_axis, indexes))
    assert others == [dated, dated] and dated


@pytest.mark.parametrize("per_second", [1, 1.0, 1000, 10**9])
def test_an_index_of_epoch_numbers_dates_the_windows(per_second):
    frame = noise(200)
    frame.iloc[170:175] += 50
    numbered = frame.set_axis(frame.index.as_unit("s").astype("int64") * per_second)
    dated, found = (MetricDetector().fit(each.iloc[:150]).windows(each.iloc[150:]) for each in (frame, numbered))
    assert found == dated != []
