"""Delimited text: find the separator and the header, then parse block by block with Arrow."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphsvc.model.errors import InputError, UnknownFormatError
from graphsvc.readers.tables import furniture
from graphsvc.readers.tables.arrays import anywhere, integers
from graphsvc.readers.tables.chunk import Conventions, TableChunk, chunks

BLOCK = 1 << 24  # characters parsed at a time, and the longest row
MAX_COLUMNS = 50_000  # each takes about 10 KB, however few its rows
MAX_EMPTY_CELLS = 20_000_000  # in a block; Arrow fills each empty line to the width of the header
_SAMPLE_ROWS = 200
_TITLE_ROWS = 30
_NOT_UTF8 = "the text isn't UTF-8; save the file as UTF-8"
_END = "\x1eend"  # a row put after each block: if Arrow doesn't report it, an open quote swallowed it


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    header_row: int
    header_line: int
    agreeing_rows: int


def read_delimited(head: str, rest: TextIO, name: str) -> Iterator[TableChunk]:
    """`head` is the start of the text, up to the end of a line."""
    declared = re.match(r'"?sep=(.)"?[,;\t]*\n', head, re.IGNORECASE)
    separators = declared[1] if declared and declared[1] in "\t;|,:^~ " else "\t;|,"
    layouts = [layout for separator in separators if (layout := _layout(head[:BLOCK], separator))]
    if not layouts:
        raise UnknownFormatError(f"{name}: not a table: found no header with rows under it")
    layout = max(layouts, key=lambda layout: (layout.agreeing_rows, len(layout.header)))
    if len(layout.header) > MAX_COLUMNS:
        raise UnknownFormatError(
            f"{name}, row {layout.header_row}: over {MAX_COLUMNS:,} columns; save it with a row for each value"
        )
    conventions, written = Conventions(layout.separator), layout.header
    layout = replace(layout, header=[cell.encode(errors="replace").decode() for cell in written])
    body = "".join(head.split("\n", layout.header_line)[layout.header_line :])
    row = layout.header_row + 1
    for block in _blocks(body, rest):
        table, skipped, problem = _parse(block, layout, row)
        if problem := problem if layout.header == written else f"row {layout.header_row}: {_NOT_UTF8}":
            # The header goes first, so that a file which is no table of ours is skipped and not reported as broken.
            yield from chunks(name, furniture.tidy(table[:0], integers([]), layout.header)[0], [], conventions)
            raise InputError(f"{name}, {problem}")
        count = table.num_rows + len(skipped)
        rows = integers(np.delete(np.arange(row, row + count), skipped))
        for position, chunk in enumerate(chunks(name, *furniture.tidy(table, rows, layout.header), conventions)):
            yield furniture.without_units(chunk) if (row, position) == (layout.header_row + 1, 0) else chunk
        row += count


def _layout(head: str, separator: str) -> Layout | None:
    """The header is the first row about as full as the table's rows; what is above it is a title."""
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=separator != " ")
    rows = []
    try:
        for number, cells in enumerate(islice(reader, _SAMPLE_ROWS), 1):
            if filled := sum(bool(cell.strip()) for cell in cells):
                rows.append((number, reader.line_num, [cell.strip() for cell in cells], filled))
    except csv.Error:
        pass  # a cell past the csv module's limit ends the sample
    widths = Counter(len(cells) for _, _, cells, filled in rows if filled > 1)
    if not widths:
        return None
    width = max(widths, key=lambda width: (widths[width], width))
    fullest = max(filled for _, _, cells, filled in rows if len(cells) == width)
    for position, (number, line, cells, filled) in enumerate(rows[:_TITLE_ROWS]):
        unnamed_index = not cells[0] and filled == fullest - 1
        if len(cells) >= fullest and (filled >= max(2, 0.75 * fullest) or unnamed_index):
            below = [cells for _, _, cells, _ in rows[position + 1 :]]
            agreeing = 1 + sum(len(cells) == width for cells in below)
            if 2 * agreeing <= len(below) or _is_no_header(cells, below, separator):
                return None
            named = max(index for index, cell in enumerate(cells, 1) if cell)
            return Layout(separator, (cells + [""] * width)[: max(width, named)], number, line, agreeing)
    return None


def _is_no_header(header: list[str], below: list[list[str]], separator: str) -> bool:
    is_markdown = separator == "|" and bool(below) and re.fullmatch(r"[-:]{3,}", "".join(below[0])) is not None
    is_binary = re.search(r"[\x00-\x08]", "".join(header)) is not None
    return is_markdown or is_binary or (len(header) < 5 and any(len(cell.split()) > 6 for cell in header))


def _blocks(start: str, text: TextIO) -> Iterator[str]:
    """Runs of whole rows. A run goes on while its quotes are odd in number, as a quoted cell can hold line ends."""
    block = start + text.read(BLOCK)
    while True:
        parts = [block, text.readline(BLOCK)]
        quotes, extra = block.count('"') + parts[1].count('"'), 0
        while quotes % 2 and extra < BLOCK and (line := text.readline(BLOCK)):
            parts.append(line)
            quotes, extra = quotes + line.count('"'), extra + len(line)
        yield "".join(parts)
        if not (block := text.read(BLOCK)):
            return


def _parse(block: str, layout: Layout, first_row: int) -> tuple[pa.Table, list[int], str | None]:
    """The rows as strings, the positions of blank rows that were left out, and the first problem."""
    separator, width = layout.separator, len(layout.header)
    if ' "' in block and separator != " ":  # Arrow takes a quote after padding for text
        block = re.sub(rf'(?<![^\n{re.escape(separator)}]) *+("(?:[^"]++|"")*+")', r"\1", block)
    skipped: list[int] = []
    problems: list[str] = []
    ended = False

    def misfit(row: Any) -> str:
        nonlocal ended
        if row.text == _END:
            ended = True
        elif not row.text.strip(f' \t"{separator}') or furniture.FOOTER.fullmatch(row.text):
            skipped.append(row.number - 1)
        elif not problems and _END not in row.text:
            cause = "the file is cut short, or cells are missing"
            if row.actual_columns > width:
                cause = f"a cell that holds {separator!r} needs quotes"
            problems.append(f"row {first_row + row.number - 1}: {row.actual_columns} cells, not {width}; {cause}")
        return "skip"

    ending = "\n" if block and not block.endswith("\n") else ""
    try:
        data = f"{block}{ending}{_END}\n".encode()
    except UnicodeEncodeError as error:
        row = first_row + block.count("\n", 0, error.start)
        problems.append(f"row {row}: {_NOT_UTF8}")
        data = f"{_END}\n".encode()
    if block.count("\n\n") * width > MAX_EMPTY_CELLS:
        row = first_row + block.count("\n", 0, block.index("\n\n")) + 1
        problems.append(f"row {row}: too many empty lines from here on; remove them")
        data = f"{_END}\n".encode()
    names = [str(position) for position in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=misfit
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    if not ended:
        row = first_row + table.num_rows + len(skipped) - anywhere(pc.match_substring(table.columns[-1], _END))
        problems.append(f"row {row}: a quote is never closed; the file may be cut short")
    return table, skipped, problems[0] if problems else None
