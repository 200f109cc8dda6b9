"""Spans from a table with one row per span."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.model.errors import InputError, UnknownFormatError
from graphsvc.model.spans import SPANS, UNKNOWN_SERVICE, SpanBatch
from graphsvc.readers.ids import SPAN_DIGITS, TRACE_DIGITS, canonical_span_ids, canonical_trace_ids
from graphsvc.readers.span_table_ids import parents, required_ids
from graphsvc.readers.span_table_status import kind_named, statuses
from graphsvc.readers.span_table_times import DURATION_UNITS, starts_and_ends
from graphsvc.readers.tables import TableChunk
from graphsvc.readers.tables.arrays import per_distinct, string
from graphsvc.readers.tables.attributes import column_attributes
from graphsvc.readers.tables.chunk import column_unit, spelling
from graphsvc.readers.tables.pods import workloads
from graphsvc.readers.tables.times import UNIT_WORDS

# Each field's usual column names, best first, without case or punctuation. Times may add a unit.
SPELLINGS = {
    "trace_id": "traceid trace contexttraceid oteltraceid operationid",
    "span_id": "spanid contextspanid span id rpcid",
    "parent_id": "parentspanid parentid parentspan parent pspanid",
    "service": "servicename service resourceservicename processservicename localendpointservicename "
    "resourceattributesservicename cloudrolename application app",
    "pod": "podname pod k8spodname resourcek8spodname cmdbid",
    "instance": "serviceinstanceid instance instanceid serviceinstance cloudroleinstance hostname host",
    "operation": "operationname spanname operation name opname op endpoint methodname url",
    "kind": "spankind kind spantype",
    "start": "starttime start starttimestamp startts startedat begintime begin timestamp time ts datetime",
    "end": "endtime end endtimestamp endts endedat finishtime finish finishedat stoptime",
    "duration": "duration spanduration latency elapsed elapsedtime responsetime dur",
    "status": "otelstatuscode statuscode status spanstatus statusstatuscode",
    "status_message": "statusmessage statusdescription otelstatusdescription errormessage",
    "error": "error iserror haserror failed",
    "success": "success issuccess",
    "http_status": "httpresponsestatuscode httpstatuscode httpstatus httpcode responsestatuscode responsecode",
    "attributes": "spanattributes attributes tags",
    "resource": "resourceattributes resource",
}
KIND, FIELDS = "span", (*SPELLINGS, *DURATION_UNITS)
_LOG_COLUMNS = ("log", "message", "msg", "body", "content", "severity", "severity_text", "level", "log_level")


def objection(chunk: TableChunk, mapping: Mapping[str, str]) -> str | None:
    return _objection(chunk, _match(chunk, mapping))


def resembles(chunk: TableChunk) -> bool:
    return bool({"trace_id", "parent_id"} & set(_match(chunk, {}))) and not chunk.find(*_LOG_COLUMNS)


def read(chunks: Iterator[TableChunk], mapping: Mapping[str, str] | None = None) -> Iterator[SpanBatch]:
    mapping = mapping or {}
    for chunk in chunks:
        columns = _match(chunk, mapping)
        if reason := _objection(chunk, columns):
            raise UnknownFormatError(f"{chunk.name}: not a span table: {reason}; {chunk.choices()}")
        _require(chunk, columns, mapping)
        if len(chunk):
            yield SpanBatch(_spans(chunk, columns, mapping))


def _match(chunk: TableChunk, mapping: Mapping[str, str]) -> dict[str, str]:
    """The column of each field that has one. A field mapped to nothing has none."""
    columns, settled = {}, set()
    for name, column in mapping.items():
        field = _field(name)
        settled.add(field)
        if column and (found := chunk.find(column)):
            columns[field] = found
    free = tuple(column for column in chunk.columns if column not in columns.values())
    return columns | _by_usual_names(free, frozenset(settled))


@lru_cache(16)  # a folder's files share a header
def _by_usual_names(free: tuple[str, ...], settled: frozenset[str]) -> dict[str, str]:
    columns, names = {}, {column: spelling(column) for column in free}
    for field in (field for field in SPELLINGS if field not in settled):
        unit = f"(utc|unix|epoch|in)*({UNIT_WORDS})?" if field in ("start", "end", "duration") else ""
        for usual in SPELLINGS[field].split():
            fits = re.compile(usual + unit).fullmatch
            if fitting := [column for column, name in names.items() if fits(name)]:
                columns[field] = min(fitting, key=lambda column: column_unit(column) or 0)  # the most exact
                break
    return columns


def _field(name: str) -> str:
    return "duration" if name in DURATION_UNITS else name


def _objection(chunk: TableChunk, columns: Mapping[str, str]) -> str | None:
    if missing := [field for field in ("trace_id", "span_id") if field not in columns]:
        return _lacks(" or ".join(missing), missing[0])
    is_timed = "operation" in columns and ("end" in columns or "duration" in columns)
    if "parent_id" not in columns and not is_timed and (column := chunk.find(*_LOG_COLUMNS)):
        return f"it has a {column!r} column and no parent_id, end or duration, so it holds logs"
    return None


def _require(chunk: TableChunk, columns: Mapping[str, str], mapping: Mapping[str, str]) -> None:
    for name, column in mapping.items():
        if column and _field(name) not in columns:
            raise InputError(f"{chunk.name}: --map {name}={column}: no such column; {chunk.choices()}")
    if "start" not in columns:
        raise InputError(f"{chunk.name}: {_lacks('start time', 'start')}; {chunk.choices()}")
    mapped = set(map(_field, mapping))
    if not {"end", "duration"} & {*columns, *mapped}:
        raise InputError(f"{chunk.name}: {_lacks('end time or duration', 'duration')}; {chunk.choices()}")
    # Without this, parents under an unusual name would silently make every span a root.
    if "parent_id" not in {*columns, *mapped} and any(
        re.search("parent|references", spelling(c)) for c in chunk.columns
    ):
        raise InputError(f"{chunk.name}: {_lacks('parent_id', 'parent_id')}; {chunk.choices()}")


def _lacks(what: str, field: str) -> str:
    return f"no column for {what}; name it with --map {field}=COLUMN"


def _spans(chunk: TableChunk, columns: Mapping[str, str], mapping: Mapping[str, str]) -> pa.Table:
    nothing = pa.nulls(len(chunk), pa.string())

    def text(field: str) -> pa.Array:
        return chunk.text(columns[field]) if field in columns else nothing

    pods, service = text("pod"), text("service")
    if service.null_count:
        service = pc.coalesce(service, workloads(pods), string(UNKNOWN_SERVICE))
    kind = per_distinct(text("kind"), kind_named)
    # The fields left out here keep less than their columns say, so those are attributes too.
    spent = {column for field, column in columns.items() if field != "http_status"}
    spent |= {chunk.date_column(columns[field]) or "" for field in ("start", "end") if field in columns}
    if "pod" in columns:
        spent.discard(columns.get("instance", ""))
    if kind.null_count > text("kind").null_count:
        spent.discard(columns["kind"])
    others = [
        column for column in chunk.columns if column not in spent and not re.fullmatch(r"column 1|Unnamed: 0", column)
    ]
    fields = [
        required_ids(chunk, columns["trace_id"], canonical_trace_ids, TRACE_DIGITS),
        required_ids(chunk, columns["span_id"], canonical_span_ids, SPAN_DIGITS),
        parents(chunk, columns["parent_id"], chunk.ids(columns["span_id"])) if "parent_id" in columns else nothing,
        service,
        pods if "instance" not in columns else pc.coalesce(pods, text("instance")),
        pc.coalesce(text("operation"), string("")),
        kind,
        *starts_and_ends(chunk, columns, mapping),
        statuses(chunk, columns, kind),
        text("status_message"),
        *column_attributes(chunk, others, columns.get("attributes")),
        *column_attributes(chunk, [], columns.get("resource")),
        nothing,
        nothing,
    ]
    return pa.Table.from_arrays(fields, schema=SPANS)
