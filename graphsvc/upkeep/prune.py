"""Deleting by age or by source. Each batch leaves a sound graph, so a prune that is cut short can be run again."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from difflib import get_close_matches
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.capture.format import RUN_FILE
from graphsvc.ingest import documents
from graphsvc.model.errors import InputError, UsageError
from graphsvc.model.progress import Progress
from graphsvc.model.window import EARLIEST, TimeLike, to_ns
from graphsvc.readers.recording import is_run, run_id
from graphsvc.store import Change, Reader, Store, copies
from graphsvc.store.change import Action
from graphsvc.store.schema import (
    ANOMALY,
    CALL_LIST,
    CELL,
    CHUNK,
    DIAGNOSIS,
    DOCUMENT,
    FEED,
    FUNCTION,
    LOG,
    NODE_TYPES,
    PROCESS,
    RUN,
    SERVICE,
    TRACE,
    VARIABLE,
)
from graphsvc.store.types import TEXT, TEXTS, NodeType
from graphsvc.upkeep import old_dependencies, old_samples, old_traces
from graphsvc.upkeep.removal import Removal, without_source

BATCH_ROWS = 100_000
TURN_SECONDS = 5  # then others get the store; each handover closes and opens the embedded engine
SOURCES_SHOWN = 20
_INDEXES = {label for label, node_type in NODE_TYPES.items() if not node_type.kinds}
Plan = Callable[[Reader], Change]  # of the next batch; empty when nothing is left


def prune(
    store: Store, recordings_folder: Path, before: TimeLike | None, source: str | None, progress: Progress
) -> dict[str, int]:
    """Return the number of nodes deleted, by label, and of samples and dependencies. Models and verdicts stay."""
    if (before is None) == (source is None) or source == "":
        raise UsageError("say what to delete: either what ended before a time, or what came from a source")
    rows = min(store.batch_rows, BATCH_ROWS)
    deleted: Counter[str] = Counter()
    with ExitStack() as turn:
        turn.enter_context(store.session())
        if before is not None:
            runs, document_ids, plans = _older(store, to_ns(before), rows)
        else:
            runs, document_ids, plans = _from_source(store, str(source), rows)
        if not (runs or document_ids or plans):
            refusal = _unknown(str(source), _sources(store))
        else:
            refusal = None
            plans += [partial(_run, run=run) for run in runs]
            plans += [partial(_unused, node_type=each) for each in (PROCESS, SERVICE)]
        _remove_folders(recordings_folder, runs)  # first, or the next command would load them again
        since = time.monotonic()
        for counts in _batches(store, document_ids, plans):
            deleted.update(counts)
            progress(f"Deleting: {deleted.total():,} so far", None)
            if time.monotonic() - since > TURN_SECONDS:
                turn.close()
                turn.enter_context(store.session())
                since = time.monotonic()
        progress("Giving the space back", None)
        store.reclaim()  # even if nothing is left to delete, since the last prune may have been cut short
    copies.discard(store)
    if refusal:
        raise refusal
    return {name: count for name, count in deleted.items() if count and name not in _INDEXES}


def _batches(store: Store, document_ids: list[str], plans: list[Plan]) -> Iterator[Mapping[str, int]]:
    """Delete a batch at a time, and give what went."""
    for id in document_ids:
        yield documents.delete(store, id)
    for plan in plans:
        while change := store.write(plan):
            nodes = {step.name: len(ids) for step, ids in change.steps() if step.action == Action.DELETE}
            yield nodes | (change.others if isinstance(change, Removal) else {})


def _older(store: Store, before: int, rows: int) -> tuple[list[str], list[str], list[Plan]]:
    ended = ("end_ns", EARLIEST, before)
    runs = store.nodes(RUN, within=ended, columns=("id", "state"))
    plans: list[Plan] = [
        partial(old_traces.ended, before=before, rows=rows),
        partial(old_traces.old_logs, before=before, rows=rows),
        partial(old_samples.ended, before=before),
        partial(_findings, before=before, rows=rows),
    ]
    return (
        runs["id"].filter(pc.not_equal(runs["state"], "running")).to_pylist(),
        store.nodes(DOCUMENT, within=ended, columns=("id",))["id"].to_pylist(),
        plans,
    )


def _from_source(store: Store, source: str, rows: int) -> tuple[list[str], list[str], list[Plan]]:
    """A source is any path to a file or a folder that was loaded, or the name of what was no file."""
    path = Path(source).expanduser().resolve()

    def is_meant(name: str) -> bool:
        is_below = Path(name).is_absolute() and Path(name).is_relative_to(path)
        return name == source or is_below or Path(name).resolve() == path

    meant = {node_type: list(filter(is_meant, names)) for node_type, names in _sources(store).items()}
    planners: dict[NodeType, Callable[..., Change]] = {
        TRACE: partial(old_traces.from_source, rows=rows),
        LOG: partial(old_traces.logs_from_source, rows=rows),
        CHUNK: old_samples.from_source,
        CALL_LIST: old_dependencies.from_source,
        DOCUMENT: _documents_given_twice,
    }
    described = store.nodes(DOCUMENT, columns=("id", "source", "copies")).to_pylist()
    return (
        store.nodes(RUN, [run_id(path) if is_run(path) else source], columns=("id",))["id"].to_pylist(),
        [row["id"] for row in described if {row["source"], *(row["copies"] or ())} <= set(meant[DOCUMENT])],
        [partial(plan, source=name) for node_type, plan in planners.items() for name in meant[node_type]],
    )


def _sources(reader: Reader) -> dict[NodeType, set[str]]:
    """The names that `--source` can take, by the nodes that hold them."""
    found: dict[NodeType, set[str]] = {}
    for node_type in (TRACE, LOG, CHUNK, CALL_LIST, DOCUMENT, RUN):
        found[node_type] = set()
        for column in node_type.properties.keys() & {"source", "copies", "sources"} or {"id"}:
            each = "UNWIND" if node_type.schema.field(column).type == TEXTS else "WITH"
            query = f"MATCH (n:{node_type.label}) {each} n.{column} AS name RETURN DISTINCT name"
            found[node_type].update(filter(None, reader.read(query, pa.schema({"name": TEXT}))["name"].to_pylist()))
    return found


def _unknown(source: str, sources: dict[NodeType, set[str]]) -> UsageError:
    """The likest names come first, since there may be too many to show."""
    names = sorted(set().union(*sources.values()))
    shown = get_close_matches(source, names, SOURCES_SHOWN, cutoff=0)
    more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
    more += "; `graphsvc cypher runs` says which run is which" if sources[RUN] else ""
    listing = f"its sources are {', '.join(shown)}{more}" if names else "it knows no source"
    return UsageError(f"nothing in the store came from {source}; {listing}")


def _documents_given_twice(reader: Reader, source: str) -> Change:
    """They stay, under the other sources' names."""
    change, schema = Change(), DOCUMENT.columns("id")
    query = "MATCH (n:Document) WHERE n.source = $source OR $source IN n.copies RETURN n.id AS id"
    shared = reader.nodes(DOCUMENT, reader.read(query, schema, source=source)["id"])
    rows = without_source(shared, source)
    change.update(DOCUMENT, rows.drop_columns("copies").append_column("copies", rows["copies"].fill_null([])))
    return change


def _remove_folders(recordings: Path, runs: list[str]) -> None:
    for folder in list(_folders_of(recordings, runs)):
        (folder / RUN_FILE).unlink()  # what a kill leaves of the folder is then no run
        shutil.rmtree(folder)


def _folders_of(recordings: Path, runs: list[str]) -> Iterator[Path]:
    for folder in recordings.glob("*") if runs else ():
        with suppress(InputError):  # a damaged recording is not in the store
            if is_run(folder) and run_id(folder) in runs:
                yield folder


def _run(reader: Reader, run: str) -> Change:
    change = Change()
    change.delete(RUN, reader.nodes(RUN, [run], columns=("id",))["id"])
    for node_type in (CELL, FUNCTION, VARIABLE, PROCESS, ANOMALY, DIAGNOSIS):
        change.delete(node_type, reader.nodes(node_type, [run], by="run", columns=("id",))["id"])
    old_samples.delete_feeds(change, reader, reader.nodes(FEED, [run], by="instance"))
    return change


def _findings(reader: Reader, before: int, rows: int) -> Change:
    change = Change()
    for node_type in (ANOMALY, DIAGNOSIS):
        query = f"MATCH (n:{node_type.label}) WHERE n.end_ns <= {before:d} RETURN n.id AS id LIMIT {rows:d}"
        change.delete(node_type, reader.read(query, node_type.columns("id"))["id"])
    return change


def _unused(reader: Reader, node_type: NodeType) -> Change:
    """The services or pods that nothing names any more. A pod's tie to its service doesn't keep the pod."""
    change, schema = Change(), pa.schema({"id": TEXT})
    leaving = "WHERE r.document IS NOT NULL" if node_type is PROCESS else ""
    ids = reader.nodes(node_type, columns=("id",))["id"]
    patterns = [f"()-[r]->(n:{node_type.label})", f"(n:{node_type.label})-[r]->() {leaving}"]
    if node_type is PROCESS:
        patterns += ["(n:Process) WHERE n.run IS NOT NULL", "(n:Process)-[:DESCRIBED_IN]->()"]
    for pattern in patterns:
        used = reader.read(f"MATCH {pattern} RETURN DISTINCT n.id AS id", schema)["id"]
        ids = ids.filter(pc.invert(pc.is_in(ids, used)))
    change.delete(node_type, ids)
    return change
