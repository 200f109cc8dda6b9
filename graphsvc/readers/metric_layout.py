"""What each column of a metric table is for: the time, a label, a measurement, or nothing."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.model.errors import InputError
from graphsvc.readers import series_rows
from graphsvc.readers.series_rows import MACHINE_KEYS, POD_KEYS, SERVICE_KEYS, Series
from graphsvc.readers.tables import TableChunk, headers, quantities
from graphsvc.readers.tables.arrays import anywhere, matches
from graphsvc.readers.tables.chunk import spelling
from graphsvc.readers.tables.headers import NAME_KEYS, Header
from graphsvc.readers.tables.pods import workload
from graphsvc.readers.tables.times import UNIT_WORDS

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
# As labels, these and times would split a series wherever they change.
_NOTES = re.compile(r"(remark|note|comment|annotation)s?|(week)?day(name)?|dayofweek|week|month(name)?|quarter")
_MOMENT = re.compile(r"\d+[-/.]\d+[-/.]\d+[ T](?!00:00:00)\d\d?:\d\d.*")
RISING_SHARE = 0.9  # of row numbers; those of joined tables start again


@dataclass
class Layout:
    """What each column is for. A column is sorted by the first chunk in which it isn't empty."""

    time: str
    fields: dict[str, str]
    headers: dict[str, Header]
    header_rows: int
    settled: set[str]
    keys: list[str]
    values: list[str]
    only_value: bool = False

    @classmethod
    def of(cls, chunk: TableChunk, mapping: Mapping[str, str]) -> "Layout | None":
        def mapped(name: str, column: str) -> str:
            if found := chunk.find(column):
                return found
            raise InputError(f"{chunk.name}: --map {name}={column}: no such column; {chunk.choices()}")

        fields = {name: mapped(name, column) for name, column in mapping.items() if column and name != "labels"}
        keys = [mapped("labels", column) for column in mapping.get("labels", "").split(",") if column]
        names = {column: spelling(column) for column in chunk.columns}
        times = [column for pattern in _TIMES for column, name in names.items() if pattern.fullmatch(name)]
        times += [each.name for each in chunk.table.schema if pa.types.is_timestamp(each.type)]
        if times and (clock := _clock_of(chunk, times[0])):
            times.insert(0, clock)
        extra = headers.extra_rows(chunk)
        first, first_is_named = chunk.columns[0], chunk.columns[0] in times
        if extra or _holds_times(chunk, first):
            times.insert(0 if extra else len(times), first)
        if not (time := fields.get("time") or next(iter(times), None)):
            return None
        times += filter(None, [chunk.date_column(time), *_repeats(chunk, time)])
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
        body = chunk.after(len(extra))
        unused = [column for column, name in names.items() if _is_unused(body, column, name)]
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

    def values_by_time(self, chunk: TableChunk) -> dict[str, list[str]]:
        """Series that are set side by side may each have a time column of the same name before them."""
        found: dict[str, list[str]] = {}
        time, times, values = self.time, {self.time, *_repeats(chunk, self.time)}, set(self.values)
        for column in chunk.columns:
            if column in times:
                time = column
            elif column in values:
                found.setdefault(time, []).append(column)
        return found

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


def _repeats(chunk: TableChunk, column: str) -> list[str]:
    """The later columns of the same name, as they are numbered here or by pandas."""
    return list(filter(re.compile(rf"{re.escape(column)}( \(\d+\)|\.\d+)").fullmatch, chunk.columns))


def _clock_of(chunk: TableChunk, dates: str) -> str | None:
    """The times of day that go with a column of dates: by their name, or in any language right after it."""
    after = chunk.columns[chunk.columns.index(dates) + 1 :]
    for column in filter(None, [chunk.find("hour", "clock", "time_of_day"), *after[:1]]):
        if chunk.date_column(column) == dates and not quantities.holds_lengths(chunk, column):
            return column
    return None


def _is_unused(chunk: TableChunk, column: str, name: str) -> bool:
    if _ANSWERS.fullmatch(name):
        return quantities.is_measured(chunk, column) is not False
    if _ROW_NUMBERS.fullmatch(name):
        return _numbers_rows(chunk, column, name)
    if _NOTES.fullmatch(name):
        return not quantities.is_measured(chunk, column)
    is_time = _MOMENT.fullmatch(chunk.first(column)) or chunk.holds_clocks(column)
    return bool(is_time) and not quantities.holds_lengths(chunk, column) and len(chunk.text(column).unique()) > 1


def _numbers_rows(chunk: TableChunk, column: str, name: str) -> bool:
    """An `index` may be a measurement too, as of prices."""
    text = chunk.text(column).drop_null()
    if anywhere(pc.invert(matches(text, r"\d{1,18}(\.0)?"))):
        return False
    numbers = text.cast(pa.float64())
    rises = pc.greater(numbers[1:], numbers[:-1]).true_count
    return bool(name != "index" or rises >= RISING_SHARE * (len(numbers) - 1))


def _holds_times(chunk: TableChunk, column: str) -> bool:
    """For a first column under any name, as pandas saves an index."""
    pattern = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d.*"
    if _ROW_NUMBERS.fullmatch(spelling(column)):
        pattern += r"|\d{4}-\d\d-\d\d|1\d{9}(\d{3}){0,3}(\.\d+)?"
    return anywhere(matches(chunk.text(column)[:1], pattern))
