import gzip
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import graphsvc
from graphsvc.api import Settings, create_app
from graphsvc.model.errors import GraphsvcError
from graphsvc.rca import slices

CAUSE = {"cdn": "3", "bitrate": "2000"}
LEAVES = {"measure": "real", "forecast": "predict"}
RATIO = {"measure": "stalls", "per": "viewers", "time": "minute"}
MINUTES = pd.date_range("2024-05-13 12:00", periods=10, freq="min")


def grid():
    combinations = itertools.product(range(1, 7), (500, 1200, 2000, 4000), ("east", "west", "north", "south"))
    frame = pd.DataFrame(combinations, columns=["cdn", "bitrate", "isp"])
    return frame, (frame.cdn == 3) & (frame.bitrate == 2000)


@pytest.fixture
def leaves():
    (frame, hit), random = grid(), np.random.default_rng(0)
    predict = random.uniform(500, 1500, len(frame))
    return frame.assign(real=predict * random.normal(1, 0.01, len(frame)) * np.where(hit, 0.2, 1), predict=predict)


@pytest.fixture
def history():
    """The fault is at the eighth minute only."""
    (frame, hit), random = grid(), np.random.default_rng(0)
    parts = []
    for minute in MINUTES:
        viewers = random.poisson(2000, len(frame))
        stalls = random.binomial(viewers, np.where(hit & (minute == MINUTES[7]), 0.5, 0.02))
        parts.append(frame.assign(minute=minute, viewers=viewers, stalls=stalls))
    return pd.concat(parts, ignore_index=True)


@pytest.fixture
def cube_of(monkeypatch):
    monkeypatch.setattr(slices, "search", lambda cube, method: cube)
    return graphsvc.localize


def elements(found):
    return [cause.element for cause in found.causes]


def test_a_frame_and_its_files_give_the_same_slice(leaves, tmp_path):
    floats = leaves.astype({"cdn": float, "isp": "category"})
    floats.to_csv(tmp_path / "a.csv")
    floats.to_parquet(tmp_path / "a.parquet")
    leaves.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    text = "Traffic report\n\n" + leaves.rename(columns={"real": "Real"}).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(text.encode()))
    for table in (leaves, floats, leaves.set_index(["cdn", "isp"]), *tmp_path.iterdir()):
        found = graphsvc.localize(table, **LEAVES)
        assert elements(found) == [CAUSE], table
        assert found.actual == pytest.approx(leaves.real.sum())


def test_repeated_leaves_are_summed(leaves, cube_of):
    cube = cube_of(pd.concat([leaves, leaves]), **LEAVES)
    assert len(cube) == len(leaves)
    assert sorted(cube.actual) == pytest.approx(sorted(2 * leaves.real))


def test_a_stray_spelling_and_an_empty_column_change_nothing(leaves, cube_of):
    leaves.loc[0, "isp"] = " EAST"
    cube = cube_of(leaves.assign(note=None, key=["a", "A"] * 48), **LEAVES)
    assert cube.dimensions == ["cdn", "bitrate", "isp", "key"]
    assert [sorted(values) for values in cube.values[2:]] == [["east", "north", "south", "west"], ["A", "a"]]


def test_measures_and_ids_are_no_dimensions(leaves, cube_of):
    extra = {"row": range(96), "key": [f"k{n}" for n in range(96)], "cost": leaves.real / 7, "hits": leaves.real // 9}
    table = leaves.assign(**extra, version=np.where(leaves.cdn > 2, 2.1, 2.2))
    assert cube_of(table, **LEAVES).dimensions == ["cdn", "bitrate", "isp", "version"]
    assert cube_of(table, **LEAVES, dimensions=["KEY"]).dimensions == ["key"]
    assert cube_of(table[["key", "isp", "real", "predict"]], **LEAVES).dimensions == ["key", "isp"]


@pytest.mark.parametrize(
    "at",
    [MINUTES[7], MINUTES[7].to_datetime64(), "2024-05-13T14:07+02:00", "13/05/2024 12:07", 1715602020, 1715602020e3],
)
def test_a_ratio_is_forecast_from_history(history, at):
    assert elements(graphsvc.localize(history, **RATIO, at=at)) == [CAUSE]


def test_what_follows_the_moment_is_not_seen(history):
    whole = graphsvc.localize(history.sample(frac=1, random_state=0), **RATIO, at=MINUTES[7])
    cut = graphsvc.localize(history[history.minute <= MINUTES[7]], **RATIO)
    assert (elements(whole), whole.actual, whole.forecast) == (elements(cut), cut.actual, pytest.approx(cut.forecast))


def test_times_may_count_steps(history):
    assert elements(graphsvc.localize(history.assign(minute=history.minute.dt.minute), **RATIO, at=7)) == [CAUSE]


def test_an_empty_cell_is_a_gap_and_a_missing_row_is_zero(cube_of):
    rows = [
        (1, "a", 8),
        (2, "a", None),
        (3, "a", 9),
        (1, "b", 4),
        (2, "b", 4),
        (1, "c", 5),
        (2, "c", 5),
        (3, "c", None),
    ]
    cube = cube_of(pd.DataFrame(rows, columns=["t", "shop", "sales"]), "sales", time="t")
    assert (cube.history.tolist(), cube.actual.tolist()) == ([[8, 4], [8, 4]], [9, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"measure": "stals"}, "no column 'stals'; the columns are 'cdn'"),
        ({"measure": "isp"}, "row 1, column 'isp': 'east'"),
        ({"at": "2024-05-13 12:07:30"}, "not one of the times in 'minute', which run 2024-05-13T12:00:00Z to"),
        ({"at": "soon"}, "not one of the times"),
        ({"at": MINUTES[0]}, "no earlier time"),
        ({"time": None}, "name a forecast column, or a time column"),
        ({"forecast": "stalls"}, "four columns"),
        ({"dimensions": ["stalls"]}, "can't be a dimension"),
        ({"method": "guess"}, "guess"),
    ],
)
def test_a_wrong_argument_is_named(history, arguments, message):
    with pytest.raises(GraphsvcError, match=message):
        graphsvc.localize(history, **RATIO | arguments)


def test_too_many_dimensions_and_no_rows_are_refused(leaves):
    with pytest.raises(GraphsvcError, match="too many dimensions, 23"):
        graphsvc.localize(leaves.assign(**{f"d{n}": leaves.isp for n in range(20)}), **LEAVES)
    with pytest.raises(GraphsvcError, match="no rows"):
        graphsvc.localize(leaves[:0], **LEAVES)


def test_the_command(cli, leaves, tmp_path):
    leaves.to_csv(path := tmp_path / "kpi.csv", index=False)
    command = ("localize", path, "--measure", "real", "--forecast", "predict")
    assert "cdn=3 and bitrate=2000" in cli(*command).out
    assert json.loads(cli(*command, "--dimensions", "cdn, bitrate", "--json").out)["causes"][0]["element"] == CAUSE
    assert "No such file" in cli("localize", tmp_path / "none.csv", *command[2:], status=1).err


def test_the_route_reads_its_body_and_never_a_path(embedded, leaves, tmp_path):
    app = create_app(embedded, Settings(token="t"))
    client = TestClient(app, "http://localhost", headers={"Authorization": "Bearer t"})
    for table in ({"rows": leaves.to_dict("records")}, {"csv": leaves.to_csv(index=False)}):
        assert client.post("/localize", json=LEAVES | table).json()["causes"][0]["element"] == CAUSE
    leaves.to_csv(path := tmp_path / "kpi.csv")
    for table, status in (({"csv": str(path)}, 400), ({"rows": []}, 400), ({}, 422), ({"table": str(path)}, 422)):
        assert client.post("/localize", json=LEAVES | table).status_code == status


@pytest.mark.parametrize(("regions", "cdns"), [(3, 1), (2, 2), (3, 2), (4, 3), (3, 5)])
@pytest.mark.parametrize("ratio", [False, True], ids=["sum", "ratio"])
def test_a_plain_fault_is_found_in_a_tiny_table(regions, cdns, ratio):
    noise = np.random.default_rng(0)
    rows = [
        {"minute": minute, "region": f"r{region}", "cdn": f"c{cdn}", "viewers": 10_000}
        | {"stalls": round(noise.normal(500, 10) * (6 if (minute, region) == (19, 0) else 1))}
        for minute in range(20)
        for region in range(regions)
        for cdn in range(cdns)
    ]
    table = pd.DataFrame(rows).drop(columns=[] if ratio else ["viewers"])
    found = graphsvc.localize(table, measure="stalls", per="viewers" if ratio else None, time="minute", at=19)
    assert [cause.element for cause in found.causes] == [{"region": "r0"}]
