"""OTLP metrics, from protobuf or JSON. A histogram or summary gives its count and sum."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from google.protobuf.json_format import ParseDict, ParseError
from opentelemetry.proto.metrics.v1 import metrics_pb2 as otlp

from graphsvc.model.series import SeriesBatch
from graphsvc.readers import otlp_protobuf, series_rows
from graphsvc.readers.json_documents import Document
from graphsvc.readers.series_rows import Series
from graphsvc.readers.span_rows import explained, instance_in

FORMAT = "OTLP metrics"
_BATCH_SAMPLES = 250_000
_DESCRIPTIVE = ("telemetry.", "process.runtime.", "process.command", "os.")  # long, and they tell no series apart


def matches(value: Any) -> bool:
    request = value[0] if isinstance(value, list) and value else value
    return isinstance(request, dict) and ("resourceMetrics" in request or "resource_metrics" in request)


def read(documents: Iterable[Document]) -> Iterator[SeriesBatch]:
    samples = chain.from_iterable(_checked_samples(document.value, document.place) for document in documents)
    while part := list(islice(samples, _BATCH_SAMPLES)):
        yield series_rows.batch_of(part)


def to_batch(request: Any, name: str = "the request") -> SeriesBatch:
    """The samples of one export request: serialised protobuf, or parsed JSON."""
    return series_rows.batch_of(_checked_samples(request, name))


def _checked_samples(value: Any, place: str) -> list[tuple[Series, int, float]]:
    with explained(FORMAT, place):
        requests = value if isinstance(value, list) else [value]
        return [sample for request in requests for sample in _samples(_message(request))]


def _message(request: Any) -> otlp.MetricsData:
    if isinstance(request, bytes):
        return otlp.MetricsData.FromString(request)
    if request and not matches(request):
        raise KeyError("resourceMetrics")
    try:
        return ParseDict(request, otlp.MetricsData(), ignore_unknown_fields=True)
    except (ParseError, SystemError) as error:  # the latter for a key with half a surrogate pair
        innermost = re.sub(r"Failed to parse \w+ field: (?=Failed)", "", str(error))
        raise ValueError(innermost if isinstance(error, ParseError) else "a key is not valid text") from None


def _samples(message: otlp.MetricsData) -> Iterator[tuple[Series, int, float]]:
    for group in message.resource_metrics:
        resource = {k: v for k, v in _labels(group.resource).items() if not k.startswith(_DESCRIPTIVE)}
        for metric in (metric for scope in group.scope_metrics for metric in scope.metrics):
            if not (shape := metric.WhichOneof("data")):
                continue
            data = getattr(metric, shape)
            # A delta is already an amount for each interval, and a sum that can fall is a level.
            is_delta = getattr(data, "aggregation_temporality", None) == otlp.AGGREGATION_TEMPORALITY_DELTA
            kind = "gauge" if shape == "gauge" or is_delta or not getattr(data, "is_monotonic", True) else "counter"
            for point in data.data_points:
                if not 0 < point.time_unix_nano < 2**63:
                    raise ValueError(f"a point of {metric.name!r} has no valid time")
                if point.flags & otlp.DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK:
                    continue
                labels = resource | _labels(point)
                for suffix, value in _values(shape, point).items():
                    unit = None if suffix == ".count" else metric.unit
                    series = series_rows.describe(metric.name + suffix, labels, kind, unit)
                    instance = instance_in(resource) or series.instance  # as for this sender's spans
                    yield series._replace(instance=instance), point.time_unix_nano, value


def _values(shape: str, point: Any) -> dict[str, float]:
    if shape in ("gauge", "sum"):
        return {"": getattr(point, field)} if (field := point.WhichOneof("value")) else {}
    has_sum = shape == "summary" or point.HasField("sum")
    return {".count": point.count} | ({".sum": point.sum} if has_sum else {})


def _labels(owner: Any) -> dict[str, str]:
    stated = otlp_protobuf.attributes_of(owner.attributes).items()
    return {key: str(v).lower() if isinstance(v, bool) else str(v) for key, v in stated if v is not None}
