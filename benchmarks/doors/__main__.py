"""Time each feature through each interface, on each store and at three sizes, and rank the rows."""

import argparse
import gc
import logging
import math
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, cast

from benchmarks import shapes
from benchmarks.doors.features import DOORS, FEATURES, SPANS_TO_TRAIN, Feature
from benchmarks.doors.inputs import Inputs
from benchmarks.doors.references import Job, Reference, start_cost
from benchmarks.doors.rows import Row, print_ranked
from benchmarks.doors.site import Site
from benchmarks.shapes.timing import SMALLER
from benchmarks.support.stores import ENGINES, disposable_store, scratch_folder
from benchmarks.support.table import note
from benchmarks.support.timing import Cost, measure

SIZES = {"small": 0.1, "usual": 1, "large": 10}
USUAL_SPANS = 3000
QUICK_SECONDS, QUICK_RUNS = 0.1, 5  # other processes' CPU time is counted in steps of 10 ms

_references: dict[tuple[Reference, str, str], Cost] = {}  # by engine and size


def _timed(job: Job, site: Site, repeats: bool) -> tuple[Cost, object]:
    gc.collect()  # no row pays for what another left
    with measure(cast(Any, site)) as cost:
        answer = job()
    if repeats and cost.wall < QUICK_SECONDS:
        with measure(cast(Any, site)) as cost:
            for _ in range(QUICK_RUNS):
                job()
        cost = Cost(cost.wall / QUICK_RUNS, cost.cpu / QUICK_RUNS)
    return cost, answer


def _reference(against: Reference, site: Site, engine: str, size: str) -> Cost:
    key, usual = (against, engine, size), _references.get((against, engine, "usual"))
    if against.is_slow and size == "large" and usual:
        return Cost(usual.wall * SIZES[size], usual.cpu * SIZES[size])
    if key not in _references:
        _references[key] = _timed(against.prepare(site), site, repeats=True)[0]
    return _references[key]


def _get_ready(feature: Feature, site: Site) -> None:
    for needed in (FEATURES[name] for name in feature.needs if name not in site.done):
        _get_ready(needed, site)
        needed.python(site)()
        site.done.add(needed.name)


def _rows(site: Site, features: Sequence[Feature], door: str, engine: str, size: str) -> Iterator[Row]:
    for feature in (each for each in features if getattr(each, door) and site.inputs.count >= each.least_spans):
        _get_ready(feature, site)
        job = getattr(feature, door)(site)
        if door == "rest":
            site.ask("GET", "/health")
        if feature.repeats and door != "cli":
            for _ in range(2):  # workers start, and caches fill
                job()
            site.settle()
        cost, answer = _timed(job, site, feature.repeats)
        site.done.add(feature.name)
        if feature.shows not in str(answer):
            raise SystemExit(f"{feature.name} by {door} should show {feature.shows!r}, but gave {answer}")
        against = (feature.cli_against if door == "cli" else None) or feature.against
        reference = _reference(against, site, engine, size)
        if door == "cli":
            start = start_cost(against.module)
            reference = Cost(reference.wall + start.wall, reference.cpu + start.cpu)
        note(f"{feature.name}, {door}, {engine}, {size}: {cost.cpu:.2f} CPU s against {reference.cpu:.3f}")
        yield Row(feature.name, door, engine, size, cost, against.name, reference)


def _warm_up(inputs: Inputs, features: Sequence[Feature]) -> None:
    """Imports are the command line's cost. A Python row is a call in a program that already runs."""
    with disposable_store("embedded") as location, Site(location, inputs) as site:
        list(_rows(site, features, "python", "embedded", "warm-up"))


def _with_growth(rows: list[Row]) -> Iterator[Row]:
    usual = {(row.feature, row.door, row.engine): row.cost.cpu for row in rows if row.size == "usual"}
    for row in rows:
        before = usual.get((row.feature, row.door, row.engine))
        yield replace(row, growth=row.cost.cpu / before) if row.size == "large" and before else row


def _shape_rows(engines: Sequence[str]) -> Iterator[Row]:
    """Their growth is measured over a smaller step, and is raised to what the same power gives over ten times."""
    for row in (row for engine in engines for row in shapes.rows(engine)):
        growth = row.growth ** math.log(SIZES["large"], SMALLER)
        yield Row(row.step, "python", row.engine, row.shape, row.full, growth=growth)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="*", choices=FEATURES, default=[*FEATURES], metavar="FEATURE")
    parser.add_argument("--doors", nargs="+", choices=DOORS, default=DOORS)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES[:1])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=[*SIZES])
    parser.add_argument("--spans", type=int, default=USUAL_SPANS, help="the usual size (default %(default)s)")
    parser.add_argument("--shapes", action="store_true", help="add the awkward shapes of benchmarks.shapes")
    parser.epilog = f"Features: {', '.join(FEATURES)}."
    return parser.parse_args()


def main() -> None:
    options = _options()
    logging.getLogger("graphsvc").setLevel(logging.ERROR)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has bytecode
    sys.dont_write_bytecode = False
    features = [feature for feature in FEATURES.values() if feature.name in options.features]
    rows: list[Row] = []
    with scratch_folder() as folder:
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")  # where a Neo4j store's SPARQL view goes
        inputs = {size: Inputs(folder / size, int(options.spans * share)) for size, share in SIZES.items()}
        _warm_up(Inputs(folder / "warm-up", SPANS_TO_TRAIN), features)
        for engine, size, door in product(options.engines, (s for s in SIZES if s in options.sizes), options.doors):
            with disposable_store(engine) as location, Site(location, inputs[size]) as site:
                rows += _rows(site, features, door, engine, size)
    print_ranked([*_with_growth(rows), *_shape_rows(options.engines if options.shapes else ())])


if __name__ == "__main__":
    main()
