"""Log rows into Log nodes, tied to their spans whichever comes first."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.ingest.origins import with_sources
from graphsvc.ingest.planning import Plan, Sourced
from graphsvc.ingest.templates import templates
from graphsvc.model.iris import iris
from graphsvc.model.logs import LOG_IRI, LogBatch
from graphsvc.model.spans import SPAN_IRI
from graphsvc.model.window import MINUTE
from graphsvc.store import Change, Reader
from graphsvc.store.change import differs
from graphsvc.store.schema import LOG, LOG_MINUTE, SPAN, WAS_GENERATED_BY
from graphsvc.store.types import to_time

LOG_MINUTE_IRI = "urn:graphsvc:logminute:"
_IDENTITY = ("time_ns", "trace_id", "span_id", "service", "instance", "severity", "message")


def count(batch: LogBatch) -> dict[str, int]:
    return {"log records": len(batch.table)}


def plans(batches: list[Sourced[LogBatch]], batch_rows: int) -> Iterator[Plan]:
    """Plans in time order: the embedded engine finds a window by where its rows lie."""
    tables = (
        batch.table.append_column("id", record_ids(batch.table)).append_column(
            "source", pa.repeat(source, len(batch.table))
        )
        for source, batch in batches
    )
    rows = pa.concat_tables(tables).sort_by("time_ns")
    for start in range(0, len(rows), batch_rows):
        part = rows.slice(start, batch_rows)
        part = part.append_column("template", templates(part["message"]))
        yield partial(plan, rows=part.append_column("time", to_time(part["time_ns"])))


def plan(reader: Reader, rows: pa.Table) -> Change:
    change = Change()
    bounds = ("time_ns", rows["time_ns"][0].as_py(), rows["time_ns"][-1].as_py() + 1)
    records = rows.take(pc.index_in(rows["id"].unique(), rows["id"]))
    stored = reader.nodes(LOG, records["id"], within=bounds, columns=("id", "source", "copies"))
    records = with_sources(records.drop_columns("source"), stored, "id", rows["id"], rows["source"])
    before = stored.take(pc.index_in(records["id"], stored["id"]))
    is_new = before["id"].is_null()
    change.update(LOG, records.filter(pc.and_not(differs(records.select(["copies"]), before), is_new)))
    rows = records.filter(is_new)
    if len(rows):
        change.create(LOG, rows)
        spans = iris(SPAN_IRI, rows["trace_id"], rows["span_id"]).drop_null().unique()
        _link(change, rows, reader.nodes(SPAN, spans, columns=("id",))["id"])
        _index(change, reader, rows["time_ns"].to_numpy(), checksums(rows["id"]).to_numpy())
    return change


def adopt(change: Change, reader: Reader, new_spans: pa.Table, *, are_live: bool) -> None:
    """Tie the records that came before their spans. Live spans come too often to search every record each time."""
    if not reader.read("MATCH (m:LogMinute) RETURN m.id AS id LIMIT 1", LOG_MINUTE.columns("id")):
        return
    within, columns = None, ("id", "trace_id", "span_id", "time")
    if are_live and len(new_spans) and not new_spans["start_ns"].null_count:
        start, end = pc.min(new_spans["start_ns"]).as_py(), pc.max(new_spans["end_ns"]).as_py()
        within = ("time_ns", start - MINUTE, end + MINUTE)
    early = reader.nodes(LOG, new_spans["trace_id"].unique(), by="trace_id", within=within, columns=columns)
    _link(change, early, new_spans["id"])


def record_ids(rows: pa.Table) -> pa.Array:
    """Digests of what the records say. Equal records in one batch are counted, as a coarse clock makes such."""
    fields = [rows[name].cast(pa.string()).fill_null("") for name in _IDENTITY]
    attributes = pc.binary_join(rows["attributes"], "\0").fill_null("")
    seen: Counter[str] = Counter()
    ids = []
    for record in pc.binary_join_element_wise(*fields, attributes, "\0").cast(pa.binary()).to_pylist():
        digest = hashlib.sha256(record).hexdigest()[:24]
        ids.append(f"{LOG_IRI}{digest}-{seen[digest]}" if seen[digest] else LOG_IRI + digest)
        seen[digest] += 1
    return pa.array(ids, pa.string())


def checksums(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """The first 32 bits of each record's digest."""
    digits = pc.utf8_slice_codeunits(ids, len(LOG_IRI), len(LOG_IRI) + 8)
    return pc.binary_join_element_wise("0x", digits, "").cast(pa.int64())


def _link(change: Change, logs: pa.Table, span_ids: pa.ChunkedArray) -> None:
    spans = iris(SPAN_IRI, logs["trace_id"], logs["span_id"])
    edges = pa.table({"source": logs["id"], "target": spans, "time": logs["time"]})
    change.link(WAS_GENERATED_BY, LOG, SPAN, edges.filter(pc.is_in(spans, span_ids)))


def _index(change: Change, reader: Reader, times: np.ndarray, sums: np.ndarray) -> None:
    minutes, first, counts = np.unique(times // MINUTE, return_index=True, return_counts=True)
    ids = iris(LOG_MINUTE_IRI, pa.array(minutes).cast(pa.string()))
    stored = reader.nodes(LOG_MINUTE, ids)
    before = stored.take(pc.index_in(ids, stored["id"]))
    columns = {
        "id": ids,
        "records": pc.add(before["records"].fill_null(0), pa.array(counts)),
        "first_ns": pc.min_element_wise(before["first_ns"], pa.array(times[first])),
        "last_ns": pc.max_element_wise(before["last_ns"], pa.array(times[first + counts - 1])),
        "checksum": pc.add(before["checksum"].fill_null(0), pa.array(np.add.reduceat(sums, first))),
    }
    change.put(LOG_MINUTE, pa.table(columns), stored)
