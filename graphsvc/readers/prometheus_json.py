"""Answers of Prometheus's `query` and `query_range`: whole, their `data`, or only their list of results."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from graphsvc.model.errors import InputError
from graphsvc.model.series import SeriesBatch
from graphsvc.readers import series_rows
from graphsvc.readers.json_documents import Document
from graphsvc.readers.span_rows import explained

FORMAT = "Prometheus JSON"


def matches(value: Any) -> bool:
    match value:
        case {"data": {"resultType": "streams"}}:  # Loki's logs
            return False
        case {"data": {"resultType": _}} | {"resultType": _} | {"status": "error", "errorType": _}:
            return True
        case [first, *_]:
            return isinstance(first, dict) and matches(first)
        case {"metric": dict()}:
            return bool(value.keys() & {"value", "values", "histogram", "histograms"})
    return False


def read(documents: Iterable[Document]) -> Iterator[SeriesBatch]:
    for document in documents:
        yield to_batch(document.value, document.place, series_rows.name_from(document.place))


def to_batch(answer: Any, place: str, default_name: str) -> SeriesBatch:
    """`default_name` is for series that have lost theirs, as those of `rate` and `sum` do."""
    series: list[series_rows.Series] = []
    counts, points = [], []
    with explained(FORMAT, place):
        for result in _results(answer, place):
            labels = {key: str(value) for key, value in result["metric"].items() if value is not None}
            name = labels.pop("__name__", default_name)
            for suffix, own in _points(result).items():
                series.append(series_rows.describe(name + suffix, labels))
                counts.append(len(own))
                points += own
        seconds = np.array([time for time, _ in points], dtype=np.float64)
        if not (np.abs(seconds) < 9e9).all():
            raise ValueError("a time is not in epoch seconds")
        times = np.rint(seconds * 1000).astype(np.int64) * 1_000_000  # Prometheus keeps milliseconds
        values = np.array([value for _, value in points], dtype=np.float64)
        return series_rows.batch(series, np.repeat(np.arange(len(series)), counts), times, values)


def _results(answer: Any, place: str) -> list[Any]:
    match answer:
        case {"status": "error"}:
            raise InputError(f"{place}: the query failed: {' '.join(str(answer.get('error')).split())[:300]}")
        case {"data": data}:
            return _results(data, place)
        case {"resultType": "scalar"}:
            return [{"metric": {}, "value": answer["result"]}]
        case {"resultType": _}:
            return list(answer["result"] or ())
        case list():
            return [result for each in answer for result in _results(each, place)]
    return [answer]


def _points(result: dict[str, Any]) -> dict[str, list[Any]]:
    """The points under each suffix of the name. A native histogram gives its count and sum."""
    histograms = result.get("histograms") or ([result["histogram"]] if "histogram" in result else [])
    points = {f"_{part}": [(time, each[part]) for time, each in histograms] for part in ("count", "sum") if histograms}
    return {"": result.get("values") or ([result["value"]] if "value" in result else []), **points}
