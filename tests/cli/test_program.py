"""The command line as a whole: start-up, failures and its manual."""

import logging
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import graphsvc
from graphsvc.cli.app import app
from graphsvc.model.errors import StoreError
from graphsvc.neo4j_server import config, home, jars

DOCS = Path(__file__).parents[2] / "docs"
HEAVY = {"pyarrow", "pandas", "torch", "numpy", "scipy", "neo4j", "ladybug", "fastapi", "pydantic", "opentelemetry"}


def commands(command, path):
    if not hasattr(command, "commands"):
        return [(path, command)]
    return [leaf for name, child in command.commands.items() for leaf in commands(child, f"{path} {name}")]


COMMANDS = dict(commands(get_command(app), "graphsvc"))


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "graphsvc", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert "diagnose" in result.stdout
    assert "typer" in imported
    assert not imported & HEAVY


def test_version(cli):
    assert re.fullmatch(r"graphsvc \d+\.\d+\S*\n", cli("--version").out)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_documented(name):
    sections = dict(part.split("\n", 1) for part in (DOCS / "cli.md").read_text().split("\n## "))
    text = sections[f"`{name}`"] + sections["Shared options"]
    options = [option for parameter in COMMANDS[name].params for option in parameter.opts if option.startswith("--")]
    assert [option for option in options if not re.search(f"`{option}[ `]", text)] == []


def test_every_server_setting_is_documented():
    text = (DOCS / "stores.md").read_text()
    assert [n for n in (home.HOME_VARIABLE, jars.REPOSITORY_VARIABLE, *config.GUARDS) if f"`{n}`" not in text] == []


def test_warnings_and_errors_are_one_line_each_on_standard_error(cli, monkeypatch, tmp_path):
    def refuse(store):
        logging.getLogger("graphsvc").warning("waiting for %s", "process 7")
        raise StoreError("no store at a\nb\x1b[2J")

    monkeypatch.setattr(graphsvc, "open", refuse)
    finished = cli("status", "--store", tmp_path, status=1)
    assert finished[1:] == ("", "warning: waiting for process 7\nerror: no store at a\\nb\\x1b[2J\n")


@pytest.mark.parametrize(
    "command",
    [
        "status",
        "cypher services",
        "sparql ASK{}",
        "diagnose",
        "detect",
        "train",
        "export -",
        "mark confirmed a",
        "delete a",
    ],
)
def test_a_mistyped_store_is_reported_and_not_made(cli, command, tmp_path, monkeypatch):
    monkeypatch.delenv("GRAPHSVC_STORE", raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch()
    assert cli(*command.split(), status=1).err.endswith("graphsvc load PATH\n")
    for store in ("typo", "."):
        assert f"there is no store in {store};" in cli(*command.split(), "--store", store, status=1).err
    assert list(tmp_path.iterdir()) == [tmp_path / "notes.txt"]


def test_ctrl_c_is_quiet(cli, monkeypatch, tmp_path):
    def interrupt(store):
        raise KeyboardInterrupt

    monkeypatch.setattr(graphsvc, "open", interrupt)
    assert cli("status", "--store", tmp_path, status=130).err.strip() == ""


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_is_quiet(tmp_path, options):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "graphsvc", "neo4j", "status", *options]
    environment = os.environ | {home.HOME_VARIABLE: str(tmp_path)}
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, env=environment)
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, b"")
