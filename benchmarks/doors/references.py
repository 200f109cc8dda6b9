"""What a row is held against. A peer does the same job; a floor only moves the same data."""

import io
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import ladybug
import neo4j
import pandas as pd
import rdflib
from prov.model import ProvDocument

from benchmarks.doors.site import Site
from benchmarks.support.stores import scratch_folder
from benchmarks.support.timing import Cost, measure, median_cost
from graphsvc.export.sparql import PREFIXES
from graphsvc.store import library
from graphsvc.store.cypher_text import inline_bounds

Job = Callable[[], object]


@dataclass(frozen=True)
class Reference:
    name: str
    module: str  # what its own program would import
    prepare: Callable[[Site], Job]
    is_slow: bool = False  # then it is timed on the usual size, and taken to grow in proportion


@cache
def start_cost(module: str) -> Cost:
    """Python's start with one import, which a command is allowed on top of the reference's work."""
    costs = []
    for _ in range(3):
        with measure() as cost:
            subprocess.run([sys.executable, "-c", f"import {module}"], check=True)
        costs.append(cost)
    return median_cost(costs)


def _copy_into_engine(read: Callable[[], pd.DataFrame]) -> None:
    """One table of rows, with no keys, relationships or checks."""
    rows = read()
    with scratch_folder() as folder, ladybug.Database(folder / "bare") as database:
        ladybug.Connection(database).execute("CREATE NODE TABLE Bare AS LOAD FROM $rows RETURN *", {"rows": rows})


def _engine_load(read: Callable[[Site], pd.DataFrame]) -> Reference:
    def prepare(site: Site) -> Job:
        return partial(_copy_into_engine, lambda: read(site).reset_index())

    return Reference("floor: pandas, bare engine", "pandas, ladybug", prepare)


def engine_query(query: str) -> Reference:
    def prepare(site: Site) -> Job:
        named = library.queries().get(query)
        text, values = (named.text, named.bind({})) if named else (query, {})
        if "://" in site.location:
            login = os.environ["NEO4J_USERNAME"], os.environ["NEO4J_PASSWORD"]
            driver = site.enter_context(neo4j.GraphDatabase.driver(site.location, auth=login))
            return partial(driver.execute_query, text, values)

        def ask() -> object:
            with ladybug.Database(Path(site.location, "engine", "graph.lbug"), read_only=True) as database:
                result = ladybug.Connection(database).execute(*inline_bounds(text, values))
                return result.get_all()  # type: ignore[union-attr]

        return ask

    return Reference("floor: bare engine", "ladybug", prepare)


def _exported(site: Site, format: str) -> bytes:
    site.graph.export(out := io.BytesIO(), format)
    return out.getvalue()


def rdflib_query(query: str, *, parses: bool) -> Reference:
    def prepare(site: Site) -> Job:
        parse = partial(_parse_triples, _exported(site, "ntriples"))
        held = None if parses else parse()
        return lambda: list((held or parse()).query(query, initNs=PREFIXES))

    return Reference("peer: rdflib", "rdflib.plugins.sparql", prepare, is_slow=True)


def _parse_triples(content: bytes) -> rdflib.Graph:
    return rdflib.Graph().parse(data=content, format="nt")


def _prov_writing(site: Site) -> Job:
    return partial(ProvDocument.deserialize(content=_exported(site, "prov-json").decode()).serialize, format="json")


def _rdflib_writing(site: Site) -> Job:
    return partial(_parse_triples(_exported(site, "ntriples")).serialize, format="turtle")


def _pandas(read: Callable[[Site], object]) -> Reference:
    return Reference("floor: pandas reads it", "pandas", lambda site: partial(read, site))


def _all_files(site: Site) -> object:
    inputs = site.inputs
    return pd.read_parquet(inputs.spans), pd.read_csv(inputs.metrics), pd.read_json(inputs.logs, lines=True)


STORE_SPANS = _engine_load(lambda site: pd.read_parquet(site.inputs.spans))
STORE_METRICS = _engine_load(lambda site: pd.read_csv(site.inputs.metrics))
STORE_LOGS = _engine_load(lambda site: pd.read_json(site.inputs.logs, lines=True))
READ_SPANS = _pandas(lambda site: pd.read_parquet(site.inputs.spans))
READ_LEAVES = _pandas(lambda site: pd.read_csv(site.inputs.leaves))
READ_ALL = _pandas(_all_files)
COUNT_NODES = engine_query("MATCH (n) RETURN count(*)")
PROV_READS = Reference("peer: prov", "prov.model", lambda site: partial(ProvDocument.deserialize, site.inputs.prov))
PROV_WRITES = Reference("peer: prov", "prov.model", _prov_writing, is_slow=True)
RDFLIB_WRITES = Reference("peer: rdflib", "rdflib", _rdflib_writing, is_slow=True)
