"""Lineage and window queries in SPARQL, against rdflib on the same triples."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
import rdflib

import graphsvc
from benchmarks.support.spans import generate, write_parquet
from benchmarks.support.stores import scratch_folder
from benchmarks.support.table import note, print_table
from benchmarks.support.timing import measure, median_cost
from graphsvc.export.sparql import PREFIXES
from graphsvc.model.window import SECOND, format_time, to_datetime
from tests.span_samples import START_NS

REPEATS = 5
START, END = (f'"{format_time(to_datetime(START_NS + seconds * SECOND))}"^^xsd:dateTime' for seconds in (10, 30))
IN_WINDOW = f"?span prov:startedAtTime ?time FILTER(?time >= {START} && ?time < {END})"
QUERIES = {
    "Lineage of an entity": "SELECT ?source { <urn:example:1> prov:wasDerivedFrom+ ?source }",
    "Lineage through activities": """SELECT DISTINCT ?source {
        <urn:example:1> (prov:wasDerivedFrom|prov:wasGeneratedBy/prov:used)+ ?source }""",
    "Callers of a service": """SELECT DISTINCT ?caller {
        ?span prov:wasAssociatedWith service:payment . ?span prov:wasInformedBy+ ?caller }""",
    "Calls in a window": f"SELECT ?span ?caller {{ {IN_WINDOW} ?span prov:wasInformedBy ?caller }}",
    "Services in a window": f"""SELECT ?service (AVG(?ns) AS ?mean) {{
        {IN_WINDOW} ?span gs:service ?service ; gs:durationNs ?ns }} GROUP BY ?service""",
}


def write_lineage(entities: int, file: Path) -> Path:
    """Each entity is derived from two others by a step. The tree is shallow, since rdflib recurses along a path."""
    lines = (
        f"<urn:example:{n // 2}> prov:wasDerivedFrom <urn:example:{n}> ; prov:wasGeneratedBy <urn:step:{n // 2}> .\n"
        f"<urn:step:{n // 2}> prov:used <urn:example:{n}> .\n"
        for n in range(2, entities + 1)
    )
    file.write_text(f"@prefix prov: <{PREFIXES['prov']}> .\n" + "".join(lines), encoding="utf-8")
    return file


def _ask_rdflib(peer: rdflib.Graph, query: str) -> int:
    """The same job as `graph.sparql`: a DataFrame of Python values."""
    rows: Any = peer.query(query, initNs=PREFIXES)
    return len(pd.DataFrame([[term.toPython() for term in row] for row in rows]))


def _time(run: Callable[[], int], worker: psutil.Process | None = None) -> tuple[int, float, float]:
    costs = []
    for _ in range(REPEATS):
        with measure(worker) as cost:
            rows = run()
        costs.append(cost)
    median = median_cost(costs)
    return rows, median.wall, median.cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=20_000, help="spans, and as many entities")
    size = parser.parse_args().size
    with scratch_folder() as folder, graphsvc.open(folder / "store") as graph:
        note("Loading")
        graph.load(write_parquet(generate(size), folder / "spans.parquet"), write_lineage(size, folder / "tree.ttl"))
        with measure() as building:
            graph.sparql("ASK {}")
        with measure() as first:
            graph.sparql(QUERIES["Lineage of an entity"])
        [worker] = psutil.Process().children()
        while worker.cpu_percent(0.5):  # the view is moving into memory
            pass
        graph.export(folder / "all.nt")
        with measure() as parsing:
            peer = rdflib.Graph().parse(folder / "all.nt")
        table: list[list[object]] = []
        for name, query in QUERIES.items():
            note(name)
            rows, wall, cpu = _time(partial(lambda text: len(graph.sparql(text)), query), worker)
            peer_rows, peer_wall, peer_cpu = _time(partial(_ask_rdflib, peer, query))
            if rows != peer_rows or not rows:
                raise SystemExit(f"{name}: {rows} rows against rdflib's {peer_rows}, so the times mean nothing")
            table.append([name, rows, wall, peer_wall, peer_wall / wall, peer_cpu / cpu])
        table.append(["The second query, while the view moves into memory", None, first.wall, None, None, None])
        table.append(["Building the view, or parsing", None, building.wall, parsing.wall, None, None])
    print_table(
        f"SPARQL on {len(peer):,} triples (median of {REPEATS})",
        ["Query", "Rows", "graphsvc s", "rdflib s", "Times faster", "In CPU time"],
        table,
    )


if __name__ == "__main__":
    main()
