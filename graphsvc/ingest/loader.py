"""Loading: read sources, gather their batches, and write them in large changes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from graphsvc import readers
from graphsvc.ingest.own import split
from graphsvc.ingest.planning import Planner, Sourced
from graphsvc.ingest.secrets import mask
from graphsvc.ingest.sources import Source
from graphsvc.model.errors import InputError, UnknownFormatError
from graphsvc.model.progress import Progress
from graphsvc.model.prov import ProvBatch
from graphsvc.readers import recording
from graphsvc.store import Store

# The module that plans the writes for each type of batch, in the order of writing.
PLANNERS = {
    "SpanBatch": "spans",
    "LogBatch": "logs",
    "SeriesBatch": "series",
    "DependencyBatch": "dependencies",
    "OwnBatch": "own",
    "ProvBatch": "prov",
    "OwnLinks": "own",
    "Recording": "recordings",
}
# A write has a fixed cost, so small files share one. A file of up to this many rows is stored whole or not at all.
ROWS_PER_ROUND = 500_000


@dataclass(frozen=True)
class Loaded:
    """A source whose contents are now durable."""

    source: str
    counts: dict[str, int]


@dataclass(frozen=True)
class LoadReport:
    loaded: list[Loaded] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # why each file in a folder was passed over
    new: dict[str, int] = field(default_factory=dict)  # the nodes added, by label


class Loader:
    def __init__(self, store: Store, progress: Progress, on_loaded: Callable[[Loaded], None] | None = None) -> None:
        self._store, self._progress, self._on_loaded = store, progress, on_loaded
        self._report = LoadReport()
        self._batches: list[Sourced[Any]] = []
        self._rows = 0
        self._read: list[Loaded] = []  # sources that are read to the end, and wait for the next write

    def load(self, sources: list[Source], mapping: Mapping[str, str] | None) -> LoadReport:
        done, total = 0, sum(source.size for source in sources)
        for source in sources:
            self._progress(f"Loading {source.name}", done / total if len(sources) > 1 and total else None)
            done += source.size
            try:
                self._gather(source.name, source.origin, _read(source, mapping))
            except InputError as error:
                if source.in_folder and isinstance(error, UnknownFormatError):
                    self._report.skipped.append(str(error))
                    continue
                self._write()  # the sources before it are sound
                raise
        self._write()
        if not self._report.loaded:
            raise InputError("; ".join(["found nothing to load", *self._report.skipped[:1]]))
        return self._report

    def load_batches(self, name: str, batches: Iterable[Any]) -> LoadReport:
        """Load from a source that is no file."""
        self._gather(name, name, batches)
        self._write()
        return self._report

    def _gather(self, name: str, origin: str, batches: Iterable[Any]) -> None:
        counts: Counter[str] = Counter()
        own: list[Sourced[Any]] = []
        rows = 0
        for batch in _split(name, batches):
            if rows >= ROWS_PER_ROUND:
                self._batches += own
                self._write()
                own, rows = [], 0
                self._progress(f"Loading {name}: {counts.total():,} rows so far", None)
            count = _planner(type(batch).__name__).count(batch)
            counts.update(count)
            own.append((origin, batch))
            rows += sum(count.values())
        self._batches += own
        self._rows += rows
        self._read.append(Loaded(name, dict(counts)))
        if self._rows >= ROWS_PER_ROUND:
            self._write()

    def _write(self) -> None:
        for label, count in write(self._store, self._batches).items():
            self._report.new[label] = self._report.new.get(label, 0) + count
        for loaded in self._read:
            self._report.loaded.append(loaded)
            if self._on_loaded:
                self._on_loaded(loaded)
        self._batches, self._rows, self._read = [], 0, []


def write(store: Store, batches: Iterable[Sourced[Any]]) -> Counter[str]:
    """Store batches of any types, less their secrets. Return the number of new nodes, by label."""
    by_type = defaultdict(list)
    for source, batch in batches:
        by_type[type(batch).__name__].append((source, mask(batch)))
    new: Counter[str] = Counter()
    for name in filter(by_type.__contains__, PLANNERS):
        with store.session():
            for plan in _planner(name).plans(by_type[name], store.batch_rows):
                new.update(store.write(plan).created())
    return new


def _read(source: Source, mapping: Mapping[str, str] | None) -> Iterable[Any]:
    if isinstance(source.content, Path) and recording.is_run(source.content):
        return [recording.read(source.content)]
    return readers.read(source.content, name=source.name, mapping=mapping)


def _split(name: str, batches: Iterable[Any]) -> Iterator[Any]:
    """The batches, with our own exports turned back into what they were made from."""
    for batch in batches:
        try:
            parts = split(batch) if isinstance(batch, ProvBatch) else [batch]
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        yield from parts


def _planner(batch_type: str) -> Planner:
    return cast(Planner, import_module(f"graphsvc.ingest.{PLANNERS[batch_type]}"))
