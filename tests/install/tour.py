"""A new user's first hour. Runs in an empty folder, with only graphsvc and its dependencies installed.

The argument is a copy of the source, for the example notebook and for what the installed files should be.
"""

import json
import pkgutil
import re
import shutil
import subprocess
import sys
import time
from importlib import import_module, resources
from pathlib import Path

import nbformat
import requests
from nbclient import NotebookClient

import graphsvc
from graphsvc.store import library

SOURCE = Path(sys.argv[1])
SCRIPT = "import time\ndef spin():\n    while time.process_time() < 1: pass\nspin()\nprint('spun')\n"


def cli(*arguments):
    done = subprocess.run(["graphsvc", *map(str, arguments)], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, f"graphsvc {arguments}: {done.stderr}"
    assert not re.search(r"Warning|Traceback", done.stderr), done.stderr
    return done.stdout


def modules():
    assert Path(graphsvc.__file__).is_relative_to(sys.prefix)
    for module in pkgutil.walk_packages(graphsvc.__path__, "graphsvc."):
        if not module.name.endswith(("__main__", "sitecustomize", "dask_plugin")):  # programs, and an extra
            import_module(module.name)


def ontology():
    for file in sorted((SOURCE / "ontology").iterdir()):
        assert (resources.files("graphsvc.ontology") / file.name).read_bytes() == file.read_bytes()


def demo():
    told = json.loads(cli("demo", "--seed", 1, "--store", ".graphsvc", "--json"))
    assert told["incidents"][0]["causes"][0]["name"] == told["injected"][0]["service"], told
    assert told["injected"][0]["service"] in cli("diagnose", "--html", "report.html")
    assert "<svg" in Path("report.html").read_text()


def notebook():
    example = nbformat.read(shutil.copy(SOURCE / "examples" / "leak.ipynb", "."), as_version=4)
    NotebookClient(example, kernel_name="python3", timeout=300).execute()
    [answer] = [output.data for output in example.cells[-1].outputs if "data" in output]
    assert "log_progress" in answer["text/plain"].strip().split("\n\n")[0], answer["text/plain"]
    assert "<svg" in answer["text/html"]


def run():
    Path("spin.py").write_text(SCRIPT)
    assert cli("run", "spin.py") == "spun\n"
    assert "log_progress" in cli("run", "--store", "second", "leak.ipynb")
    assert "spin.py" in cli("cypher", "runs", "--json")


def named_queries():
    assert set(library.queries()) == {file.stem for file in (SOURCE / "cypher").glob("*.cypher")}
    with graphsvc.open() as graph:
        [span] = graph.query("MATCH (s:Span) RETURN s.id, s.trace_id, s.service LIMIT 1").rows
        [[run_id]] = graph.query("MATCH (c:Cell) RETURN c.run LIMIT 1").rows
    known = dict(zip(("id", "trace_id", "service"), span, strict=True), run=run_id, cell=4, text="a")
    for name, query in library.queries().items():
        needed = [f"--param={each.name}={known[each.name]}" for each in query.parameters if each.default is None]
        assert json.loads(cli("cypher", name, "--json", *needed))["columns"]


def export_and_sparql():
    cli("export", "--store", "second", "everything.trig")
    assert "log_progress" in Path("everything.trig").read_text()
    assert "log_progress" in cli("sparql", "--store", "second", "--json", "SELECT DISTINCT ?o WHERE { ?s ?p ?o }")


def train():
    trained = cli("train", "--json")
    assert "tracevae" in trained and "metrics" in trained
    assert json.loads(cli("diagnose", "--json"))["incidents"]


def serve():
    command = ["graphsvc", "serve", "--port", "0", "--grpc-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server, requests.Session() as client:
        try:
            said = ""
            while not (address := re.search(r"Serving on (\S+)", said)):
                line = server.stderr.readline()
                assert line, said
                said += line
            token = Path(re.search(r"Token: in (\S+)", said)[1]).read_text().strip()
            client.headers["Authorization"] = f"Bearer {token}"

            def get(path, **parameters):
                response = client.get(f"{address[1]}/{path.lstrip('/')}", params=parameters, timeout=60)
                assert response.ok and response.content, (path, response.text)
                return response

            linked = re.findall(r'(?:href|src)="(/?static/[^"]+)"', get("/").text)
            assert len(linked) >= 3
            for path in [*linked, "/ui/incidents", "/ui/console", "/ui/lineage", "/openapi.json", "/metrics"]:
                get(path)
            assert "<svg" in get("/ui/incident", id=get("/incidents").json()["incidents"][0]["id"]).text
        finally:
            server.terminate()


if __name__ == "__main__":
    print("Python", sys.version.split()[0])
    for step in (modules, ontology, demo, notebook, run, named_queries, export_and_sparql, train, serve):
        began = time.monotonic()
        step()
        print(f"  {step.__name__}: passed in {time.monotonic() - began:.0f} s", flush=True)
