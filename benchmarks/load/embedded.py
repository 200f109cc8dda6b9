"""Parquet into the embedded store, against Ladybug's COPY of ready tables."""

from pathlib import Path

import ladybug
import pyarrow as pa
from pyarrow import feather

import graphsvc
from benchmarks.load.ready import check_counts, ready_graph
from benchmarks.support.spans import generate, write_parquet
from benchmarks.support.stores import scratch_folder
from benchmarks.support.table import note, print_table
from benchmarks.support.timing import Cost, in_fresh_process, measure
from graphsvc.store import Change
from graphsvc.store.change import Action
from graphsvc.store.embedded.database import run
from graphsvc.store.embedded.statements import ddl
from graphsvc.store.types import TIME


def compare(count: int) -> None:
    spans = generate(count)
    graph = ready_graph(spans)
    with scratch_folder() as folder:
        note(f"Copying the ready tables of {len(spans):,} spans")
        bare = in_fresh_process(bare_copy, folder / "bare.lbug", _save_tables(graph, folder))
        note("Loading the same spans from Parquet")
        ours = in_fresh_process(load, folder / "store", write_parquet(spans, folder / "spans.parquet"))
        with graphsvc.open(folder / "store") as loaded, loaded.store.session():
            check_counts(graph, loaded.store)
    print_table(
        f"{len(spans):,} spans into the embedded store",
        ["", "Wall s", "CPU s", "Peak MB"],
        [
            ["graphsvc load", ours.wall, ours.cpu, ours.peak_mb],
            ["Bare COPY", bare.wall, bare.cpu, bare.peak_mb],
            ["load / COPY", ours.wall / bare.wall, ours.cpu / bare.cpu, ours.peak_mb / bare.peak_mb],
        ],
    )


def load(store: Path, file: Path) -> Cost:
    with measure() as cost, graphsvc.open(store) as graph:
        graph.load(file)
    return cost


def bare_copy(database_file: Path, files: dict[str, Path]) -> Cost:
    tables = {statement: feather.read_table(file).combine_chunks() for statement, file in files.items()}
    with measure() as cost, ladybug.Database(database_file) as database, ladybug.Connection(database) as connection:
        for statement in ("BEGIN TRANSACTION", *ddl(), "COMMIT"):
            run(connection, statement).close()
        for statement, rows in tables.items():
            run(connection, statement, {"rows": rows}).close()
    return cost


def _save_tables(graph: Change, folder: Path) -> dict[str, Path]:
    """A file of rows for each COPY statement."""
    files = {}
    for step, rows in graph.steps():
        ends = f" (from='{step.source}', to='{step.target}')" if step.action == Action.LINK else ""
        columns = [column.cast(pa.timestamp("us")) if column.type == TIME else column for column in rows.columns]
        file = files[f"COPY `{step.name}` FROM $rows{ends}"] = folder / f"{step.name}.arrow"
        table = pa.table(columns, names=[f"c{i}" for i in range(len(columns))]).combine_chunks()
        feather.write_feather(table, file, compression="uncompressed", chunksize=len(table))
    return files
