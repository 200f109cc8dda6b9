"""`kill -9` at random moments of a load."""

import os
import random
import subprocess
import sys
import time

import pyarrow.parquet as pq

import graphsvc
from graphsvc.store.schema import SPAN
from tests.graph_contents import contents
from tests.span_samples import shop_spans

KILLS = int(os.environ.get("KILLS", 15))  # each takes over a second
FILES = 3
SPANS_PER_FILE = 100
# Each load runs in a fork of a process that has done the imports, so that the kills fall in the load itself.
LOADER = """
import os, signal, sys, time
import graphsvc, pandas, graphsvc.ingest.spans, graphsvc.readers.span_table, graphsvc.store.embedded.store
from graphsvc.ingest import loader
from graphsvc.store.embedded import journal
loader.ROWS_PER_ROUND, journal.FOLD_COUNT = 1, 2
for line in sys.stdin:
    store, delay = line.rsplit(" ", 1)
    if not (child := os.fork()):
        graphsvc.open(store).load(sys.argv[1], on_loaded=lambda loaded: print(loaded.source, flush=True))
        os._exit(0)
    if float(delay):
        time.sleep(float(delay))
        os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    print("ended", flush=True)
"""


def test_a_killed_load_keeps_what_it_reported_and_can_be_completed(tmp_path):
    spans, folder = shop_spans(seconds=10), tmp_path / "files"
    folder.mkdir()
    for number in range(FILES):  # cut through traces, so that later files update what earlier ones stored
        pq.write_table(spans.slice(number * SPANS_PER_FILE, SPANS_PER_FILE), folder / f"{number}.parquet")
    command = [sys.executable, "-c", LOADER, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as loader:

        def load(store, kill_after):
            print(store, kill_after, file=loader.stdin, flush=True)
            return [line.strip() for line in iter(loader.stdout.readline, "ended\n")]

        load(tmp_path / "whole", 0)
        began = time.monotonic()
        load(tmp_path / "timed", 0)
        seconds = time.monotonic() - began
        expected = contents(graphsvc.open(tmp_path / "whole").store)
        moments, cut_short = random.Random(0), 0
        for kill in range(KILLS):
            graph = graphsvc.open(tmp_path / f"store-{kill}")
            reported = load(graph.store.folder, moments.uniform(0.001, seconds))
            cut_short += len(reported) < FILES
            with graph.store.session():
                stored = set(graph.store.nodes(SPAN, columns=("span_id",))["span_id"].to_pylist())
                assert stored >= set(spans["span_id"][: len(reported) * SPANS_PER_FILE].to_pylist())
                graph.load(folder)
                assert contents(graph.store) == expected
    assert cut_short
