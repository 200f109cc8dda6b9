import ast
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGED = ("graphsvc", "cypher", "ontology")
PLUG_INS = {"ipykernel", "neo4j-rust-ext"}  # used without an import


def test_the_wheel_holds_every_tracked_file(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    listed = subprocess.check_output(["git", "ls-files", *PACKAGED], cwd=ROOT, text=True).splitlines()
    tracked = [name for name in listed if (ROOT / name).exists()]
    for name in [*tracked, "pyproject.toml", "README.md", "LICENSE"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        names = wheel.namelist()
    expected = {f"graphsvc/{name.removeprefix('graphsvc/')}" for name in tracked}
    assert {name for name in names if ".dist-info/" not in name} == expected
    assert any(name.endswith("/LICENSE") for name in names)


def test_the_declared_dependencies_are_the_imported_ones():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in project["dependencies"]}
    imported = {name for file in (ROOT / "graphsvc").rglob("*.py") for name in top_level_imports(file)}
    imported -= {*sys.stdlib_module_names, "graphsvc", "distributed"}  # the last comes with the fleet extra
    installed = packages_distributions()
    providers = {name: {each.lower().replace("_", "-") for each in installed[name]} for name in imported}
    assert [name for name in imported if not providers[name] & declared] == []
    assert declared - PLUG_INS - set().union(*providers.values()) == set()


def top_level_imports(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]
