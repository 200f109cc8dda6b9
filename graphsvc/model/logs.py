"""The log table that every log reader produces, and the changes that are found in it."""

from dataclasses import dataclass

import pyarrow as pa

from graphsvc.model.window import Window

LOG_IRI = "urn:graphsvc:log:"
SEVERITIES = ("trace", "debug", "info", "warn", "error", "fatal")  # in OTLP's order, four numbers each from 1
FAILURES = ("error", "fatal")

LOGS = pa.schema(
    [
        ("time_ns", pa.int64()),  # never null
        ("trace_id", pa.string()),  # as in `SPANS`, or null
        ("span_id", pa.string()),
        ("service", pa.string()),  # never null
        ("instance", pa.string()),
        ("severity", pa.string()),  # one of `SEVERITIES`, or null
        ("message", pa.string()),  # never null
        ("attributes", pa.list_(pa.string())),  # see model.attributes; null where there are none
        ("attribute_types", pa.string()),
    ]
)

# All that the detector sees of a record.
ANALYSIS_COLUMNS = ("time_ns", "trace_id", "span_id", "service", "instance", "severity", "template")


@dataclass(frozen=True)
class LogBatch:
    """Rows of `LOGS`."""

    table: pa.Table


@dataclass(frozen=True)
class LogChange:
    """Something that a service logs, or fails to log, more often than it normally does."""

    service: str
    instance: str | None  # where all of it comes from one
    description: str  # reads on from the service's name
    observed: float  # the share of the occasions, from 0 to 1, on which it happened
    normal: float
    strength: float  # in nats, of the evidence that the change starts in this service
    trace_ids: tuple[str, ...]
    window: Window
    is_error: bool = False  # whether the record is at error level
    silences: pa.Table | None = None  # if it didn't log when called: each call's `time_ns` and `trace_id`
