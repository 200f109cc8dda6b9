"""A KPI table's columns, read as measures, dimensions or steps in time."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphsvc.analysis.localize_dimensions import Dimension
from graphsvc.model.errors import InputError, UsageError
from graphsvc.model.forest import Floats, Ints, Mask, combine, first_rows
from graphsvc.model.window import TimeLike, format_time, to_datetime
from graphsvc.readers.source import Source
from graphsvc.readers.tables import TableChunk, arrays, frame_tables, furniture, read_tables
from graphsvc.readers.tables.chunk import Conventions
from graphsvc.readers.tables.quantities import as_numpy, read_columns

MAX_STEP_NUMBER = 1e8  # a time column of smaller numbers counts steps: as epoch seconds they would end in 1973


class KpiTable:
    def __init__(self, table: Any) -> None:
        self._chunks = [chunk for chunk in _read(table) if len(chunk)]
        if not self._chunks:
            raise InputError(f"{_name(table)}: the table has no rows")
        # Records may bring new keys as they go, so the last chunk has every column.
        self.name, self.columns = self._chunks[-1].name, self._chunks[-1].columns

    def __len__(self) -> int:
        return sum(map(len, self._chunks))

    def column(self, name: str) -> str:
        """The column that a user means by `name`."""
        if (found := self._chunks[-1].find(str(name))) is None:
            raise UsageError(f"{self.name}: there is no column {name!r}; {self._chunks[-1].choices()}")
        return found

    def numbers(self, column: str) -> Floats:
        """NaN for a gap."""
        return np.concatenate([_amounts(chunk, column) for chunk in self._chunks])

    def blank(self, column: str) -> Mask:
        return np.concatenate(
            [as_numpy(_labels(chunk, column).is_null(nan_is_null=True), 0) > 0 for chunk in self._chunks]
        )

    def labelled(self, column: str, pattern: str) -> Mask:
        """The rows that have such a word for a total in the column."""
        marks = [(len(chunk), furniture.labelled(chunk, column, pattern)) for chunk in self._chunks]
        return np.concatenate([np.zeros(size, bool) if rows is None else as_numpy(rows, 0) > 0 for size, rows in marks])

    def row(self, rows: Mask) -> int:
        """The number in the file of the first of these rows."""
        return int(np.concatenate([np.asarray(chunk.rows) for chunk in self._chunks])[rows.argmax()])

    def keep(self, rows: Mask) -> None:
        parts = np.split(rows, np.cumsum([len(chunk) for chunk in self._chunks])[:-1])
        kept = zip(self._chunks, parts, strict=True)
        self._chunks = [chunk.only(arrays.integers(own).cast(pa.bool_())) for chunk, own in kept if own.any()]

    def date_column(self, time: str) -> str | None:
        return self._chunks[-1].date_column(time)

    def dimension(self, column: str, rows: Mask | slice) -> Dimension:
        parts = [_labels(chunk, column) for chunk in self._chunks]
        encoded = pa.concat_arrays(parts).dictionary_encode(null_encoding="encode")
        codes, distinct = np.from_dlpack(encoded.indices)[rows].astype(np.int64), encoded.dictionary
        text = pc.utf8_trim_whitespace(distinct.cast(pa.string())).fill_null(arrays.string(""))
        # A column of integers that had a gap was saved as 3.0.
        if not self._chunks[0].typed and pc.all(arrays.matches(text, r"(-?\d+\.0)?")).as_py():
            text = pc.replace_substring(text, ".0", "")
        merged = text.dictionary_encode()
        codes = np.from_dlpack(merged.indices).astype(np.int64)[codes]
        codes = _usual_spellings(merged.dictionary, codes)
        dense = combine(codes)
        return Dimension(dense, merged.dictionary.take(arrays.integers(codes[first_rows(dense)])))

    def steps(self, column: str, at: TimeLike | None) -> tuple[Ints, int, NDArray[Any]]:
        """Each row's place among the distinct times, that of `at`, and those times."""
        counts_steps, chunk = False, self._chunks[-1]
        with suppress(InputError):
            if not pa.types.is_temporal(chunk.table[column].type) and not chunk.holds_months(column):
                counts_steps = (pc.max(pc.abs(chunk.numbers(column))).as_py() or 0) < MAX_STEP_NUMBER
        times = np.concatenate([_times(chunk, column, counts_steps) for chunk in self._chunks])
        distinct, steps = np.unique(times, return_inverse=True)
        if at is None:
            return steps, len(distinct) - 1, distinct
        day_first = self._chunks[-1].conventions.day_first.get(self.date_column(column) or column)
        conventions = Conventions(day_first={"at": day_first})
        asked = TableChunk("at", pa.table({"at": arrays.strings([str(at).strip()])}), [1], conventions)
        with suppress(InputError):
            if len(found := np.flatnonzero(distinct == _times(asked, "at", counts_steps)[0])):
                return steps, int(found[0]), distinct
        first, last = (f"{t:.10g}" if counts_steps else format_time(to_datetime(t)) for t in distinct[[0, -1]])
        raise UsageError(f"{self.name}: {str(at)!r} is not one of the times in {column!r}, which run {first} to {last}")


def _usual_spellings(values: pa.Array, codes: Ints) -> Ints:
    """A rare spelling joins the usual one. Two that are both common, like ids that differ in case, stay apart."""
    folded = pc.utf8_lower(pc.utf8_normalize(values, "NFKD")).dictionary_encode()
    if len(folded.dictionary) == len(values):
        return codes
    word, uses = np.from_dlpack(folded.indices).astype(np.int64), np.bincount(codes, minlength=len(values))
    order = np.argsort(-uses, kind="stable")
    usual = order[first_rows(word[order])][word]
    return np.where(2 * uses < uses[usual], usual, np.arange(len(values)))[codes]


def _name(table: Any) -> str:
    if isinstance(table, str | os.PathLike):
        return "<stdin>" if table == "-" else os.fspath(table)
    return "the table"


def _read(table: Any) -> list[TableChunk]:
    name = _name(table)
    if isinstance(table, str | os.PathLike):
        if table == "-":
            return _read_stream(sys.stdin.buffer, name)
        try:
            with Path(table).expanduser().open("rb") as stream:
                return _read_stream(stream, name)
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}") from None
    if isinstance(table, pa.Table) or hasattr(type(table), "reset_index"):
        return list(frame_tables(table, name))
    if hasattr(table, "readinto"):
        return _read_stream(table, name)
    raise UsageError(f"the table must be a DataFrame, a path or a binary stream, not {type(table).__name__}")


def _read_stream(stream: BinaryIO, name: str) -> list[TableChunk]:
    return list(read_tables(Source(stream, name).decompressed().open(), name))


def _amounts(chunk: TableChunk, column: str) -> Floats:
    """Cells such as `$1,200` and `340 ms` count too, if they can be added up."""
    if column not in chunk.columns:
        return np.full(len(chunk), np.nan)
    [(values, units)] = read_columns(chunk, [column])
    if units is not None and units.null_count < len(units):
        with chunk.reading(column):
            arrays.refuse(pc.not_equal(units, units.drop_null()[0]), "has another unit than the values before it")
    return values


def _labels(chunk: TableChunk, column: str) -> pa.Array:
    """Numbers stay numbers, since only the distinct ones need to become text."""
    if column not in chunk.columns:
        return pa.nulls(len(chunk), pa.string())
    cells = chunk.cells(column)
    return cells if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) else chunk.text(column)


def _times(chunk: TableChunk, column: str, counts_steps: bool) -> Any:
    if column not in chunk.columns:
        raise InputError(f"{chunk.name}, row {int(chunk.rows[0])}: there is no {column!r}")
    times = chunk.numbers(column) if counts_steps else chunk.times(column)
    with chunk.reading(column):
        arrays.refuse(times.is_null(), "is not a time")
    return np.from_dlpack(times)
