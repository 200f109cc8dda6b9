"""A run of a table's rows, with its columns read as text, ids, numbers or times."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.model.errors import InputError
from graphsvc.readers.tables import arrays, dates, numbers, times
from graphsvc.readers.tables.arrays import CellError, anywhere, matches, null_where, refuse

MAX_ROWS = 250_000
_SAMPLE = 1_000  # rows of the other columns that are searched for the decimal mark


@lru_cache(4096)
def spelling(column: str) -> str:
    """A name without its letter case, spaces, punctuation and time zone."""
    if re.search("time|date|start|end", column, re.IGNORECASE):
        column = times.HEADER_ZONE.sub("", column)
    return re.sub(r"[\W_]", "", column.lower())


@lru_cache(4096)
def column_unit(column: str) -> int | None:
    """Nanoseconds per unit, for a name that ends with one: `durationMs`, `latency (s)`, `STARTTIMEUNIXNANO`."""
    unit = re.search(
        rf"(?:time|stamp|unix|epoch|duration|latency|elapsed|start|end)(?:in)?({times.UNIT_WORDS})$", spelling(column)
    )
    last = re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", column))[-1:]
    if unit and unit[1] != "s":  # a bare s there is a plural
        return times.unit_named(unit[1])
    return times.unit_named(last[0]) if len(last) == 1 and last[0] != column else None


@dataclass
class Conventions:
    """How a file writes things. Its chunks share one, so that what one of them shows holds for the next."""

    separator: str | None = None
    column_levels: list[str] = field(default_factory=list)  # the level names of a frame's column MultiIndex
    units: dict[str, str] = field(default_factory=dict)  # from a row under the header
    day_first: dict[str, bool | None] = field(default_factory=dict)
    decimal_marks: dict[str, str] = field(default_factory=dict)
    duration_units: dict[str, int | None] = field(default_factory=dict)
    epoch_units: dict[str, int | None] = field(default_factory=dict)


@dataclass(frozen=True)
class TableChunk:
    """At most `MAX_ROWS` rows. Every reading gives null for an empty cell, and InputError for one it can't read."""

    name: str
    table: pa.Table
    rows: Sequence[int] | pa.Array  # each row's number in the file
    conventions: Conventions
    typed: bool = False  # whether the source has types, so that its text is meant as text

    def __len__(self) -> int:
        return int(self.table.num_rows)

    @cached_property
    def columns(self) -> list[str]:
        return list(self.table.column_names)

    def find(self, *spellings: str) -> str | None:
        """The column with the first of these names that the table has, whatever its case and punctuation."""
        for name in spellings:
            if alike := self._by_spelling.get(spelling(name)):
                return name if name in alike else alike[0]
        return None

    def choices(self) -> str:
        """The columns, for a message."""
        shown = ", ".join(repr(column[:40]) for column in self.columns[:30])
        return f"the columns are {shown}" + (", ..." if len(self.columns) > 30 else "")

    def after(self, count: int) -> "TableChunk":
        return replace(self, table=self.table.slice(count), rows=self.rows[count:]) if count else self

    def only(self, kept: pa.Array) -> "TableChunk":
        rows = self.rows if isinstance(self.rows, pa.Array) else arrays.integers(self.rows)
        return replace(self, table=self.table.filter(kept), rows=rows.filter(kept))

    def cells(self, column: str) -> pa.Array:
        cells = self.table[column].combine_chunks()
        cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
        return cells.storage if isinstance(cells, pa.ExtensionArray) else cells

    def text(self, column: str) -> pa.Array:
        cells = self.cells(column)
        if pa.types.is_nested(cells.type):
            return arrays.strings([_json(value) for value in cells.to_pylist(maps_as_pydicts="lossy")])
        if "binary" in str(cells.type):
            return arrays.strings([value and value.decode(errors="backslashreplace") for value in cells.to_pylist()])
        text = cells.cast(pa.string())
        return null_where(pc.equal(pc.binary_length(text), arrays.integer(0)), text)

    def first(self, column: str) -> str:
        """The first text or time that is no gap."""
        if column not in self._firsts:
            self._firsts[column] = _first_text(self.cells(column)[:_SAMPLE])
        return self._firsts[column]

    def ids(self, column: str) -> pa.Array:
        """Text that must not have passed through a float. Raw ids of 8 or 16 bytes become hex."""
        cells = self.cells(column)
        with self.reading(column):
            if "binary" in str(cells.type):
                return arrays.strings([_binary_id(value) if value else None for value in cells.to_pylist()])
            if pa.types.is_floating(cells.type):
                cells = null_where(pc.is_nan(cells), cells)
                exact = arrays.integer(2 ** (53 if cells.type == pa.float64() else 24) - 1)
                lossy = pc.or_(pc.greater(pc.abs(cells), exact), pc.not_equal(cells, pc.floor(cells)))
                refuse(lossy, "is an id that was rounded to a float; read the column as text")
                return cells.cast(pa.int64()).cast(pa.string())
            text = self.text(column)
            if arrays.holds(text, "+"):
                rounded = matches(text, r"-?\d([.,]\d+)?e\+\d+")
                refuse(rounded, "is an id that a spreadsheet rounded; export it again with the column as text")
            return text

    def numbers(self, column: str) -> pa.Array:
        with self.reading(column):
            values = self._numeric(column, self.cells(column)).cast(pa.float64(), safe=False)
        return null_where(pc.is_nan(values), values)

    def times(self, column: str) -> pa.Array:
        """Nanoseconds since the epoch, UTC. A time of day takes its date from `date_column`."""
        with self.reading(column):
            return self._on_dates(column) if self.holds_clocks(column) else self._times(column, column)

    def holds_clocks(self, column: str) -> bool:
        return bool(times.CLOCK.fullmatch(self.first(column)))

    def holds_months(self, column: str) -> bool:
        if not re.fullmatch(dates.MONTH, self.first(column), re.IGNORECASE):
            return False
        return bool(pc.all(matches(self.text(column), f"{dates.MONTH}|{numbers.GAP}")).as_py())

    def date_column(self, column: str) -> str | None:
        """For a column of times of day, that of their dates: `start_date` for `start_time`, else `date` or the like."""
        if not self.holds_clocks(column):
            return None
        days = [each for each in self.columns if dates.DATE.fullmatch(self.first(each))]
        named = self.find(spelling(column).replace("time", "date"), "date", "day")
        return named if named in days else days[0] if len(days) == 1 else None

    def durations(self, column: str, unit: int | None) -> pa.Array | None:
        """Nanoseconds. `unit` is that of bare numbers; without it, a column of bare numbers gives None."""
        cells = self.cells(column)
        with self.reading(column):
            if pa.types.is_duration(cells.type):
                return cells.cast(pa.duration("ns")).cast(pa.int64())
            result = pa.nulls(len(self), pa.int64())
            if not pa.types.is_integer(cells.type):
                cells = self.text(column)
                cells = times.with_units(cells) if arrays.holds(cells, ":") else cells
                amounts, words = pc.extract_regex(cells, rf"(?i)^(?P<n>.*\d)\s*(?P<u>{times.UNIT_WORDS})$").flatten()
                for word in words.drop_null().unique().to_pylist():
                    own = null_where(pc.not_equal(words, arrays.string(word)), amounts)
                    result = pc.coalesce(
                        result, numbers.scaled(self._numeric(column, own), times.unit_named(word) or 1)
                    )
                cells = null_where(words.is_valid(), cells)
            bare = self._numeric(column, cells)
            if bare.null_count == len(bare):
                return result
            return pc.coalesce(result, numbers.scaled(bare, unit)) if unit else None

    def decimal_mark(self, column: str, cells: pa.Array) -> str | None:
        """What the column shows, else what the rest of the table shows; None where it stays open."""
        known = self.conventions.decimal_marks
        if self.typed and not pa.types.is_string(self.table[column].type):
            return "."
        if column not in known and len(marks := numbers.decimal_marks(cells) or self._table_marks) == 1:
            known[column] = next(iter(marks))
        if column in known:
            return known[column]
        return None if self.may_have_decimal_commas or arrays.holds(cells, ",") else "."

    @cached_property
    def may_have_decimal_commas(self) -> bool:
        """Semicolons, and dates with dots, come from where a point parts thousands."""
        if self.conventions.separator in (None, ",", ";"):
            return self.conventions.separator == ";"
        return any(re.match(r"\d\d\.\d\d\.\d{4}\b", self.first(column)) for column in self.columns[:_SAMPLE])

    @contextmanager
    def reading(self, column: str) -> Iterator[None]:
        """Turn a CellError about `column` into an InputError that names the place and the value."""
        try:
            yield
        except CellError as error:
            value = self.text(column)[error.index].as_py()
            shown = "the empty cell" if value is None else repr(value[:60])
            place = f"{self.name}, row {int(self.rows[error.index])}, column {column!r}"
            raise InputError(f"{place}: {shown} {error}") from None
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(f"{self.name}, column {column!r}: {first_line(error)}") from None

    @cached_property
    def _firsts(self) -> dict[str, str]:
        return {}

    @cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for column in self.columns:
            alike.setdefault(spelling(column), []).append(column)
        return alike

    @cached_property
    def _table_marks(self) -> set[str]:
        texts = (cells[:_SAMPLE].combine_chunks() for cells in self.table.columns if cells.type == pa.string())
        return set().union(*map(numbers.decimal_marks, texts))

    def _times(self, column: str, header: str) -> pa.Array:
        cells = self.cells(column)
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            stated = cells.cast(pa.timestamp("ns")).cast(pa.int64())
            return stated if getattr(cells.type, "tz", None) else times.in_utc(stated, header)
        if not pa.types.is_integer(cells.type):
            text = self.text(column)
            if self.holds_months(column):
                return dates.months(null_where(matches(text, numbers.GAP), text))
            first = text.drop_null()[:_SAMPLE]
            if anywhere(matches(first, r".*(\d:\d|\d[/-]\d|[a-z]{3}.*\d).*|\d\d?\.\d\d?\.(\d\d|\d{4})")):
                known, text = self.conventions.day_first, null_where(matches(text, numbers.GAP), text)
                result, known[column] = times.written_times(text, known.get(column), header)
                return result
        values = self._numeric(column, cells)
        if values.type == pa.string() and not pa.types.is_floating(cells.type):
            times.refuse_rounded(values)
        result, self.conventions.epoch_units[column] = times.epoch_times(values, column_unit(column))
        return result if self.conventions.epoch_units[column] else times.in_utc(result, header)

    def _on_dates(self, column: str) -> pa.Array:
        clocks = null_where(matches(self.text(column), numbers.GAP), self.text(column))
        if not (days := self.date_column(column)):
            raise CellError(
                pc.indices_nonzero(clocks.is_valid())[0].as_py(), "is a time of day, and no column is named date"
            )
        with self.reading(days):
            midnights = self._times(days, "")
            refuse(pc.and_(midnights.is_null(), clocks.is_valid()), "should hold the row's date")
        return times.on_days(midnights, clocks, column if times.HEADER_ZONE.search(column) else days)

    def _numeric(self, column: str, cells: pa.Array) -> pa.Array:
        """Integers where all cells are, and otherwise number text with a decimal point."""
        if pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type):
            return cells
        text = cells.cast(pa.string())
        text = null_where(pc.equal(pc.binary_length(text), arrays.integer(0)), text)
        if not anywhere(pc.invert(pc.ascii_is_decimal(text))) and (pc.max(pc.binary_length(text)).as_py() or 0) < 20:
            return text.cast(pa.uint64())
        return numbers.plain_numbers(text, self.decimal_mark(column, text))


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _first_text(cells: pa.Array) -> str:
    if not (pa.types.is_temporal(cells.type) or "string" in str(cells.type)):
        return ""
    texts = (text for cell in cells.cast(pa.string()) if (text := cell.as_py()))
    return next((text for text in texts if not re.fullmatch(numbers.GAP, text, re.IGNORECASE)), "")


def _json(value: Any) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False, default=str)


def _binary_id(value: bytes) -> str:
    is_text = len(value) not in (8, 16) or re.fullmatch(rb"[0-9a-fA-F]{16}", value)
    return value.decode(errors="backslashreplace") if is_text else value.hex()


def chunks(
    name: str, table: pa.Table, rows: Sequence[int] | pa.Array, conventions: Conventions, typed: bool = False
) -> Iterator[TableChunk]:
    """`table` in chunks, with a repeated column name numbered. A table with no rows still gives one, for its header."""
    names: dict[str, None] = {}
    for position, column in enumerate(table.column_names, 1):
        column = column.strip() or f"column {position}"
        names[f"{column} ({position})" if column in names else column] = None
    table = table.rename_columns(list(names))
    for start in range(0, max(table.num_rows, 1), MAX_ROWS):
        yield TableChunk(name, table.slice(start, MAX_ROWS), rows[start : start + MAX_ROWS], conventions, typed)
