"""A folder with every file that the manual's examples name, and a small store of the demo shop."""

import shutil
from datetime import UTC, datetime

import pandas as pd
import pytest

import graphsvc
from graphsvc.demo import run_shop
from graphsvc.demo.faults import BadPod, BadVersion
from tests.docs.pages import ROOT
from tests.recording_samples import early_hog
from tests.span_samples import shop_spans

OPENED = datetime(2024, 5, 1, 12, 30, tzinfo=UTC)


def write_kpis(folder):
    sales = pd.read_csv(ROOT / "examples/sales.csv")
    sales.rename(columns={"orders": "real", "forecast": "predict"}).to_csv(folder / "leaves.csv", index=False)
    minutes = pd.date_range("2024-05-13 12:00", periods=8, freq="min")
    history = pd.concat(sales.assign(minute=minute, stalls=sales.forecast // 10) for minute in minutes)
    history.drop(columns="orders").rename(columns={"forecast": "viewers"}).to_parquet(folder / "history.parquet")


def write_tables(folder):
    shop_spans(seconds=1).to_pandas().to_csv(folder / "spans.csv.gz", index=False)
    tables = {
        "export.csv": "trace_id,span_id,app,endpoint,start_time,duration_ms\na1,b1,cart,GET,2024-05-01T12:30:00Z,5",
        "spans.csv": "trace_id,Step,service,operation,start_time,Took\na2,b2,cart,GET,2024-05-01T12:30:00Z,5",
        "metrics.csv": "time,service,latency\n2024-05-01T12:30:00Z,web,3\n2024-05-01T12:31:00Z,web,4",
        "calls.csv": "caller,callee\nweb,cart",
        "logs.jsonl": '{"time": "2024-05-01T12:30:00Z", "service": "cart", "message": "ready"}',
        "train.py": "print('trained')",
        "run.provn": "document\nprefix ex <http://example.org/>\nentity(ex:notes)\nendDocument",
    }
    for name, text in tables.items():
        (folder / name).write_text(text + "\n")


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    faults = [BadPod("shipping", 40, 60), BadVersion("cart", 40, 60, share=0.9)]
    shop = run_shop(folder / "shop", seconds=60, faults=faults, seed=9, visits_per_second=0.4, simulate_from=OPENED)
    few = run_shop(tmp_path_factory.mktemp("few"), seconds=3, seed=1, visits_per_second=1, simulate_from=OPENED)
    for name, file in {"traces": few.traces, "logs": few.logs}.items():
        (folder / name).mkdir()
        shutil.copy(file, folder / name)
    shutil.copy(few.traces, folder / "traces.json")
    shutil.copytree(ROOT / "examples", folder / "examples")
    early_hog(folder / "recording")
    write_tables(folder)
    write_kpis(folder)
    with graphsvc.open(folder / ".graphsvc") as graph:
        graph.load(*shop.files, folder / "examples/pipeline", folder / "run.provn", folder / "recording")
        graph.diagnose()
        graph.diagnose("2024-05-01T12:30:40Z", "2024-05-01T12:31:00Z")  # too few traces to find this window
    return folder


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    """The working folder of a newcomer, with no store named in the environment."""
    monkeypatch.delenv("GRAPHSVC_STORE", raising=False)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path
