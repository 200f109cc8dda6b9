"""OTLP logs, from protobuf or JSON."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from opentelemetry.proto.logs.v1 import logs_pb2 as otlp

from graphsvc.model.logs import LogBatch
from graphsvc.readers import log_rows, otlp_json, otlp_protobuf
from graphsvc.readers.ids import SPAN_DIGITS, TRACE_DIGITS
from graphsvc.readers.json_documents import Document
from graphsvc.readers.span_rows import MAX_BATCH_ROWS, Attributes, Row, Sender, explained

FORMAT = "OTLP logs"


def matches(value: Any) -> bool:
    request = value[0] if isinstance(value, list) and value else value
    return isinstance(request, dict) and ("resourceLogs" in request or "resource_logs" in request)


def read(documents: Iterable[Document]) -> Iterator[LogBatch]:
    tables, count = [], 0
    for document in documents:
        tables.append(to_batch(document.value, document.place).table)
        if (count := count + len(tables[-1])) >= MAX_BATCH_ROWS:
            yield LogBatch(pa.concat_tables(tables).combine_chunks())
            tables, count = [], 0
    if tables:
        yield LogBatch(pa.concat_tables(tables).combine_chunks())


def to_batch(request: Any, name: str = "the request") -> LogBatch:
    """The records of one export request: serialised protobuf, or parsed JSON."""
    with explained(FORMAT, name):
        if isinstance(request, bytes):
            return log_rows.batch_of(_protobuf_rows(request))
        requests = request if isinstance(request, list) else [request]
        return log_rows.batch_of(row for each in requests for row in _json_rows(each))


def _protobuf_rows(request: bytes) -> Iterator[Row]:
    for group in otlp.LogsData.FromString(request).resource_logs:
        sender = Sender.of(otlp_protobuf.attributes_of(group.resource.attributes))
        for record in (record for scope in group.scope_logs for record in scope.log_records):
            yield _row(
                sender,
                record.time_unix_nano or record.observed_time_unix_nano,
                otlp_protobuf.id_of(record.trace_id, TRACE_DIGITS),
                otlp_protobuf.id_of(record.span_id, SPAN_DIGITS),
                log_rows.severity_numbered(record.severity_number) or log_rows.severity_named(record.severity_text),
                otlp_protobuf.value_of(record.body) if record.HasField("body") else record.event_name,
                otlp_protobuf.attributes_of(record.attributes),
            )


def _json_rows(request: dict[str, Any]) -> Iterator[Row]:
    if request and not matches(request):
        raise KeyError("resourceLogs")
    for group in request.get("resourceLogs") or otlp_json.camel_case(request.get("resource_logs")) or ():
        sender = Sender.of(otlp_json.attributes_of(group.get("resource") or {}))
        for record in (record for scope in group.get("scopeLogs") or () for record in scope.get("logRecords") or ()):
            get = record.get
            yield _row(
                sender,
                otlp_json.integer_of(get("timeUnixNano")) or otlp_json.integer_of(get("observedTimeUnixNano")),
                otlp_json.id_of(get("traceId"), TRACE_DIGITS),
                otlp_json.id_of(get("spanId"), SPAN_DIGITS),
                _json_severity(str(get("severityNumber"))) or log_rows.severity_named(get("severityText")),
                otlp_json.value_of(get("body")) if get("body") else get("eventName"),
                otlp_json.attributes_of(record),
            )


def _json_severity(number: str) -> str | None:
    number = number.removesuffix(".0")
    if number.isdecimal():
        return log_rows.severity_numbered(int(number))
    return log_rows.severity_named(number.removeprefix("SEVERITY_NUMBER_"))


def _row(
    sender: Sender,
    time_ns: int,
    trace_id: str | None,
    span_id: str | None,
    severity: str | None,
    body: Any,
    attributes: Attributes,
) -> Row:
    message = log_rows.message_of(body, attributes)
    if not 0 < time_ns < 2**63:
        raise ValueError(f"the record {message[:60]!r} has no valid time")
    return time_ns, trace_id, span_id, sender.service, sender.instance, severity, message, *log_rows.encoded(attributes)
