import json
import logging
import shutil
import threading

import pytest

import graphsvc
from graphsvc.model.errors import StoreError
from graphsvc.store.embedded import journal
from tests.graph_contents import contents
from tests.span_samples import Fault, shop_spans


@pytest.fixture
def filled(embedded):
    """A store whose journal has creations, updates and deletions."""
    spans = shop_spans(seconds=40, faults=[Fault("cart", 30, 40)])
    embedded.load(spans.slice(0, 1000))
    embedded.load(spans.slice(995, 1300))
    embedded.diagnose()
    embedded.load(spans)
    assert embedded.diagnose()
    return embedded


def overwrite_the_middle(file):
    with file.open("r+b") as stream:
        stream.seek(file.stat().st_size // 4)
        stream.write(b"\xff" * (file.stat().st_size // 2))


def from_another_version(file):
    stamp = file.with_name("stamp.json")
    stamp.write_text(json.dumps(json.loads(stamp.read_text()) | {"engine": "0.1"}))


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.unlink(),
        lambda file: shutil.rmtree(file.parent),
        lambda file: file.write_bytes(file.read_bytes()[:5000]),
        lambda file: file.with_suffix(".lbug.wal").write_bytes(b"half a log"),
        overwrite_the_middle,
        from_another_version,
    ],
)
def test_damage_to_the_engines_file_loses_nothing(filled, damage, caplog):
    before = contents(filled.store)
    damage(filled.store.folder / "engine" / "graph.lbug")
    assert contents(filled.store) == before
    assert contents(filled.store) == before
    assert caplog.text.count("rebuilding") == 1


def test_the_journal_is_compacted_to_the_same_graph(embedded, monkeypatch):
    monkeypatch.setattr(journal, "FOLD_COUNT", 3)
    spans = shop_spans(seconds=2)
    with embedded.store.session():
        for start in reversed(range(0, 100, 10)):
            embedded.load(spans.slice(start, 12))
    before = contents(embedded.store)
    shutil.rmtree(embedded.store.folder / "engine")
    assert len(list((embedded.store.folder / "journal").iterdir())) == 2
    assert contents(embedded.store) == before


def test_a_damaged_journal_is_reported_and_not_half_read(filled):
    shutil.rmtree(filled.store.folder / "engine")
    overwrite_the_middle(min((filled.store.folder / "journal").glob("*/create-Span.parquet")))
    for _ in range(2):
        with pytest.raises(StoreError, match=r"journal entry .* is damaged"):
            filled.status()


@pytest.mark.parametrize("which", [min, max])
def test_a_missing_journal_entry_is_reported(filled, which):
    shutil.rmtree(which((filled.store.folder / "journal").iterdir()))
    with pytest.raises(StoreError, match="restore it from a backup"):
        filled.status()


def test_a_failed_journal_write_is_not_kept_by_the_engine(embedded, monkeypatch):
    def full_disk(*arguments, **options):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(StoreError, match="No space left"):
        patch.setattr(journal.pq, "write_table", full_disk)
        embedded.load(shop_spans(seconds=1))
    assert embedded.status().nodes == {}


def test_a_newer_format_is_refused(embedded):
    embedded.status()
    (embedded.store.folder / "store.json").write_text('{"format_version": 999, "id": "x"}')
    with pytest.raises(StoreError, match="needs a newer graphsvc"):
        embedded.status()


def test_somebody_elses_folder_is_left_alone(tmp_path):
    (tmp_path / "engine").mkdir()
    (tmp_path / "engine" / "notes.txt").write_text("mine")
    with pytest.raises(StoreError, match="not a graphsvc store"):
        graphsvc.open(tmp_path).status()
    assert (tmp_path / "engine" / "notes.txt").exists()


def test_a_waiter_is_told_who_holds_the_store(embedded, caplog):
    told = threading.Event()
    caplog.handler.addFilter(lambda record: told.set() or True)
    waiter = threading.Thread(target=graphsvc.open(embedded.store.folder).status)
    with caplog.at_level(logging.WARNING), embedded.store.session():
        waiter.start()
        assert told.wait(30)
    waiter.join()
    assert "in use by process" in caplog.text


def test_the_engine_reopens_after_many_rows_and_keeps_them(embedded, monkeypatch):
    monkeypatch.setattr("graphsvc.store.embedded.engine.CHECKPOINT_ROWS", 1)
    with embedded.store.session():
        for seed in range(2):
            embedded.load(shop_spans(seconds=1, traces_per_second=10, seed=seed))
        assert embedded.status().nodes["Trace"] == 20
    assert embedded.query("MATCH (t:Trace) RETURN count(*)").rows == [[20]]
