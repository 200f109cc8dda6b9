"""Requests into batches. Where some records of an OTLP request are unusable, the others are kept."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from graphsvc.ingest.own import split
from graphsvc.live.inbox_entry import Batch
from graphsvc.model.errors import InputError
from graphsvc.model.prov import ProvBatch
from graphsvc.model.spans import SpanBatch
from graphsvc.readers import json_documents, otlp_json, otlp_logs, otlp_metrics, otlp_protobuf, read, zipkin
from graphsvc.readers.source import Source
from graphsvc.readers.span_rows import explained

MAX_REJECTED = 1000  # finding each one has a cost, so a request with more is refused whole
NAME = "the request"

Path = tuple[tuple[str, ...], ...]  # for each level down to a record, the JSON keys that it may lie under


@dataclass(frozen=True)
class Decoded:
    batches: list[Batch]
    rejected: int = 0
    reason: str = ""


def _spans(request: Any) -> SpanBatch:
    return SpanBatch((otlp_protobuf if isinstance(request, bytes) else otlp_json).to_table(request))


@dataclass(frozen=True)
class Signal:
    """Traces, metrics or logs, as OTLP has them."""

    name: str
    service: str
    request: type[Message]
    response: Any  # a message class
    rejected_field: str
    path: Path
    to_batch: Callable[[Any], Batch]

    def from_protobuf(self, body: bytes) -> Decoded:
        try:
            return Decoded([self.to_batch(body)])
        except InputError:
            with explained(f"OTLP {self.name}", NAME):
                request = MessageToDict(self.request.FromString(body))
            return self._salvage(request)

    def from_json(self, body: bytes) -> Decoded:
        request = json_documents.parse(body or b"{}", NAME)
        if not isinstance(request, dict):
            raise InputError(f"{NAME}: malformed OTLP {self.name}: it must be a JSON object")
        return self._salvage(request)

    def reply(self, rejected: int, reason: str) -> Any:
        if not rejected:
            return self.response()
        return self.response(partial_success={self.rejected_field: rejected, "error_message": reason})

    def _salvage(self, request: dict[str, Any]) -> Decoded:
        """Halve what can't be read, down to single records."""
        errors: list[str] = []
        batches, pending = [], [request]
        while pending:
            part = pending.pop()
            try:
                batches.append(self.to_batch(part))
            except InputError as error:
                halves = _halves(part, self.path)
                if halves is None or len(errors) >= MAX_REJECTED:
                    raise
                pending += reversed(halves)
                errors += [] if halves else [str(error)]
        if errors and not batches:
            raise InputError(errors[0])
        return Decoded(batches, len(errors), errors[0] if errors else "")


def _halves(node: Any, path: Path) -> list[Any] | None:
    """Two requests that share the records, none for a single record, or None where the structure is at fault."""
    if not path:
        return []
    key = next((key for key in path[0] if node.get(key)), None) if isinstance(node, dict) else None
    if key is None:
        return None
    child = node[key]
    if not isinstance(child, list):
        parts = _halves(child, path[1:])
    elif middle := len(child) // 2:
        parts = [child[:middle], child[middle:]]
    else:
        parts = (inner := _halves(child[0], path[1:])) and [[part] for part in inner]
    return parts and [node | {key: part} for part in parts]


_SHAPES = ("gauge", "sum", "histogram", "exponentialHistogram", "summary")
TRACES = Signal(
    "traces",
    "opentelemetry.proto.collector.trace.v1.TraceService",
    traces.ExportTraceServiceRequest,
    traces.ExportTraceServiceResponse,
    "rejected_spans",
    (("resourceSpans",), ("scopeSpans",), ("spans",)),
    _spans,
)
METRICS = Signal(
    "metrics",
    "opentelemetry.proto.collector.metrics.v1.MetricsService",
    metrics.ExportMetricsServiceRequest,
    metrics.ExportMetricsServiceResponse,
    "rejected_data_points",
    (("resourceMetrics",), ("scopeMetrics",), ("metrics",), _SHAPES, ("dataPoints",)),
    otlp_metrics.to_batch,
)
LOGS = Signal(
    "logs",
    "opentelemetry.proto.collector.logs.v1.LogsService",
    logs.ExportLogsServiceRequest,
    logs.ExportLogsServiceResponse,
    "rejected_log_records",
    (("resourceLogs",), ("scopeLogs",), ("logRecords",)),
    otlp_logs.to_batch,
)
SIGNALS = (TRACES, METRICS, LOGS)


def from_zipkin(body: bytes) -> Decoded:
    return Decoded([SpanBatch(zipkin.to_table(json_documents.parse(body, NAME)))])


def from_prov(body: bytes) -> Decoded:
    source = Source(io.BytesIO(body), NAME)
    if source.decompressed() is not source:  # the reader would inflate it without a limit
        raise InputError(f"{NAME}: send the document as it is, or gzipped with the header Content-Encoding: gzip")
    documents: list[Batch] = []
    for batch in read(io.BytesIO(body), name=NAME):
        if not isinstance(batch, ProvBatch):
            raise InputError(f"{NAME}: this is not a PROV document")
        split(batch)  # what the store would refuse is refused now, while the sender listens
        documents.append(batch)
    return Decoded(documents)
