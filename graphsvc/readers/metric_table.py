"""Series from a table with a time column: wide, with a column for each metric, or long, with a name and a value."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphsvc.model.errors import InputError
from graphsvc.model.series import SeriesBatch
from graphsvc.readers import series_rows
from graphsvc.readers.series_rows import MACHINE_KEYS, POD_KEYS, SERVICE_KEYS, Series
from graphsvc.readers.tables import TableChunk, furniture, headers, quantities
from graphsvc.readers.tables.arrays import anywhere, integers, matches, refuse, strings
from graphsvc.readers.tables.chunk import spelling
from graphsvc.readers.tables.headers import NAME_KEYS, Header
from graphsvc.readers.tables.pods import workload
from graphsvc.readers.tables.times import UNIT_WORDS

KIND = "metric"
FIELDS = ("time", "value", "name", "service", "pod", "instance", "labels")
_TIMES = [
    re.compile(rf"(unix|utc|epoch)*{word}(utc|unix|epoch|in)*({UNIT_WORDS})?")
    for word in ("time", "timestamp", "datetime", "ts", "date", "ds", "epoch", "(sample|event|collect|start)time")
]
_VALUES = ("value", "metricvalue", "kpivalue", "val")
_ROW_NUMBERS = re.compile(r"column1|unnamed0|index|level0|indexlevel0")
_KEYS = {*SERVICE_KEYS, *POD_KEYS, *MACHINE_KEYS} - {"workload"} | {
    "id",
    "le",
    "quantile",
    "port",
    "code",
    "statuscode",
}
_STATISTICS = ("min", "max", "sum", "count", "avg", "mean")
_ANSWERS = re.compile(r"labels?|(is)?anomal(y|ous)(label)?|istest|groundtruth")  # they measure nothing
_NOTES = re.compile(r"(remark|note|comment|annotation)s?")  # as labels, they would split a series wherever they change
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
    layout = _Layout.of(chunk, mapping)
    if layout is None:
        return "no column for the time of each row; name it with --map time=COLUMN"
    layout.sort(chunk.after(layout.header_rows))
    # A header comes alone before an error in the rows, which should be reported.
    return None if layout.values or not len(chunk) else "no column holds measurements"


def resembles(chunk: TableChunk) -> bool:
    return any(quantities.is_measured(chunk, column) for column in chunk.columns)


def read(chunks: Iterator[TableChunk], mapping: Mapping[str, str]) -> Iterator[SeriesBatch]:
    first = next(chunks)
    layout = _Layout.of(first, mapping)
    if layout is None:
        raise InputError(f"{first.name}: no column for time; name it with --map time=COLUMN; {first.choices()}")
    for chunk in chain([first.after(layout.header_rows)], chunks):
        chunk = furniture.without_totals(chunk, chunk.date_column(layout.time) or layout.time)
        layout.sort(chunk)
        if len(chunk) and layout.values:
            yield _batch(chunk, layout)


@dataclass
class _Layout:
    """What each column is for. A column is sorted by the first chunk in which it isn't empty."""

    time: str
    fields: dict[str, str]
    headers: dict[str, Header]
    header_rows: int
    settled: set[str]
    keys: list[str]
    values: list[str]
    only_value: bool = False
    units: dict[Series, str] = field(default_factory=dict)

    @classmethod
    def of(cls, chunk: TableChunk, mapping: Mapping[str, str]) -> "_Layout | None":
        def mapped(name: str, column: str) -> str:
            if found := chunk.find(column):
                return found
            raise InputError(f"{chunk.name}: --map {name}={column}: no such column; {chunk.choices()}")

        fields = {name: mapped(name, column) for name, column in mapping.items() if column and name != "labels"}
        keys = [mapped("labels", column) for column in mapping.get("labels", "").split(",") if column]
        names = {column: spelling(column) for column in chunk.columns}
        times = [column for pattern in _TIMES for column, name in names.items() if pattern.fullmatch(name)]
        times += [each.name for each in chunk.table.schema if pa.types.is_timestamp(each.type)]
        if times and (clock := chunk.find("hour", "clock", "time_of_day")) and chunk.date_column(clock) == times[0]:
            times.insert(0, clock)
        extra = headers.extra_rows(chunk)
        first, first_is_named = chunk.columns[0], chunk.columns[0] in times
        if extra or _holds_times(chunk, first):
            times.insert(0 if extra else len(times), first)
        if not (time := fields.get("time") or next(iter(times), None)):
            return None
        times += filter(None, [chunk.date_column(time)])
        has_levels = bool(extra) and not (len(extra) == 1 and first_is_named)
        free = {name: column for column, name in names.items() if column not in fields.values() and not has_levels}
        for name, usual in (("value", _VALUES), ("name", NAME_KEYS)):
            wanted = name not in mapping and (name == "value" or "value" in fields)
            if wanted and (found := next((free[each] for each in usual if each in free), None)):
                fields[name] = found
        if "name" in fields:
            fields |= {name: free[name] for name in ("unit",) if name in free}
        keys += [column for name, column in fields.items() if name not in ("time", "value") and column not in keys]
        values = [fields["value"]] if "value" in fields else []
        unused = [c for c, name in names.items() if _ROW_NUMBERS.fullmatch(name) or _ANSWERS.fullmatch(name)]
        unused = [column for column in unused if quantities.is_measured(chunk, column) is not False]
        unused += [c for c, name in names.items() if _NOTES.fullmatch(name) and not quantities.is_measured(chunk, c)]
        described = headers.headers(chunk, extra, first_is_named)
        settled = {time, *times, *keys, *values, *unused}
        return cls(time, fields, described, len(extra), settled, keys, values, bool(mapping.get("value")))

    def sort(self, chunk: TableChunk) -> None:
        for column in chunk.columns:
            if column in self.settled or (measured := quantities.is_measured(chunk, column)) is None:
                continue
            self.settled.add(column)
            self.headers.setdefault(column, headers.selector(column))
            if not measured or self._numbers_name_things(chunk, column):
                self.keys.append(column)
            elif not self.only_value:
                self.values.append(column)

    def _numbers_name_things(self, chunk: TableChunk, column: str) -> bool:
        is_key = spelling(column) in _KEYS or re.search(r"([_ .](id|ID)|[a-z]I[dD])$", column)
        if self.header_rows or not (is_key or ("name" in self.fields and spelling(column) not in _STATISTICS)):
            return False
        is_bound = spelling(column) in ("le", "quantile")
        return is_bound or not anywhere(pc.invert(matches(chunk.text(column).unique(), r"-?\d+|.*[a-z].*[^sB]")))

    def describe(self, column: str, key: Mapping[str, str], file_name: str) -> Series:
        header, labels = self.headers[column], dict(key)
        name, unit = header.name, labels.pop(self.fields.get("unit", ""), header.unit)
        if "name" in self.fields:
            named = headers.selector(labels.pop(self.fields["name"]))
            name = named.name if column == self.fields.get("value") else f"{named.name}.{name}"
            labels |= named.labels
        elif spelling(name) in _VALUES:
            name = ""
        series = series_rows.describe(
            name or file_name, labels | header.labels, None, unit or quantities.header_unit(name)
        )
        if not self.fields.keys() & {"service", "pod", "instance"}:
            return series
        service, pod, instance = (key.get(self.fields.get(each, "")) for each in ("service", "pod", "instance"))
        return series._replace(
            service=service or (pod and workload(pod)) or series.service, instance=pod or instance or series.instance
        )


def _holds_times(chunk: TableChunk, column: str) -> bool:
    """For a first column under any name, as pandas saves an index."""
    pattern = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d.*"
    if _ROW_NUMBERS.fullmatch(spelling(column)):
        pattern += r"|\d{4}-\d\d-\d\d|1\d{9}(\d{3}){0,3}(\.\d+)?"
    return anywhere(matches(chunk.text(column)[:1], pattern))


def _batch(chunk: TableChunk, layout: _Layout) -> SeriesBatch:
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
                _take_units(series, own_rows, units, layout.units)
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
