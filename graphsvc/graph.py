"""The facade that joins readers, stores, detectors and rankers. The CLI and the REST API are thin layers over it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from graphsvc.model.errors import QueryError
from graphsvc.model.places import recordings_folder
from graphsvc.model.progress import Progress, silent
from graphsvc.model.window import TimeLike, Window
from graphsvc.store import Limits, QueryResult, library, open_store, reach

if TYPE_CHECKING:
    import pandas as pd

    from graphsvc.analysis.history import PastIncident
    from graphsvc.analysis.training import TrainedModel
    from graphsvc.ingest.loader import Loaded, LoadReport
    from graphsvc.model.comparison import Comparison
    from graphsvc.model.diagnosis import Anomaly, Incident
    from graphsvc.model.illustration import Illustration

DEFAULT_LIMITS = Limits()


def are_files(*names: str) -> bool:
    """Then comparing them needs no store."""
    return all(Path(name).is_file() for name in names)


@dataclass(frozen=True)
class Status:
    store: str
    engine: str
    nodes: dict[str, int]
    relationships: dict[str, int]
    start: datetime | None
    end: datetime | None


class Graph:
    """A provenance graph in a store. Threads may share it, and it holds no lock while idle.

    Each call first loads what is new in the store's recordings folder.
    """

    def __init__(self, location: str | Path | None = None) -> None:
        self.store = open_store(location)
        self._recordings = recordings_folder(location)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"graphsvc.open({self.store.location!r})"

    def close(self) -> None:
        self.store.close()

    def load_recordings(self, progress: Progress | None = None) -> None:
        """Load the runs that were recorded for this store, or that have grown, since the last call."""
        if self._recordings.is_dir():
            from graphsvc.ingest.recordings import catch_up

            catch_up(self.store, self._recordings, progress or silent)

    def load(
        self,
        *sources: Any,
        mapping: Mapping[str, str] | None = None,
        progress: Progress | None = None,
        on_loaded: Callable[[Loaded], None] | None = None,
    ) -> LoadReport:
        """Load files, folders, `-`, binary streams or DataFrames. What the store already holds is not added again.

        `mapping` names a table's column for each field that is spelled unusually. `on_loaded` is called with each
        source once it is durable.
        """
        from graphsvc.ingest.loader import Loader
        from graphsvc.ingest.sources import expand

        singles = expand(sources)
        self.store.revision()  # a store that can't be used is reported before any long read
        self.load_recordings(progress)
        return Loader(self.store, progress or silent, on_loaded).load(singles, mapping)

    def load_prometheus(
        self,
        url: str,
        query: str,
        start: TimeLike,
        end: TimeLike,
        *,
        step: float | None = None,
        progress: Progress | None = None,
    ) -> LoadReport:
        """Load the result of a PromQL query from a live server. `step` is the seconds between samples."""
        from graphsvc.ingest.prometheus import pull

        self.load_recordings(progress)
        return pull(self.store, url, query, Window.between(start, end), step, progress or silent)

    def mark(
        self, verdict: str, id: str | None = None, *, start: TimeLike | None = None, end: TimeLike | None = None
    ) -> None:
        """Mark an anomaly, an incident or a window as `confirmed` or as a `false-alarm`. Training then treats it so."""
        from graphsvc.analysis.feedback import mark

        self.load_recordings()
        mark(self.store, verdict, id, Window.between(start, end))

    def train(
        self,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        *,
        progress: Progress | None = None,
        **options: Any,
    ) -> list[TrainedModel]:
        """Learn what is normal from the data between two times, and store the models. See `TrainingOptions`."""
        from graphsvc.analysis.training import train

        self.load_recordings(progress)
        return train(self.store, Window.between(start, end), options, progress or silent)

    def score_traces(
        self, start: TimeLike | None = None, end: TimeLike | None = None, *, progress: Progress | None = None
    ) -> pd.DataFrame:
        """A row per trace: `trace_id`, `score`, `structure_score`, `time_score` and `anomalous`."""
        from graphsvc.analysis.trace_scores import score_traces

        self.load_recordings(progress)
        return score_traces(self.store, Window.between(start, end), progress or silent)

    def detect(
        self, start: TimeLike | None = None, end: TimeLike | None = None, *, progress: Progress | None = None
    ) -> list[Anomaly]:
        """Find the anomaly windows between two times, and store them."""
        from graphsvc.analysis.diagnosis import Analysis

        window = Window.between(start, end)
        self.load_recordings(progress)
        with self.store.session():
            return Analysis(self.store, progress or silent).detect(window)

    def diagnose(
        self,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        *,
        method: str = "auto",
        trace_id: str | None = None,
        run: str | Path | None = None,
        progress: Progress | None = None,
    ) -> list[Incident]:
        """Rank the causes in a window or a trace, and store the diagnosis. Without both times, detect the windows.

        `run` limits it to one recorded run, given by its id or its folder.
        """
        from graphsvc.analysis.diagnosis import Analysis

        window = Window.between(start, end)
        self.load_recordings(progress)
        with self.store.session():
            return Analysis(self.store, progress or silent, run).diagnose(window, method, trace_id)

    def incidents(
        self, start: TimeLike | None = None, end: TimeLike | None = None, *, limit: int = 100, offset: int = 0
    ) -> list[PastIncident]:
        """The stored diagnoses that overlap a window, latest first."""
        from graphsvc.analysis import history

        return history.incidents(self.store, Window.between(start, end), limit, offset)

    def illustrate(self, incident: Incident) -> Illustration:
        """The curves, calls and source lines that show an incident."""
        from graphsvc.analysis.illustration import illustrate

        with self.store.session():
            return illustrate(self.store, incident)

    def query(
        self, query: str, parameters: Mapping[str, Any] | None = None, *, limits: Limits = DEFAULT_LIMITS
    ) -> QueryResult:
        """Run read-only Cypher, or the query of that name in `cypher/`."""
        self.load_recordings()
        if not re.fullmatch(r"[\w-]+", query):
            from graphsvc.store import cypher_values, guard

            values = parameters or {}
            return self.store.query(*cypher_values.prepared(guard.checked(query, values), values), limits)
        named = library.queries().get(query.replace("-", "_"))
        if named is None:
            raise QueryError(f"there is no query named {query}; choose from {', '.join(library.queries())}")
        return reach.query(self.store, named.text, named.bind(parameters or {}), limits)

    def cypher(
        self, query: str, parameters: Mapping[str, Any] | None = None, *, limits: Limits = DEFAULT_LIMITS, **more: Any
    ) -> pd.DataFrame:
        """`query` as a DataFrame. Parameters can be keyword arguments too."""
        import pandas as pd

        result = self.query(query, {**(parameters or {}), **more}, limits=limits)
        return pd.DataFrame(result.rows, columns=result.columns)

    def sparql(self, query: str, *, limits: Limits = DEFAULT_LIMITS, progress: Progress | None = None) -> pd.DataFrame:
        """Run a SPARQL 1.1 query on the graph as PROV-O."""
        from graphsvc.export import sparql

        self.load_recordings(progress)
        return sparql.frame(self.store, query, limits, progress or silent)

    def export(
        self,
        file: str | Path | BinaryIO,
        format: str | None = None,
        *,
        document: str | None = None,
        trace_id: str | None = None,
        diagnosis: str | None = None,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Write everything as PROV, or one document, trace, diagnosis or window. The format follows the file's name."""
        from graphsvc.export.files import export
        from graphsvc.export.scope import Scope

        scope = Scope(document, trace_id, diagnosis, Window.between(start, end))
        self.load_recordings(progress)
        export(self.store, file, format, scope, progress or silent)

    def delete_document(self, document: str) -> dict[str, int]:
        """Delete what one PROV document says, given its id or file. Return the number of nodes deleted, by label."""
        from graphsvc.ingest.documents import delete

        return delete(self.store, document)

    def prune(
        self, *, before: TimeLike | None = None, source: str | None = None, progress: Progress | None = None
    ) -> dict[str, int]:
        """Delete what ended before a time, or came from one source. Return the number of nodes deleted, by label."""
        from graphsvc.upkeep.prune import prune

        self.load_recordings(progress)
        return prune(self.store, self._recordings, before, source, progress or silent)

    def copy(self, target: str | Path, *, progress: Progress | None = None) -> dict[str, int]:
        """Copy the whole store into an empty one of either engine. Return the number of nodes, by label."""
        from graphsvc.upkeep.copy import copy

        self.load_recordings(progress)
        with Graph(target) as other:
            return copy(self.store, other.store, progress or silent)

    def compare(self, first: str, second: str) -> Comparison:
        """How two traces, or two runs recorded as PROV documents, differ."""
        from graphsvc.analysis.compare import compare

        self.load_recordings()
        with nullcontext() if are_files(first, second) else self.store.session():
            return compare(self.store, first, second)

    def status(self) -> Status:
        """What the store holds."""
        from graphsvc.analysis.diagnosis import Analysis
        from graphsvc.store.schema import NODE_TYPES

        self.load_recordings()
        with self.store.session():
            nodes = {label: count for label, count in self.store.node_counts().items() if NODE_TYPES[label].kinds}
            extent = Analysis(self.store, silent).extent
            times = (extent.start, extent.end) if extent else (None, None)
            return Status(self.store.location, self.store.engine, nodes, self.store.edge_counts(), *times)
