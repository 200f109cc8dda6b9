"""A span's start and end, from columns of times and of durations whose unit may go unsaid."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.model.errors import InputError
from graphsvc.model.window import SECOND
from graphsvc.readers.span_table_ids import parent_rows
from graphsvc.readers.tables import TableChunk, nesting
from graphsvc.readers.tables.arrays import integer, null_where, refuse
from graphsvc.readers.tables.chunk import column_unit
from graphsvc.readers.tables.times import HOUR, unit_named

DURATION_UNITS = {f"duration_{word}": unit_named(word) for word in ("ns", "us", "ms", "s")}


def starts_and_ends(
    chunk: TableChunk, columns: Mapping[str, str], mapping: Mapping[str, str]
) -> tuple[pa.Array, pa.Array]:
    start = chunk.times(columns["start"])
    with chunk.reading(columns["start"]):
        refuse(start.is_null(), "should hold the span's start time")
    end = chunk.times(columns["end"]) if "end" in columns else pa.nulls(len(chunk), pa.int64())
    if "end" in columns and (dates := chunk.date_column(columns["end"])) == chunk.date_column(columns["start"]):
        end = _past_midnight(start, end) if dates else end
    if "duration" not in columns:
        return start, pc.coalesce(end, start)
    column = columns["duration"]
    stated = next((DURATION_UNITS[name] for name in mapping if name in DURATION_UNITS), _named_unit(chunk, column))
    is_coarse = stated and end.equals(pc.multiply(pc.divide(end, integer(SECOND)), integer(SECOND)))
    if end.null_count or is_coarse:
        unit = stated or _implied_unit(chunk, columns, start, pc.subtract(end, start))
        duration = chunk.durations(column, unit)
        if duration is None:
            raise InputError(
                f"{chunk.name}: the unit of column {column!r} is not clear; "
                f"give it with --map 'duration_ms={column}' (or duration_ns, duration_us, duration_s)"
            )
        with chunk.reading(column):
            derived = pc.add_checked(start, duration)
        end = pc.coalesce(derived, end) if is_coarse else pc.coalesce(end, derived)
    return start, pc.coalesce(end, start)


def _past_midnight(start: pa.Array, end: pa.Array) -> pa.Array:
    """Where both times of day share one date, an end long before its start is on the next day."""
    is_next_day = pc.less(pc.subtract(end, start), integer(-12 * HOUR))
    return pc.if_else(is_next_day, pc.add(end, integer(24 * HOUR)), end)


def _named_unit(chunk: TableChunk, column: str) -> int | None:
    return column_unit(column) or unit_named(chunk.conventions.units.get(column, ""))


def _implied_unit(chunk: TableChunk, columns: Mapping[str, str], start: pa.Array, lengths: pa.Array) -> int | None:
    """The unit of a duration column whose name has none."""
    if lengths.null_count < len(lengths):  # some rows have an end as well
        as_written = chunk.durations(columns["duration"], 1)
        total = pc.sum(null_where(lengths.is_null(), as_written)).as_py()
        ratio = pc.sum(null_where(pc.is_null(as_written), lengths)).as_py() / total if total else 0
        return next((unit for unit in DURATION_UNITS.values() if unit and 0.5 < ratio / unit < 2), None)
    unit = chunk.conventions.epoch_units.get(columns["start"])
    if unit is None and all(map(chunk.find, ("Timestamp", "SpanName", "ServiceName", "ParentSpanId"))):
        return 1  # the table of OpenTelemetry's ClickHouse exporter
    if unit is None or unit == SECOND:  # starts in seconds usually come with durations in something finer
        return None
    known, column = chunk.conventions.duration_units, columns["duration"]
    if column not in known:
        known[column] = unit
        if "parent_id" in columns and (written := chunk.durations(column, 1000)) is not None:
            lengths = pc.divide(written.cast(pa.float64(), safe=False), 1000)  # with three decimals kept
            known[column] = nesting.duration_unit(parent_rows(chunk, columns), start, lengths, unit)
    return known[column]
