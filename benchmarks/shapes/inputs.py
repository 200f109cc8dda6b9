"""Seeded inputs of awkward shapes. Each timed one holds a fault, so that a diagnosis has work to do."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.support.spans import write_parquet
from graphsvc.model.forest import Ints
from graphsvc.model.spans import ANALYSIS_COLUMNS, SPAN_IRI
from graphsvc.model.window import MINUTE, SECOND
from tests.span_samples import MILLISECOND, SPANS_PER_TRACE, START_NS, Fault, shop_spans

EXAMPLE = "https://example.org/"
LARGE_TRACE = "f" * 32
SERIES_POINTS = 240


@dataclass(frozen=True)
class Input:
    kind: str  # spans, metrics or prov
    origin: str | None = None  # the node with the longest lineage
    trace_id: str | None = None  # of a trace that is worth diagnosing by itself


@dataclass(frozen=True)
class Shape:
    size: int
    unit: str
    write: Callable[[Path, int], Input]  # into a folder, at a size


def _large_trace(parent_of: Callable[[Ints], Ints], folder: Path, size: int) -> Input:
    """One trace whose last span is slow, during a fault in a minute of ordinary traffic."""
    row = np.arange(size)
    parent = np.r_[-1, parent_of(row[1:])]
    start, end = row * 1000, row * 1000 + MILLISECOND
    end[-1] += SECOND
    for child in row[:0:-1]:
        end[parent[child]] = max(end[parent[child]], end[child] + 1000)
    at = START_NS + 45 * SECOND
    columns = {
        "trace_id": [LARGE_TRACE] * size,
        "span_id": [f"{each + 1:016x}" for each in row],
        "parent_id": [f"{each + 1:016x}" if each >= 0 else None for each in parent],
        "service": [f"batch{each % 7}" for each in row],
        "operation": [f"step{each % 20}" for each in row],
        "start_ns": at + start,
        "end_ns": at + end,
    }
    write_parquet(pa.table(columns), folder / "large.parquet")
    write_parquet(_shop(60, 4), folder / "shop.parquet")
    return Input("spans", f"{SPAN_IRI}{LARGE_TRACE}:{size:016x}", LARGE_TRACE)


def _operations(repeats: int, folder: Path, size: int) -> Input:
    """Each name comes in only so many traces, as when it holds the request's address."""
    spans = _shop(size * repeats // (SPANS_PER_TRACE * 10) + 1, 10)
    period = len(spans) // SPANS_PER_TRACE // repeats * SPANS_PER_TRACE
    names = [f"{name}/{row % period:x}q" for row, name in enumerate(spans["operation"].to_pylist())]
    spans = spans.set_column(spans.column_names.index("operation"), "operation", pa.array(names))
    write_parquet(spans, folder / "spans.parquet")
    return Input("spans", _last_span(spans))


def _span_files(folder: Path, size: int) -> Input:
    spans = _shop(size // 10, 10).select(ANALYSIS_COLUMNS)
    for number in range(size):
        pyarrow.csv.write_csv(spans.slice(number * SPANS_PER_TRACE, SPANS_PER_TRACE), folder / f"{number}.csv")
    return Input("spans", _last_span(spans))


def _shop(seconds: int, rate: int) -> pa.Table:
    return shop_spans(
        seconds=seconds, traces_per_second=rate, faults=[Fault("payment", 0.65 * seconds, 0.85 * seconds)]
    )


def _last_span(spans: pa.Table) -> str:
    return f"{SPAN_IRI}{spans['trace_id'][-1]}:{spans['span_id'][-1]}"


def _series(per_service: int | None, folder: Path, size: int) -> Input:
    write_parquet(_samples(size, per_service or size, SERIES_POINTS), folder / "metrics.parquet")
    return Input("metrics")


def _metric_files(folder: Path, size: int) -> Input:
    """A file for each scrape of ten series."""
    samples = _samples(10, 5, size)
    for number in range(size):
        pyarrow.csv.write_csv(samples.slice(number * 10, 10), folder / f"{number:05}.csv")
    return Input("metrics")


def _samples(series: int, per_service: int, points: int) -> pa.Table:
    """A row for each minute and series. The first series jumps near the end."""
    values = np.random.default_rng(0).normal(100, 5, (points, series))
    values[-30:-15, 0] *= 3
    columns = {
        "time": pa.array(np.repeat(START_NS + np.arange(points) * MINUTE, series), pa.timestamp("ns", "UTC")),
        "service": [f"service{each // per_service}" for each in range(series)] * points,
        "metric": [f"metric{each % per_service}" for each in range(series)] * points,
        "value": values.ravel(),
    }
    return pa.table(columns)


def _derivations(steps: range) -> dict[str, Any]:
    """PROV-JSON in which each step's entity is derived from the one before."""
    return {
        "prefix": {"ex": EXAMPLE},
        "entity": {f"ex:e{step}": {"prov:label": f"version {step}"} for step in steps},
        "wasDerivedFrom": {
            f"_:d{step}": {"prov:generatedEntity": f"ex:e{step}", "prov:usedEntity": f"ex:e{step - 1}"}
            for step in steps
            if step
        },
    }


def _derivation_chain(folder: Path, size: int) -> Input:
    (folder / "chain.json").write_text(json.dumps(_derivations(range(size))))
    return Input("prov", f"{EXAMPLE}e{size - 1}")


def _bundles(folder: Path, size: int) -> Input:
    bundles = {f"ex:b{number}": _derivations(range(3 * number, 3 * number + 3)) for number in range(size)}
    (folder / "bundles.json").write_text(json.dumps({"prefix": {"ex": EXAMPLE}, "bundle": bundles}))
    return Input("prov", f"{EXAMPLE}e{3 * size - 1}")


def _prov_files(folder: Path, size: int) -> Input:
    for number in range(size):
        (folder / f"{number}.json").write_text(json.dumps(_derivations(range(3 * number, 3 * number + 3))))
    return Input("prov", f"{EXAMPLE}e{3 * size - 1}")


SHAPES = {
    "wide-trace": Shape(50_000, "spans under one root", partial(_large_trace, np.zeros_like)),
    "bushy-trace": Shape(50_000, "spans, four under each", partial(_large_trace, lambda row: (row - 1) // 4)),
    "span-chain": Shape(10_000, "spans deep", partial(_large_trace, lambda row: row - 1)),
    "operations": Shape(100_000, "distinct operations", partial(_operations, 1)),
    "endpoints": Shape(20_000, "operations of ten spans each", partial(_operations, 10)),
    "series": Shape(5_000, "series, ten a service", partial(_series, 10)),
    "wide-service": Shape(5_000, "series of one service", partial(_series, None)),
    "derivation-chain": Shape(10_000, "derivations deep", _derivation_chain),
    "bundles": Shape(5_000, "bundles of three entities", _bundles),
    "span-files": Shape(2_000, "files of one trace", _span_files),
    "prov-files": Shape(2_000, "files of three entities", _prov_files),
    "metric-files": Shape(2_000, "files of ten samples", _metric_files),
}
