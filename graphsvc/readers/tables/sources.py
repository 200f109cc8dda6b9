"""From a stream or a data frame to chunks."""

import codecs
import io
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet

from graphsvc.model.errors import InputError
from graphsvc.readers.tables.chunk import MAX_ROWS, Conventions, TableChunk, chunks, first_line
from graphsvc.readers.tables.delimited import read_delimited
from graphsvc.readers.tables.records import MAX_DOCUMENT, read_records, text_cells

_HEAD = 1 << 18  # characters in which the header must lie
_AS_JSON = (int, float, list, tuple, dict)


class _Rejoined(io.RawIOBase):
    """A stream with the bytes that were read from it put back in front."""

    def __init__(self, start: bytes, rest: BinaryIO) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._start.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def read_tables(stream: BinaryIO, name: str) -> Iterator[TableChunk]:
    """Read delimited text, Parquet or JSON records from a decompressed stream, which need not be seekable."""
    start = stream.read(1024)
    if start.startswith(b"PAR1"):
        yield from _read_parquet(start, stream, name)
        return
    encoding = "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    # Bad bytes are refused later, once it is known that the file is a table and not something to skip.
    text = io.TextIOWrapper(io.BufferedReader(_Rejoined(start, stream), 1 << 20), encoding, "surrogateescape")
    try:
        head = text.read(_HEAD) + text.readline(MAX_DOCUMENT)
        is_json = re.match(r'\s*(\{\s*"|\[\s*[{\]])', head)
        yield from (read_records if is_json else read_delimited)(head, text, name)
    except UnicodeError:
        raise InputError(f"{name}: the text is cut short or isn't UTF-8; save it as UTF-8") from None


def frame_tables(frame: Any, name: str) -> Iterator[TableChunk]:
    """Read a pandas DataFrame or an Arrow table. An index that has a name or holds times becomes a column."""
    conventions = Conventions()
    if hasattr(frame, "reset_index"):
        frame = frame.to_frame() if frame.ndim == 1 else frame
        conventions.column_levels = [str(level or "") for level in frame.columns.names]
        if any(frame.index.names) or frame.index.dtype.kind == "M" or _holds_periods(frame.index.dtype):
            kept = [level for level in frame.index.names if level not in frame.columns]
            frame = frame.reset_index(kept if frame.index.nlevels > 1 else None, drop=not kept)
        columns = [_series_cells(series) for _, series in frame.items()]
        frame = pa.Table.from_arrays(columns, names=[_column_name(column) for column in frame.columns])
    table = pa.table(frame)
    yield from chunks(name, table, range(1, table.num_rows + 1), conventions, typed=True)


def _column_name(column: Any) -> str:
    """Under a column MultiIndex, pandas pads the name of a former index with empty levels."""
    return str(column[0] if isinstance(column, tuple) and all(part == "" for part in column[1:]) else column)


def _series_cells(series: Any) -> pa.Array:
    """Intervals, UUIDs and mixed types, such as numeric parent ids beside "root", become text."""
    with suppress(pa.ArrowException, OverflowError):
        cells = pa.array(series.dt.to_timestamp() if _holds_periods(series.dtype) else series, from_pandas=True)
        kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        if not isinstance(kind, pa.BaseExtensionType):
            return cells
    values = series.astype(object).where(series.notna(), None)
    return text_cells(value if value is None or isinstance(value, _AS_JSON) else str(value) for value in values)


def _holds_periods(dtype: Any) -> bool:
    return str(dtype).startswith("period")


def _read_parquet(start: bytes, stream: BinaryIO, name: str) -> Iterator[TableChunk]:
    if isinstance(stream, io.BufferedReader | io.BytesIO) and stream.seekable():
        yield from _parquet_chunks(stream, name)
        return
    with tempfile.TemporaryFile() as copy:  # Parquet is read from its end
        copy.write(start)
        shutil.copyfileobj(stream, copy)
        yield from _parquet_chunks(copy, name)


def _parquet_chunks(source: Any, name: str) -> Iterator[TableChunk]:
    conventions, row = Conventions(), 1
    try:
        file = pyarrow.parquet.ParquetFile(source, pre_buffer=False)
        # pandas saves leftover row numbers under this name.
        kept = [f.name for f in file.schema_arrow if not (f.name.startswith("__index_level_") and f.type == pa.int64())]
        for batch in file.iter_batches(MAX_ROWS, columns=kept, use_threads=False):
            batch.validate(full=True)  # Arrow trusts the file's text to be UTF-8
            yield from chunks(name, pa.Table.from_batches([batch]), range(row, row + len(batch)), conventions, True)
            row += len(batch)
        if row == 1:
            yield from chunks(name, pa.Table.from_batches([], file.schema_arrow), [], conventions, True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{name}: the Parquet file is cut short or damaged: {first_line(error)}") from None
