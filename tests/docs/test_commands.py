"""The manual's shell and Python blocks run, page by page. What can't run here must still name real things."""

import ast
import io
import json
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import graphsvc
from graphsvc.cli.app import app
from tests.docs.pages import PAGES, PROGRAMS, ROOT, blocks, commands, in_language

WALKS = [ROOT / "docs" / name for name in ("notebooks.md", "incidents.md", "analyst.md")]
# These take seconds, so each runs only on the page that is about it.
SLOW = {"graphsvc demo": "incidents.md", "graphsvc train": "training.md", "examples/leak.py": "notebooks.md"}
# What needs a server, a kernel, torch or a path outside the folder. Each part's own tests run those.
ELSEWHERE = re.compile(
    r"graphsvc (serve|neo4j)|\.ipynb|register_plugin|score_traces|^docker| (/|~)\w|://(?!example\.org/|www\.w3\.org/)"
)
# A page with one of these gets a copy of the store.
SPOILING = re.compile(r"graphsvc (delete|prune|mark|train|load|run)|graphsvc\.record|graph\.(load|train|mark|prune)")
INCIDENT_ID, TRACE_ID = re.compile(r"^(ID|[0-9a-f]{16})$"), re.compile(r"\b[0-9a-f]{32}$")


def runs_here(text, page):
    return not ELSEWHERE.search(text) and all(home == page.name for slow, home in SLOW.items() if slow in text)


def runnable(block, page):
    """The commands of a block that run here: graphsvc's, up to one that points the rest at a server."""
    for words in commands(block):
        if words[0] == "export" and ELSEWHERE.search(" ".join(words)):
            return
        if (words[0] == "graphsvc" or (words[0] == "cat" and "graphsvc" in words)) and runs_here(" ".join(words), page):
            yield words


def has_code(page):
    return any(b.language == "python" or (b.language == "sh" and any(runnable(b, page))) for b in blocks(page))


def with_stored_id(word):
    """The manual's ids stand for the reader's own."""
    if INCIDENT_ID.search(word):
        with graphsvc.open() as graph:
            return graph.incidents()[0].incident.id
    if TRACE_ID.search(word):
        with graphsvc.open() as graph:
            return TRACE_ID.sub(graph.query("MATCH (t:Trace) RETURN min(t.trace_id)").rows[0][0], word)
    return word


@pytest.fixture
def shell(cli, monkeypatch):
    def run(words):
        if words[0] == "cat":
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path(words[1]).read_bytes())))
        out = cli(*map(with_stored_id, words[words.index("graphsvc") + 1 :])).out
        assert "(0 rows)" not in out, words
        return out

    return run


def run_python(block, page, names):
    if runs_here(block.text, page):
        exec(compile(block.text, block.place, "exec"), names)


def without_numbers(text):
    return " ".join(re.sub(r"\d[\d.]*", "N", text).split())


@pytest.mark.parametrize("page", WALKS, ids=lambda page: page.name)
def test_a_walk_through_shows_what_happens_in_an_empty_folder(page, empty_folder, shell):
    shutil.copytree(ROOT / "examples", empty_folder / "examples")
    same = without_numbers if page.name == "notebooks.md" else lambda text: " ".join(text.split())  # a real clock
    out, compared = None, 0
    for block in blocks(page):
        if block.language == "text" and out:
            assert [line for line in block.text.splitlines() if line != "..." and same(line) not in same(out)] == [], (
                out
            )
            compared += 1
        elif block.language == "python":
            run_python(block, page, {})
        out = "".join(map(shell, runnable(block, page))) if block.language == "sh" else None
    assert compared


@pytest.mark.parametrize("page", [p for p in PAGES if p not in WALKS and has_code(p)], ids=lambda page: page.name)
def test_a_pages_examples_run(page, shared_folder, empty_folder, shell, monkeypatch):
    if any(SPOILING.search(block.text) for block in blocks(page)):
        shutil.copytree(shared_folder, empty_folder, dirs_exist_ok=True)
    else:
        monkeypatch.chdir(shared_folder)
    times = pd.date_range("2024-05-01", periods=300, freq="min")
    metrics = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), times, ["cpu", "load", "memory"])
    with graphsvc.open() as graph:
        names = {
            "graphsvc": graphsvc,
            "graph": graph,
            "normal": metrics[:200],
            "frame": metrics[200:] + 10,
            "leaves": pd.read_csv("leaves.csv"),
            "history": pd.read_parquet("history.parquet"),
            "train": lambda: sum(range(100_000)),
        }
        for block in blocks(page):
            if block.language == "python":
                run_python(block, page, dict(names))
            elif block.language == "sh":
                for words in runnable(block, page):
                    shell(words)


def check_graphsvc(arguments):
    command = typer.main.get_command(app)
    while hasattr(command, "commands") and not arguments[0].startswith("-"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    command.make_context("graphsvc", arguments)  # parses, and raises on an unknown option or a missing argument


def check_module(name, arguments):
    origin = Path(find_spec(name).origin)
    source = (origin.with_name("__main__.py") if origin.name == "__init__.py" else origin).read_text()
    assert [word for word in arguments if word.startswith("--") and f'"{word}"' not in source] == []


@pytest.mark.parametrize("block", in_language("sh"), ids=lambda block: block.place)
def test_commands_and_options_exist(block):
    for words in commands(block):
        assert words[0] in PROGRAMS
        if words[0] == "make":
            assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
        elif words[:2] == ["python", "-m"]:
            check_module(words[2], words[3:])
        elif words[0] == "curl":
            assert f"`POST /{words[-1].split('/', 1)[1]}`" in (ROOT / "docs/service.md").read_text()
        elif found := re.search(r"(?:^|\0)graphsvc\0(?!graphsvc|cat)(.*?)(?:\0[&<>|].*)?$", "\0".join(words), re.S):
            check_graphsvc(found[1].split("\0"))


@pytest.mark.parametrize("block", in_language("python"), ids=lambda block: block.place)
def test_python_imports_exist(block):
    imports = [node for node in ast.parse(block.text).body if isinstance(node, ast.Import | ast.ImportFrom)]
    exec(compile(ast.Module(imports, []), block.place, "exec"), {})


def test_the_magics_shown_are_the_example_notebooks():
    cells = {"".join(cell["source"]) for cell in json.loads((ROOT / "examples/leak.ipynb").read_text())["cells"]}
    assert {block.text.strip() for block in in_language("ipython")} == {c for c in cells if c.startswith("%")}
