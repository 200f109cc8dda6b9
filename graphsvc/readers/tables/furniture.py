"""Rows that people add to a table and that hold no data: blanks, rules, repeated headers, units and totals."""

import re
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.readers.tables.arrays import anywhere, holds, matches, string
from graphsvc.readers.tables.chunk import TableChunk
from graphsvc.readers.tables.quantities import is_unit

_TOTAL_ELSEWHERE = "gesamt(ergebnis|summe)?|summe|total (général|general|geral)|totale( complessivo)?|(eind)?totaal"
TOTAL = rf"((grand |sub-? ?)?totals?|{_TOTAL_ELSEWHERE}|итого|всего|合计|总计|合計|総計|합계):?"
FOOTER = re.compile(r"```|\(\d+ rows?\)")  # of a code block, and of psql


def tidy(table: pa.Table, rows: pa.Array, header: list[str]) -> tuple[pa.Table, pa.Array]:
    """Trim the cells, and drop rows of blanks and dashes, repeated headers, and empty columns with no name."""
    columns = [pc.utf8_trim(cells.combine_chunks(), " \t\n\xa0\ufeff") for cells in table.columns]
    nothing = string("")
    used = [at for at, name in enumerate(header) if name or anywhere(pc.not_equal(columns[at], nothing))]
    table = pa.Table.from_arrays(columns, names=header).select(used)
    # The first column clears most tables.
    first = pc.ascii_ltrim(columns[0], "-")
    if not anywhere(pc.or_(pc.equal(first, nothing), pc.equal(columns[0], string(header[0])))):
        return table, rows
    filled = [pc.not_equal(pc.ascii_ltrim(cells, "-"), nothing) for cells in columns]
    differs = [pc.not_equal(cells, string(name)) for cells, name in zip(columns, header, strict=True)]
    keep = pc.and_(reduce(pc.or_, filled), reduce(pc.or_, differs))
    return (table.filter(keep), rows.filter(keep)) if keep.false_count else (table, rows)


def without_units(chunk: TableChunk) -> TableChunk:
    """Move a first row of units to the conventions. It has a blank, and a number stands under each unit."""
    if len(chunk) < 2:
        return chunk
    units = {}
    for column, cells in zip(chunk.columns, chunk.table.columns, strict=True):
        if unit := cells[0].as_py().strip("[]()-"):
            if not is_unit(unit) or not re.match(r"[-+]?\d", cells[1].as_py()):
                return chunk
            units[column] = unit
    if len(units) == len(chunk.columns):
        return chunk
    chunk.conventions.units.update(units)
    return chunk.after(1)


def labelled(chunk: TableChunk, column: str, pattern: str) -> pa.Array | None:
    """Which rows have a word for a total in the column. None if none has."""
    if column not in chunk.columns or "string" not in str((cells := chunk.cells(column)).type):
        return None
    cells = cells.cast(pa.string())
    if not holds(cells, "lLmM", or_beyond_ascii=True):  # each such word has one, and numbers and times seldom do
        return None
    words = cells.unique()
    words = words.filter(matches(words, pattern))
    return pc.is_in(cells, words) if len(words) else None


def without_totals(chunk: TableChunk, time: str) -> TableChunk:
    """Drop the rows that say `Total` where their time should be."""
    totals = labelled(chunk, time, TOTAL)
    return chunk if totals is None else chunk.only(pc.invert(totals))
