"""Pins every stored format: writes a folder for the current version, with samples and what they should read as."""

import argparse
import getpass
import json
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

import graphsvc
from graphsvc import readers
from graphsvc.detect.metrics.methods import METHODS
from graphsvc.ingest import loader
from graphsvc.live import inbox_entry
from graphsvc.live.jobs import Jobs
from graphsvc.live.webhook import Announcement
from graphsvc.model.logs import LogBatch
from graphsvc.model.spans import SpanBatch
from graphsvc.model.window import SECOND, format_time
from graphsvc.neo4j_server.home import State, write_state
from tests.formats import results
from tests.formats.results import FAULT
from tests.log_samples import shop_logs
from tests.metric_samples import pod
from tests.recording_samples import early_hog
from tests.span_samples import START_NS, shop_spans

MOST_BYTES = 400_000
DOCUMENT = """document
prefix ex <http://example.org/>
entity(ex:table, [prov:label="Tabelle für März"@de, ex:rows=12])
activity(ex:plot, 2024-05-01T12:00:10Z, 2024-05-01T12:00:20Z)
used(ex:use; ex:plot, ex:table, 2024-05-01T12:00:11Z)
bundle ex:notes
agent(ex:scheduler)
endBundle
endDocument
"""
NOTEBOOK = f"""
from IPython.core.interactiveshell import InteractiveShell
for cell in [
    "%load_ext graphsvc",
    "import time\\nkept = []\\ndef {results.LEAKING}():\\n    kept.append(b'x' * 20_000_000)\\n    time.sleep(0.1)",
    "time.sleep(2)",
    "for _ in range(25): {results.LEAKING}()",
]:
    InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()
"""


def write_recordings(folder):
    """One by the real recorder, and one scripted, of a kernel that was killed."""
    settings = {"GRAPHSVC_STORE": "recorded", "IPYTHONDIR": str(Path.cwd() / "ipython")}
    subprocess.run([sys.executable, "-c", NOTEBOOK], env=settings, check=True, stdout=subprocess.DEVNULL)
    [run] = Path("recorded", "recordings").iterdir()
    run = shutil.copytree(run, folder / run.name)
    header, events = run / "run.json", run / "monitor.jsonl"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"host": "example"}))
    events.write_text(re.sub(r'"name": "[^"]*"', '"name": "python"', events.read_text()))
    early_hog(folder / "killed", START_NS - 3600 * SECOND)


def write_store(folder):
    Path("plot.provn").write_text(DOCUMENT, encoding="utf-8")
    Path("gone.provn").write_text("document prefix ex <http://example.org/> entity(ex:gone) endDocument")
    shop = shop_spans(seconds=300, traces_per_second=0.45, faults=[FAULT])
    spans = SpanBatch(shop.filter(pc.field("operation").isin(["GET /order", "PlaceOrder", "Charge"])))
    series = pod("payment", 60, busy=[(48, 60)], step_ns=5 * SECOND)
    with graphsvc.open("store") as graph:
        batches = [spans, LogBatch(shop_logs(seconds=18)), *series]
        loader.write(graph.store, [("shop", batch) for batch in batches])
        graph.load("plot.provn", "gone.provn", folder / "recordings")
        graph.delete_document("gone.provn")  # so that the journal has removals too
        job = train(graph, folder / "jobs")
        [incident] = graph.diagnose(FAULT.window().start, FAULT.window().end)
        graph.mark("confirmed", incident.id)
        Announcement(folder / "announcement.json").keep(incident)
        graph.export(folder / "trace.trig", trace_id=spans.table["trace_id"][0].as_py())
        read = {"store": results.digests(graph), "history": results.history(graph), "job": job}
        read["trace_scores"] = results.trace_scores(graph)
    shutil.copytree("store/journal", folder / "store" / "journal")
    shutil.copy("store/store.json", folder / "store")
    return read


def train(graph, folder):
    """As the service does, which leaves a record of the job."""
    jobs = Jobs(graph.store.location, folder)
    id = jobs.train({"end": format_time(FAULT.window().start)}).id
    while jobs.running():
        time.sleep(0.1)
    jobs.close()
    if error := jobs.get(id).error:
        sys.exit(error)
    return id


def write_inbox_entry(file):
    batches = [SpanBatch(shop_spans(seconds=1, traces_per_second=1)), LogBatch(shop_logs(seconds=1)), pod("cart", 5)[0]]
    batches += readers.read("plot.provn")
    file.write_bytes(inbox_entry.encode("otlp", batches))
    with graphsvc.open("received") as graph:
        loader.write(graph.store, [("otlp", batch) for batch in batches])
        return results.digests(graph)


def write_detectors(folder):
    folder.mkdir()
    scores = {}
    for method in METHODS:
        data = graphsvc.MetricDetector(method).fit(results.metric_frame(135)).to_bytes()
        (folder / f"{method}.safetensors").write_bytes(data)
        scores[method] = results.detector_scores(data)
    return scores


def write_all(folder):
    write_recordings(folder / "recordings")
    expected = write_store(folder)
    expected["inbox"] = write_inbox_entry(folder / "inbox.entry")
    expected["detectors"] = write_detectors(folder / "detectors")
    write_state(folder, State(port=7687, password="example"))
    for lock in list(folder.rglob("*.lock")):
        lock.unlink()
    return expected


def pack(folder, expected, target):
    """One archive, as the journal's many small Parquet files are mostly alike."""
    target.mkdir()
    with tarfile.open(target / results.SAMPLES, "w:xz") as archive:
        archive.add(folder, ".", filter=without_owner)
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in expected.items())
    (target / results.EXPECTED).write_text("{\n" + ",\n".join(lines) + "\n}\n")
    if (size := sum(file.stat().st_size for file in target.iterdir())) > MOST_BYTES:
        sys.exit(f"the samples take {size:,} bytes, which is over {MOST_BYTES:,}")
    return size


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def check_anonymous(folder):
    """Refuse samples that tell where they were written."""
    own = [Path.cwd(), Path.home(), results.HERE.parents[1], sys.prefix, platform.node(), getpass.getuser()]
    telling = re.compile("|".join(rf"(?<!\w){re.escape(str(each))}(?!\w)" for each in own))
    for file in filter(Path.is_file, folder.rglob("*")):
        is_table = file.suffix == ".parquet"
        data = repr(list(pq.read_table(file).to_pydict().values())).encode() if is_table else file.read_bytes()
        texts = re.findall(rb"[ -~]{12,}", re.sub(rb"\\x..", b"\0", data))  # shorter ones occur in numbers by chance
        if found := telling.search(b"\n".join(texts).decode()):
            sys.exit(f"{file} names this machine: {found.string[max(found.start() - 30, 0) : found.end() + 30]!r}")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.formats.write", description=__doc__)
    parser.add_argument("--replace", action="store_true", help="overwrite this version's folder; never after a release")
    is_replacing, target = parser.parse_args().replace, results.HERE / version("graphsvc")
    if target.exists() and not is_replacing:
        sys.exit(f"{target} exists; raise the version, or pass --replace if this one is not released yet")
    # Names are relative, as a store keeps those of the files that it loaded.
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        expected = write_all(folder := Path("samples"))
        check_anonymous(folder)
        size = pack(folder, expected, Path("packed"))
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree("packed", target)
    print(f"wrote {size:,} bytes to {target}")


if __name__ == "__main__":
    main()
