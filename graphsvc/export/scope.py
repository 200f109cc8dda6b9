"""Which part of the graph to export."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import pyarrow as pa

from graphsvc.export import documents, own
from graphsvc.model.alike import Alike
from graphsvc.model.errors import UsageError
from graphsvc.model.iris import iri
from graphsvc.model.progress import Progress, silent
from graphsvc.model.prov import Selection, Statement
from graphsvc.model.spans import SERVICE_IRI, SPAN_IRI, TRACE_IRI
from graphsvc.model.window import ALL_TIME, Window
from graphsvc.readers.ids import canonical_trace_ids
from graphsvc.store import Reader
from graphsvc.store.schema import DIAGNOSIS, TRACE
from graphsvc.store.vocabulary import GS

PREFIXES = {"gs": GS, "span": SPAN_IRI, "trace": TRACE_IRI, "service": SERVICE_IRI, "graphsvc": "urn:graphsvc:"}
STATEMENTS_PER_REPORT = 10_000

Item = TypeVar("Item", Statement, Alike)


@dataclass(frozen=True)
class Scope:
    """Everything, unless one field narrows it."""

    document: str | None = None
    trace_id: str | None = None
    diagnosis: str | None = None
    window: Window = ALL_TIME

    def __post_init__(self) -> None:
        if (
            sum(name is not None for name in (self.document, self.trace_id, self.diagnosis)) + (self.window != ALL_TIME)
            > 1
        ):
            raise UsageError("export takes one of a document, a trace, a diagnosis and a window")


@dataclass(frozen=True)
class Repeatable(Generic[Item]):
    """Statements, one or many at a time, that are read again each time they are iterated."""

    read: Callable[[], Iterable[Item]]
    progress: Progress = silent
    task: str = ""

    def __iter__(self) -> Iterator[Item]:
        count = due = 0
        for item in self.read():
            if count >= due:
                self.progress(f"{self.task}: {count:,} statements so far", None)
                due = count + STATEMENTS_PER_REPORT
            count += len(item) if isinstance(item, Alike) else 1
            yield item


def select(reader: Reader, scope: Scope, progress: Progress, task: str) -> Selection:
    seeds: own.Seeds = {}
    loaded = Selection(())
    if scope.document is not None:
        loaded = documents.selection(reader, document=scope.document)
    elif scope.trace_id is not None:
        seeds = {TRACE: [_trace(reader, scope.trace_id)]}
    elif scope.diagnosis is not None:
        seeds = {DIAGNOSIS: [_diagnosis(reader, scope.diagnosis)]}
    else:
        seeds, loaded = own.within(reader, scope.window), documents.selection(reader, window=scope.window)
    statements = Repeatable(lambda: loaded.statements, progress, f"{task} documents")
    alike = Repeatable(lambda: own.statements(own.tables(reader, seeds)), progress, task)
    prefixes = {**PREFIXES, **loaded.prefixes} if any(seeds.values()) else loaded.prefixes
    return replace(loaded, statements=statements, prefixes=prefixes, alike=alike)


def _trace(reader: Reader, name: str) -> str:
    canonical = canonical_trace_ids(pa.array([name]))[0].as_py() or name
    id = name if name.startswith(TRACE_IRI) else iri(TRACE_IRI, canonical)
    if not len(reader.nodes(TRACE, [id], columns=("id",))):
        raise UsageError(f"the store has no trace {name!r}")
    return id


def _diagnosis(reader: Reader, name: str) -> str:
    ids: list[str] = reader.nodes(DIAGNOSIS, columns=("id",))["id"].to_pylist()
    for id in ids:
        if name in (id, id.rpartition(":")[2]):
            return id
    raise UsageError(f"the store has no diagnosis {name!r}; give an id from `graphsvc diagnose --json`")
