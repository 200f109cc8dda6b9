"""Each thing that a user would do with a shape, timed at a fifth of its size and at full size."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import graphsvc
from benchmarks.shapes.inputs import SHAPES, Input
from benchmarks.support.stores import disposable_store, scratch_folder, server_process
from benchmarks.support.table import note
from benchmarks.support.timing import Cost, in_fresh_process, measure
from graphsvc.report import html

SMALLER = 5
_TRAINED = {"spans": "graphsvc.detect.tracevae.model", "metrics": "graphsvc.detect.metrics.detector"}


@dataclass(frozen=True)
class Row:
    shape: str
    engine: str
    step: str
    small: Cost
    full: Cost  # its peak memory is the highest of this step and those before it

    @property
    def growth(self) -> float:
        """In CPU time. Above `SMALLER`, the cost grows faster than the job."""
        return self.full.cpu / self.small.cpu


def rows(engine: str = "embedded", shapes: Collection[str] = SHAPES, skip: Collection[str] = ()) -> Iterator[Row]:
    """`skip` names steps to leave out."""
    for name in shapes:
        small, full = (_time(engine, name, size, skip) for size in (SHAPES[name].size // SMALLER, SHAPES[name].size))
        yield from (Row(name, engine, step, small[step], full[step]) for step in full)


def steps(graph: graphsvc.Graph, folder: Path, given: Input) -> Iterator[tuple[str, Callable[[], object]]]:
    def diagnose(trace_id: str | None = None) -> None:
        if not (incidents := graph.diagnose(trace_id=trace_id)):
            raise RuntimeError("the fault was not found")
        html.page([graph.illustrate(incident) for incident in incidents])

    yield "load", lambda: graph.load(folder / "input")
    if given.kind != "prov":
        yield "detect", graph.detect
        yield "diagnose", diagnose
        if given.trace_id:
            yield "diagnose-trace", lambda: diagnose(given.trace_id)
        yield "train", graph.train
        if given.kind == "spans":
            yield "score-traces", graph.score_traces
        yield "diagnose-trained", diagnose
    if given.origin:
        yield "lineage", lambda: graph.query("lineage", {"id": given.origin})
    yield "export", lambda: graph.export(folder / "export.json", "prov-json")


def _time(engine: str, name: str, size: int, skip: Collection[str]) -> dict[str, Cost]:
    note(f"{size:,} {SHAPES[name].unit}, on {engine}")
    with scratch_folder() as folder:
        (folder / "input").mkdir()
        return in_fresh_process(_time_steps, engine, folder, SHAPES[name].write(folder / "input", size), set(skip))


def _time_steps(engine: str, folder: Path, given: Input, skip: set[str]) -> dict[str, Cost]:
    import_module("pandas")  # imports are left out, since a fixed cost would hide the growth
    costs = {}
    with disposable_store(engine) as location, graphsvc.open(location) as graph:
        graph.status()
        for step, action in steps(graph, folder, given):
            if step in skip:
                continue
            if step == "train":
                import_module(_TRAINED[given.kind])
            with measure(server_process(location)) as costs[step]:
                action()
    return costs
