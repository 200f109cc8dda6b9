"""Batches of traces and logs to delete. The time indexes end up as if those had never been loaded."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.ingest.logs import LOG_MINUTE_IRI, checksums, record_ids
from graphsvc.ingest.minutes import MINUTE_IRI
from graphsvc.ingest.spans import stored_spans
from graphsvc.model.iris import iris
from graphsvc.model.spans import SPAN_IRI, SPANS, TRACE_IRI
from graphsvc.model.window import MINUTE
from graphsvc.readers.log_rows import span_events
from graphsvc.store import Change, Reader
from graphsvc.store.schema import LOG, LOG_MINUTE, MINUTE_INDEX, SPAN, TRACE
from graphsvc.store.types import TEXT, NodeType
from graphsvc.upkeep.removal import without_source

_TRACES = TRACE.columns("id", "trace_id", "start_ns", "end_ns", "spans", "untimed")
_LOGS = ("id", "time_ns")
# For each index: the column that it files nodes by, and how its properties follow from theirs.
_INDEXES = {
    TRACE: (
        MINUTE_INDEX,
        MINUTE_IRI,
        "start_ns",
        {
            "spans": ("spans", "sum"),
            "first_start_ns": ("start_ns", "min"),
            "last_start_ns": ("start_ns", "max"),
            "end_ns": ("end_ns", "max"),
        },
    ),
    LOG: (
        LOG_MINUTE,
        LOG_MINUTE_IRI,
        "time_ns",
        {
            "records": ("id", "count"),
            "first_ns": ("time_ns", "min"),
            "last_ns": ("time_ns", "max"),
            "checksum": ("checksum", "sum"),
        },
    ),
}


def ended(reader: Reader, before: int, rows: int) -> Change:
    """The oldest traces that ended before a time, with all their logs."""
    change = Change()
    if len(traces := _first_traces(reader, f"t.start_ns < {before:d} AND t.end_ns < {before:d}", rows)):
        change.delete(SPAN, stored_spans(reader, traces, ("id",))["id"])
        _delete(change, reader, TRACE, traces)
        _delete(change, reader, LOG, reader.nodes(LOG, traces["trace_id"], by="trace_id", columns=_LOGS))
    return change


def from_source(reader: Reader, source: str, rows: int) -> Change:
    """The traces of which no other source gave a span. Of the logs, only the spans' own events go with them."""
    change = Change()
    found = reader.nodes(
        TRACE, _first_traces(reader, "t.source = $source OR $source IN t.copies", rows, source=source)["id"]
    )
    change.update(TRACE, without_source(found.filter(found["copies"].is_valid()), source))
    if len(traces := found.filter(found["copies"].is_null())):
        spans = stored_spans(reader, traces)
        change.delete(SPAN, spans["id"])
        _delete(change, reader, TRACE, traces)
        _delete(change, reader, LOG, reader.nodes(LOG, _event_ids(spans), columns=_LOGS))
    return change


def logs_from_source(reader: Reader, source: str, rows: int) -> Change:
    """The records that no other source gave. An event stays as long as its span does."""
    query = (
        "MATCH (n:Log) WHERE n.source = $source OR $source IN n.copies "
        f"RETURN n.id AS id, n.time_ns AS time_ns ORDER BY time_ns LIMIT {rows:d}"
    )
    change, logs = Change(), reader.nodes(LOG, reader.read(query, LOG.columns(*_LOGS), source=source)["id"])
    spans = reader.nodes(SPAN, iris(SPAN_IRI, logs["trace_id"], logs["span_id"]).drop_null().unique())
    stays = pc.or_(logs["copies"].is_valid(), pc.is_in(logs["id"], _event_ids(spans)))
    _delete(change, reader, LOG, logs.filter(pc.invert(stays)))
    change.update(LOG, without_source(logs.filter(stays), source))
    return change


def _event_ids(spans: pa.Table) -> pa.Array:
    return record_ids(span_events(spans.select(SPANS.names)).table)


def old_logs(reader: Reader, before: int, rows: int) -> Change:
    """The oldest records, except those of the traces that stay."""
    change, after = Change(), ""
    parameters: dict[str, str] = {}
    while not change:
        query = (
            f"MATCH (n:Log) WHERE n.time_ns < {before:d} {after} "
            f"RETURN n.id AS id, n.time_ns AS time_ns, n.trace_id AS trace_id ORDER BY time_ns, id LIMIT {rows:d}"
        )
        logs = reader.read(query, LOG.columns(*_LOGS, "trace_id"), **parameters)
        if not len(logs):
            break
        traces = reader.nodes(TRACE, iris(TRACE_IRI, logs["trace_id"].drop_null().unique()), columns=("trace_id",))
        _delete(change, reader, LOG, logs.filter(pc.invert(pc.is_in(logs["trace_id"], traces["trace_id"]))))
        (last,) = logs.slice(len(logs) - 1).to_pylist()
        parameters = {"id": last["id"]}
        after = f"AND n.time_ns >= {last['time_ns']:d} AND (n.time_ns > {last['time_ns']:d} OR n.id > $id)"
    return change


def _first_traces(reader: Reader, condition: str, rows: int, **parameters: str) -> pa.Table:
    """Whole traces, of about `rows` spans in all."""
    columns = ", ".join(f"t.{name} AS {name}" for name in _TRACES.names)
    query = f"MATCH (t:Trace) WHERE {condition} RETURN {columns} ORDER BY start_ns LIMIT {rows:d}"
    traces = reader.read(query, _TRACES, **parameters)
    return traces.slice(0, int(np.searchsorted(np.cumsum(traces["spans"].to_numpy()), rows)) + 1)


def _delete(change: Change, reader: Reader, node_type: NodeType, rows: pa.Table) -> None:
    """Delete nodes, and count their minutes again from the nodes that stay."""
    index, prefix, time, properties = _INDEXES[node_type]
    change.delete(node_type, rows["id"])
    if not len(minutes := np.unique(rows[time].drop_null().to_numpy() // MINUTE)):
        return
    bounds = (time, int(minutes[0]) * MINUTE, int(minutes[-1] + 1) * MINUTE)
    near = reader.nodes(node_type, within=bounds, columns=_LOGS if node_type is LOG else tuple(_TRACES.names))
    if node_type is LOG:
        near = near.append_column("checksum", checksums(near["id"]))
    near = near.append_column("minute", pa.array(near[time].to_numpy() // MINUTE, pa.int64()))
    staying = near.filter(pc.and_not(pc.is_in(near["minute"], pa.array(minutes)), pc.is_in(near["id"], rows["id"])))
    groups = staying.group_by("minute").aggregate(list(properties.values()))
    counted = pa.table(
        {"id": iris(prefix, groups["minute"].cast(TEXT)), "start_ns": pc.multiply(groups["minute"], MINUTE)}
        | {name: groups["_".join(how)] for name, how in properties.items()}
    )
    stored = reader.nodes(index, iris(prefix, pa.array(minutes).cast(TEXT)))
    change.delete(index, stored["id"].filter(pc.invert(pc.is_in(stored["id"], counted["id"]))))
    change.put(index, counted, stored)
