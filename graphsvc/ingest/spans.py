"""Span rows into Span, Trace and Service nodes, and their relationships."""

from collections.abc import Iterator
from functools import partial
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.ingest import fragments, logs, minutes
from graphsvc.ingest.origins import with_sources
from graphsvc.ingest.planning import Plan, Sourced
from graphsvc.ingest.prov import mentions
from graphsvc.model.iris import iris
from graphsvc.model.spans import LIVE_SOURCES, SERVICE_IRI, SPAN_IRI, SPANS, TRACE_IRI, SpanBatch
from graphsvc.model.window import LATEST
from graphsvc.readers.log_rows import span_events
from graphsvc.store import Change, Reader
from graphsvc.store.change import Action, Step
from graphsvc.store.schema import SERVICE, SPAN, TRACE, WAS_ASSOCIATED_WITH, WAS_INFORMED_BY
from graphsvc.store.types import with_times

_STATED = ("id", *SPANS.names)  # the other properties follow from these


def count(batch: SpanBatch) -> dict[str, int]:
    return {"spans": len(batch.table)}


def plans(batches: list[Sourced[SpanBatch]], batch_rows: int) -> Iterator[Plan]:
    """Plans for whole traces, in time order: the embedded engine finds a window by where its rows lie."""
    rows = pa.concat_tables([batch.table for _, batch in batches]).combine_chunks()
    if not len(rows):
        return
    source_of_row = np.repeat(np.arange(len(batches)), [len(batch.table) for _, batch in batches])
    sources = pa.array([source for source, _ in batches], pa.string())
    trace = pc.dictionary_encode(rows["trace_id"].combine_chunks()).indices.to_numpy()
    start = np.full(trace.max() + 1, LATEST)
    np.minimum.at(start, trace, rows["start_ns"].fill_null(LATEST).to_numpy())
    rank = np.argsort(np.argsort(start, kind="stable"))[trace]
    order = np.argsort(rank, kind="stable")
    cuts = np.unique(np.searchsorted(rank[order], rank[order][::batch_rows]))
    for part in np.split(order, cuts[1:]):
        yield partial(plan, rows=rows.take(part), sources=sources.take(source_of_row[part]))
    yield from logs.plans([(source, span_events(batch.table)) for source, batch in batches], batch_rows)


def plan(reader: Reader, rows: pa.Table, sources: pa.Array) -> Change:
    """Join the rows with what the store holds of their traces."""
    rows = rows.add_column(0, "id", iris(SPAN_IRI, rows["trace_id"], rows["span_id"]))
    stored_traces = reader.nodes(TRACE, iris(TRACE_IRI, rows["trace_id"].unique()))
    stored = stored_spans(reader, stored_traces)
    spans = _merged(_corrected(stored.select(_STATED), stored_traces, rows, sources), rows)
    spans = with_times(spans).append_column("duration_ns", pc.subtract(spans["end_ns"], spans["start_ns"]))

    change = Change()
    change.put(SPAN, spans, stored)
    _link(change, spans, len(stored))
    logs.adopt(change, reader, spans.slice(len(stored)), are_live=set(sources.unique().to_pylist()) <= {*LIVE_SOURCES})
    _add_services(change, reader, spans["service"].unique())
    traces = with_sources(_summarize(spans), stored_traces, "trace_id", rows["trace_id"], sources)
    change.put(TRACE, traces, stored_traces)
    minutes.recount(change, reader, added=traces, removed=stored_traces)
    mentions.keep(change, reader)
    return change


def _merged(stored: pa.Table, rows: pa.Table) -> pa.Table:
    return fragments.adopt_shared_children(fragments.merge(pa.concat_tables([stored, rows])))


def _corrected(stored: pa.Table, traces: pa.Table, rows: pa.Table, sources: pa.Array) -> pa.Table:
    """The stored spans. A file that is loaded again replaces those that it alone gave, and is not merged with them."""
    files = pa.array([name for name in sources.unique().to_pylist() if PurePath(name).is_absolute()], pa.string())
    if not len(stored) or not len(files):
        return stored
    alone = traces.filter(pc.and_(traces["copies"].is_null(), pc.is_in(traces["source"], files)))
    is_again = pc.equal(sources, alone["source"].take(pc.index_in(rows["trace_id"], alone["trace_id"])))
    whole = rows.filter(is_again).filter(pc.field("start_ns").is_valid() & pc.field("end_ns").is_valid())
    place = pc.add(pc.index_in(stored["id"], whole["id"]), len(stored))
    return pa.concat_tables([stored, whole]).take(pc.coalesce(place, pa.array(np.arange(len(stored)))))


def stored_spans(reader: Reader, traces: pa.Table, columns: tuple[str, ...] = ()) -> pa.Table:
    timed, untimed = traces.filter(pc.equal(traces["untimed"], 0)), traces.filter(pc.greater(traces["untimed"], 0))
    parts = [reader.nodes(SPAN, untimed["trace_id"], by="trace_id", columns=columns)]
    if len(timed):
        bounds = ("start_ns", pc.min(timed["start_ns"]).as_py(), pc.max(timed["end_ns"]).as_py() + 1)
        parts.append(reader.nodes(SPAN, timed["trace_id"], by="trace_id", within=bounds, columns=columns))
    return pa.concat_tables(parts)


def _link(change: Change, spans: pa.Table, stored_count: int) -> None:
    """Link new and changed spans, and the orphans whose parent is new. The stored spans come first."""
    unlinked = np.arange(len(spans)) >= stored_count
    if (updated := change.rows(Step(Action.UPDATE, SPAN.label))) is not None:
        unlinked |= pc.is_in(spans["id"], updated["id"]).to_numpy()
        change.unlink(WAS_INFORMED_BY, SPAN, updated["id"])
        change.unlink(WAS_ASSOCIATED_WITH, SPAN, updated["id"])
    edges = pa.table({"source": spans["id"], "time": spans["start_time"]})
    services = iris(SERVICE_IRI, spans["service"])
    change.link(WAS_ASSOCIATED_WITH, SPAN, SERVICE, edges.append_column("target", services).filter(unlinked))
    parents = iris(SPAN_IRI, spans["trace_id"], spans["parent_id"])
    parent = pc.index_in(parents, spans["id"]).fill_null(-1).to_numpy()
    is_call = (parent >= 0) & (parent != np.arange(len(spans))) & (unlinked | (parent >= stored_count))
    change.link(WAS_INFORMED_BY, SPAN, SPAN, edges.append_column("target", parents).filter(is_call))


def _add_services(change: Change, reader: Reader, names: pa.Array) -> None:
    services = pa.table({"id": iris(SERVICE_IRI, names), "name": names})
    change.put(SERVICE, services, reader.nodes(SERVICE, services["id"]))


def _summarize(spans: pa.Table) -> pa.Table:
    trace = pc.dictionary_encode(spans["trace_id"].combine_chunks())
    code, size = trace.indices.to_numpy(), len(trace.dictionary)
    start, end = np.full(size, LATEST), np.full(size, -LATEST)
    np.minimum.at(start, code, spans["start_ns"].fill_null(LATEST).to_numpy())
    np.maximum.at(end, code, pc.max_element_wise(spans["start_ns"], spans["end_ns"]).fill_null(-LATEST).to_numpy())
    columns = {
        "id": iris(TRACE_IRI, trace.dictionary),
        "trace_id": trace.dictionary,
        "start_ns": pa.array(start, mask=start == LATEST),
        "end_ns": pa.array(end, mask=start == LATEST),
        "spans": np.bincount(code),
        "untimed": np.bincount(code[spans["start_ns"].is_null().to_numpy()], minlength=size),
    }
    return with_times(pa.table(columns))
