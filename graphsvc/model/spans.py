"""The span table that every trace reader produces."""

from dataclasses import dataclass

import pyarrow as pa

TRACE_IRI = "urn:graphsvc:trace:"
SPAN_IRI = "urn:graphsvc:span:"
SERVICE_IRI = "urn:graphsvc:service:"

LIVE_SOURCES = OTLP, ZIPKIN = "otlp", "zipkin"  # what the store calls the service's intake
UNKNOWN_SERVICE = "unknown_service"  # OpenTelemetry's name for it
# Zipkin lets a server span reuse its client's id. The server half gets this suffix, and the client half as its parent.
SHARED_SUFFIX = ".server"

SPANS = pa.schema(
    [
        ("trace_id", pa.string()),  # hex ids are lower case and padded to 32 digits; other ids are as written
        ("span_id", pa.string()),  # hex ids are lower case and padded to 16 digits
        ("parent_id", pa.string()),  # null for a root
        ("service", pa.string()),  # never null
        ("instance", pa.string()),  # the pod, service instance or host, or null
        ("operation", pa.string()),  # never null; empty where the span has no name
        ("kind", pa.string()),  # server, client, producer, consumer, internal or null
        ("start_ns", pa.int64()),  # null only for a fragment that states no time
        ("end_ns", pa.int64()),  # equal to start_ns where the span states no end
        ("status", pa.string()),  # unset, ok or error
        ("status_message", pa.string()),
        ("attributes", pa.list_(pa.string())),  # see model.attributes; null where there are none
        ("attribute_types", pa.string()),
        ("resource", pa.list_(pa.string())),  # the attributes of the process that sent the span
        ("resource_types", pa.string()),
        ("events", pa.string()),  # JSON: [{"time_ns", "name", "attributes"}], or null
        ("links", pa.string()),  # JSON: [{"trace_id", "span_id", "attributes"}], or null
    ]
)

# What the subgraph queries return, and so all that detectors and rankers see of a span.
ANALYSIS_COLUMNS = (
    "trace_id",
    "span_id",
    "parent_id",
    "service",
    "instance",
    "operation",
    "kind",
    "start_ns",
    "end_ns",
    "status",
)


@dataclass(frozen=True)
class SpanBatch:
    """Rows of `SPANS`. One span may come in several rows, which the store merges."""

    table: pa.Table
