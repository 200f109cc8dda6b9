"""Log records from a table with one row per record, which is also what JSON Lines are."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.model.errors import InputError
from graphsvc.model.logs import LOGS, LogBatch
from graphsvc.model.spans import UNKNOWN_SERVICE
from graphsvc.readers import log_rows, span_table
from graphsvc.readers.ids import canonical_span_ids, canonical_trace_ids
from graphsvc.readers.tables import TableChunk
from graphsvc.readers.tables.arrays import null_where, per_distinct, refuse, string, strings
from graphsvc.readers.tables.attributes import column_attributes
from graphsvc.readers.tables.pods import workloads

# Each field's usual column names, best first, without case or punctuation.
SPELLINGS = {
    "message": "message msg body log logmessage content logline textpayload",
    "time": "timeunixnano timestamp time ts datetime asctime timestampns timestampms timens timems timemillis "
    "eventtime observedtimestamp createdat created date",
    "severity": "severitytext severity level loglevel levelname lvl",
    "trace_id": span_table.SPELLINGS["trace_id"],
    "span_id": "spanid otelspanid contextspanid span",
    "service": span_table.SPELLINGS["service"] + " otelservicename containername",
    "pod": span_table.SPELLINGS["pod"],
    "instance": span_table.SPELLINGS["instance"],
    "attributes": "logattributes attributes",
}
KIND, FIELDS = "log", tuple(SPELLINGS)
_GO_NO_TIME = "-6795364578871345152"  # Go's zero time in epoch nanoseconds, as log shippers write it
_LEVEL_WORDS = "|".join(log_rows.SEVERITY_OF_WORD)
# Where a column is missing, the line itself often tells: in capitals near its start, or under a key.
_IN_TEXT = {
    "severity": rf"^.{{0,60}}?\b(?P<found>{_LEVEL_WORDS.upper()})\b",
    "keyed_severity": rf"(?i)(?:^\[|\b(?:level|levelname|severity)\"?[=:] ?\"?)(?P<found>{_LEVEL_WORDS})\b",
    "trace_id": r"(?i)trace[_.-]?id\"?[=:] ?\"?(?P<found>[0-9a-f]{16,32})\b",
    "span_id": r"(?i)span[_.-]?id\"?[=:] ?\"?(?P<found>[0-9a-f]{16})\b",
}


def objection(chunk: TableChunk, mapping: Mapping[str, str]) -> str | None:
    columns = _match(chunk, mapping)
    if mapping.get("message"):
        return None
    if "message" not in columns:
        return "no column for the message; name it with --map message=COLUMN"
    if "time" not in columns and not {"severity", "trace_id"} & set(columns):
        return "no column for the time; name it with --map time=COLUMN"
    if "severity" not in columns and chunk.find("value"):
        return "it has a value and no severity, so it holds metrics"
    return None


def resembles(chunk: TableChunk) -> bool:
    return bool({"message", "severity"} & set(_match(chunk, {})))


def read(chunks: Iterator[TableChunk], mapping: Mapping[str, str]) -> Iterator[LogBatch]:
    for chunk in chunks:
        columns = _match(chunk, mapping)
        for field, column in mapping.items():
            if column and field not in columns:
                raise InputError(f"{chunk.name}: --map {field}={column}: no such column; {chunk.choices()}")
        if "time" not in columns:
            raise InputError(f"{chunk.name}: no column for the time; name it with --map time=COLUMN; {chunk.choices()}")
        if len(chunk):
            yield LogBatch(_records(chunk, columns))


def _match(chunk: TableChunk, mapping: Mapping[str, str]) -> dict[str, str]:
    """The column of each field that has one. A field mapped to nothing has none."""
    wanted = {field: usual.split() for field, usual in SPELLINGS.items()}
    wanted |= {field: [column] if column else [] for field, column in mapping.items()}
    return {field: column for field, names in wanted.items() if (column := chunk.find(*names))}


def _records(chunk: TableChunk, columns: Mapping[str, str]) -> pa.Table:
    nothing = pa.nulls(len(chunk), pa.string())

    def text(field: str) -> pa.Array:
        return chunk.text(columns[field]) if field in columns else nothing

    def ids(field: str) -> pa.Array:
        return chunk.ids(columns[field]) if field in columns else _in_text(messages, field)

    messages = _unwrapped(text("message").fill_null(""))
    # Numbers are left alone: 40 is an error in Python and a warning in Node's loggers.
    severity = per_distinct(text("severity"), log_rows.severity_named)
    spent = {*columns.values(), chunk.date_column(columns["time"])}
    others = [column for column in chunk.columns if column not in spent]
    if severity.null_count > text("severity").null_count:  # a level that we don't know stays as an attribute
        others.append(columns["severity"])
    if severity.null_count:
        written = pc.coalesce(_in_text(messages, "keyed_severity"), _in_text(messages, "severity"))
        severity = pc.coalesce(severity, per_distinct(written, log_rows.severity_named))
    fields = [
        _times(chunk, columns["time"]),
        canonical_trace_ids(ids("trace_id")),
        canonical_span_ids(ids("span_id")),
        pc.coalesce(text("service"), workloads(text("pod")), string(UNKNOWN_SERVICE)),
        pc.coalesce(text("pod"), text("instance")),
        severity,
        messages,
        *column_attributes(chunk, others, columns.get("attributes")),
    ]
    return pa.Table.from_arrays(fields, schema=LOGS)


def _times(chunk: TableChunk, column: str) -> pa.Array:
    """A line with no time, such as one of a stack trace, follows the line before it."""
    cells = chunk.cells(column)
    if cells.type in (pa.int64(), pa.string()):
        cells = null_where(pc.equal(cells.cast(pa.string()), string(_GO_NO_TIME)), cells)
        chunk = replace(chunk, table=chunk.table.set_column(chunk.columns.index(column), column, cells))
    times = pc.fill_null_backward(pc.fill_null_forward(chunk.times(column)))
    with chunk.reading(column):
        refuse(times.is_null(), "should hold the record's time")
    return times


def _in_text(messages: pa.Array, field: str) -> pa.Array:
    return pc.extract_regex(messages, _IN_TEXT[field]).flatten()[0]


def _unwrapped(messages: pa.Array) -> pa.Array:
    """What the program wrote, where a container runtime wrapped it in a JSON line, and without colours."""
    if pc.any(pc.starts_with(messages, '{"log":')).as_py():
        messages = strings([_written(line) for line in messages.to_pylist()])
    return pc.utf8_rtrim(pc.replace_substring_regex(messages, log_rows.COLOUR_CODE, ""), "\r\n")


def _written(line: str) -> str:
    if line.startswith('{"log":'):
        with suppress(ValueError, RecursionError):
            return str(json.loads(line)["log"]).encode(errors="replace").decode()
    return line
