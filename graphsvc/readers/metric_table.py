"""Series from a table with a time column: wide, with a column for each metric, or long, with a name and a value."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphsvc.model.errors import InputError
from graphsvc.model.series import SeriesBatch
from graphsvc.readers import series_rows
from graphsvc.readers.metric_layout import Layout
from graphsvc.readers.series_rows import Series
from graphsvc.readers.tables import TableChunk, furniture, quantities
from graphsvc.readers.tables.arrays import CellError, integers, refuse, strings
from graphsvc.readers.tables.chunk import spelling

KIND = "metric"
FIELDS = ("time", "value", "name", "service", "pod", "instance", "labels")
_OTHER_TABLES = {
    "spans or logs": r"traceid|spanid",
    "logs": r"log|message|msg|body|content|severity(text)?|loglevel",
    "labels or cases": r"rootcause.*|(fault|anomaly|failure)type|(case|incident)id|(window)?end(time)?",
}


def objection(chunk: TableChunk, mapping: Mapping[str, str]) -> str | None:
    if mapping.get("value"):
        return None
    names = {spelling(column): column for column in chunk.columns}
    for holds, pattern in _OTHER_TABLES.items():
        for column in (names[name] for name in names if re.fullmatch(pattern, name)):
            if holds != "logs" or not quantities.is_measured(chunk, column):
                return f"it has a {column!r} column, so it holds {holds}"
    layout = Layout.of(chunk, mapping)
    if layout is None:
        return "no column for the time of each row; name it with --map time=COLUMN"
    layout.sort(chunk.after(layout.header_rows))
    # A header comes alone before an error in the rows, which should be reported.
    return None if layout.values or not len(chunk) else "no column holds measurements"


def resembles(chunk: TableChunk) -> bool:
    return any(quantities.is_measured(chunk, column) for column in chunk.columns)


def read(chunks: Iterator[TableChunk], mapping: Mapping[str, str]) -> Iterator[SeriesBatch]:
    first = next(chunks)
    layout = Layout.of(first, mapping)
    if layout is None:
        raise InputError(f"{first.name}: no column for time; name it with --map time=COLUMN; {first.choices()}")
    units: dict[Series, str] = {}
    for chunk in chain([first.after(layout.header_rows)], chunks):
        chunk = furniture.without_totals(chunk, chunk.date_column(layout.time) or layout.time)
        layout.sort(chunk)
        for time, values in layout.values_by_time(chunk).items() if len(chunk) else ():
            yield _batch(chunk, replace(layout, time=time, values=values), units)


def _batch(chunk: TableChunk, layout: Layout, known_units: dict[Series, str]) -> SeriesBatch:
    stated = chunk.times(layout.time)
    columns = quantities.read_columns(chunk, layout.values)
    values = np.stack([numbers for numbers, _ in columns])
    if stated.null_count:
        measured = integers(np.isfinite(values).any(axis=0)).cast(pa.bool_())
        with chunk.reading(layout.time):
            refuse(pc.and_(stated.is_null(), measured), "should hold the time of the row's values")
    times = quantities.as_numpy(stated, 0)
    groups, keys = _groups(chunk, layout.keys)
    _refuse_mixed_series(chunk, groups, times, values)
    file_name = series_rows.name_from(chunk.name)
    series = [layout.describe(column, key, file_name) for column in layout.values for key in keys]
    rows = groups + len(keys) * np.arange(len(columns))[:, None]
    for column, own_rows, (_, units) in zip(layout.values, rows, columns, strict=True):
        if units is not None:
            with chunk.reading(column):
                _take_units(series, own_rows, units, known_units)
    if "unit" in layout.fields:
        with chunk.reading(layout.fields["unit"]):
            values = values * _to_first_units(series, rows, known_units)
    return series_rows.batch(series, rows.ravel(), np.tile(times, len(columns)), values.ravel())


def _groups(chunk: TableChunk, columns: list[str]) -> tuple[NDArray[np.int64], list[dict[str, str]]]:
    """Each row's group, and each group's keys."""
    groups, firsts = np.zeros(len(chunk), np.int64), np.zeros(1, np.int64)
    texts = [chunk.text(column) for column in columns]
    for text in texts:
        encoded = text.dictionary_encode(null_encoding="encode")
        combined = groups * len(encoded.dictionary) + quantities.as_numpy(encoded.indices, 0)
        distinct = integers(combined).dictionary_encode()
        groups, firsts = quantities.as_numpy(distinct.indices, 0), np.zeros(len(distinct.dictionary), np.int64)
    firsts[groups] = np.arange(len(chunk))
    cells = [text.take(integers(firsts)).to_pylist() for text in texts]
    return groups, [{c: own[row] or "" for c, own in zip(columns, cells, strict=True)} for row in range(len(firsts))]


def _refuse_mixed_series(
    chunk: TableChunk, groups: NDArray[np.int64], times: NDArray[np.int64], values: NDArray[np.float64]
) -> None:
    """Where many rows disagree about one moment, a column of numbers tells series apart, or times lost digits."""
    order = np.lexsort((times, groups))
    repeats = np.flatnonzero((np.diff(times[order]) == 0) & (np.diff(groups[order]) == 0))
    earlier, later = order[repeats], order[repeats + 1]
    conflicts = np.flatnonzero((np.abs(values[:, earlier] - values[:, later]) > 0).any(axis=0))
    if 4 * len(conflicts) > len(chunk):
        one, other = (int(chunk.rows[int(rows[conflicts[0]])]) for rows in (earlier, later))
        raise InputError(
            f"{chunk.name}, rows {one} and {other}: different values at the same time, as in many rows; "
            "name the columns that tell series apart with --map labels=COLUMN,COLUMN, or give finer times"
        )


def _take_units(series: list[Series], rows: NDArray[np.int64], units: pa.Array, known: dict[Series, str]) -> None:
    """Give each series the unit in its cells, of which it may have only one."""
    stated = np.flatnonzero(quantities.as_numpy(units.is_valid(), 0))
    own, firsts = np.unique(rows[stated], return_index=True)
    expected: list[str | None] = [None] * len(series)
    for row, unit in zip(own.tolist(), units.take(integers(stated[firsts])).to_pylist(), strict=True):
        expected[row] = known.setdefault(series[row], unit)
        series[row] = series[row]._replace(unit=expected[row])
    refuse(pc.not_equal(units, strings(expected).take(integers(rows))), "has another unit than the values before it")


def _to_first_units(series: list[Series], rows: NDArray[np.int64], known: dict[Series, str]) -> NDArray[np.float64]:
    """Give each series the first unit that its rows state. Return what their values must be multiplied by."""
    factors = np.ones(len(series))
    for row, each in enumerate(series):
        if each.unit and (first := known.setdefault(each._replace(unit=None), each.unit)) != each.unit:
            if (factor := quantities.factor(each.unit, first)) is None:
                raise CellError(int((rows == row).any(axis=0).argmax()), f"is another unit than the {first} before it")
            factors[row], series[row] = factor, each._replace(unit=first)
    return factors[rows]
