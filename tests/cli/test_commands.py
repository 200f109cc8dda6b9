"""The commands, on real traces and both engines."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

COUNT = "MATCH (s:Span) WHERE s.service = $name RETURN count(s) AS n, $id AS id"


def test_from_traces_to_a_cause(cli, store, shop_run, monkeypatch):
    monkeypatch.setenv("GRAPHSVC_STORE", store)
    lines = shop_run.traces.read_text().splitlines()
    if "://" not in store:
        Path(store).mkdir(exist_ok=True)
    assert json.loads(cli("diagnose", "--json").out) == {"incidents": []}

    loaded = cli("load", shop_run.traces)
    assert f"loaded {shop_run.traces}: {len(lines):,} spans" in loaded.out
    assert loaded.err == ""
    assert not any(json.loads(cli("load", shop_run.traces, "--json").out)["new"].values())
    assert json.loads(cli("status", "--json").out)["nodes"]["Span"] == len(lines)
    assert f"{len(lines):,} Span" in cli("status").out

    [injection] = shop_run.injections
    window = ["--from", injection.to_dict()["start"], "--to", injection.to_dict()["end"]]
    [incident] = json.loads(cli("diagnose", *window, "--json").out)["incidents"]
    assert incident["causes"][0]["name"] == "cart"
    assert incident["summary"] in cli("diagnose", *window).out
    assert json.loads(cli("detect", "--json").out)["anomalies"][-1]["description"] in cli("detect").out

    carts = sum(json.loads(line)["resource"]["attributes"]["service.name"] == "cart" for line in lines)
    query = ["cypher", COUNT, "--param", "name=cart", "--param", "id=12e4"]
    assert json.loads(cli(*query, "--json").out) == {"columns": ["n", "id"], "rows": [[carts, "12e4"]]}
    assert cli(*query, "--format", "csv").out.splitlines() == ["n,id", f"{carts},12e4"]
    assert cli("cypher", COUNT, "name=cart", "id=12e4").out == cli(*query).out
    assert "needs quotes" in cli("cypher", "RETURN", "1", status=1).err
    assert cli(*query).out.split() == ["n", "id", str(carts), "12e4", "(1", "row)"]


def test_columns_are_mapped_and_other_files_skipped(cli, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    (folder / "notes.md").write_text("Exported on Monday.\n")
    (folder / "spans.csv").write_text(
        "trace_id,span_id,parent_id,who,operation,start_time,end_time\n"
        "a1,b1,,cart,get,2024-05-01T00:00:00Z,2024-05-01T00:00:01Z\n"
    )
    store = ["--store", tmp_path / "store"]
    assert "notes.md" in cli("load", folder, "--map", "service=who", *store).err
    assert json.loads(cli("cypher", "MATCH (s:Span) RETURN s.service", "--json", *store).out)["rows"] == [["cart"]]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["load", "missing.json"], "missing.json"),
        (["diagnose", "--from", "yesterday"], "not a time"),
        (["diagnose", "--method", "guess"], "guess"),
        (["cypher", "RETURN 1", "--param", "x"], "NAME=VALUE"),
        (["cypher", "MATCH (n) DETACH DELETE n"], "read"),
        (["serve", "--port", "70000"], "--port"),
    ],
)
def test_mistakes_get_one_line(cli, tmp_path, arguments, reason):
    result = cli(*arguments, "--store", tmp_path, status=1)
    [line] = result.err.splitlines()
    assert reason in line
    assert result.out == ""


def test_progress_shows_on_a_terminal_and_stays_out_of_the_results(tmp_path, shop_run):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "graphsvc", "load", "-", "--store", tmp_path / "store"]
    with shop_run.traces.open() as traces:
        environment = os.environ | {"TERM": "xterm"}
        process = subprocess.Popen(command, stdin=traces, stdout=subprocess.PIPE, stderr=terminal, env=environment)
    os.close(terminal)
    drawn = b""
    with suppress(OSError):  # how Linux says that the terminal's other end has closed
        while chunk := os.read(screen, 4096):
            drawn += chunk
    os.close(screen)
    out, _ = process.communicate()
    assert "━" in drawn.decode()
    assert out.startswith(b"loaded ")
    assert b"\x1b" not in out
