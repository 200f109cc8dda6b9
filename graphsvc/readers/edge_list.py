"""A service graph from a table: a row for each call, or a matrix whose rows call its columns."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain

import pyarrow.compute as pc

from graphsvc.model.dependencies import DependencyBatch
from graphsvc.model.errors import InputError
from graphsvc.readers import metric_table
from graphsvc.readers.tables import TableChunk
from graphsvc.readers.tables.arrays import integer, refuse
from graphsvc.readers.tables.furniture import TOTAL

KIND = "dependency"
FIELDS = ("caller", "callee")
_ENDS = (
    ("caller", "callee"),
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("from", "to"),
    ("parent", "child"),
    ("client", "server"),
    ("service", "dependson"),
)
_SUFFIXES = ("", "service", "name", "servicename")
_is_total = re.compile(TOTAL, re.IGNORECASE).fullmatch


def objection(chunk: TableChunk, mapping: Mapping[str, str]) -> str | None:
    if any(mapping.values()):
        return None
    if not _ends(chunk, mapping) and not _row_names(chunk):
        return "no columns for caller and callee; name them with --map caller=COLUMN and --map callee=COLUMN"
    return None if metric_table.objection(chunk, {}) else "it holds measurements over time"


def resembles(chunk: TableChunk) -> bool:
    return chunk.find(*FIELDS) is not None


def read(chunks: Iterator[TableChunk], mapping: Mapping[str, str]) -> Iterator[DependencyBatch]:
    first = next(chunks)
    ends = _ends(first, mapping)
    if not ends and any(mapping.values()):
        raise InputError(
            f"{first.name}: name two columns with --map caller=COLUMN and callee=COLUMN; {first.choices()}"
        )
    row_names = None if ends else _row_names(first)
    for chunk in chain([first], chunks):
        pairs = _listed(chunk, *ends) if ends else _marked(chunk, row_names or first.columns[0])
        yield DependencyBatch(sorted({(caller, callee) for caller, callee in pairs if caller != callee}))


def _ends(chunk: TableChunk, mapping: Mapping[str, str]) -> tuple[str, str] | None:
    """The columns of the caller and the callee."""
    for usual in _ENDS:
        caller, callee = (
            chunk.find(mapping[field]) if mapping.get(field) else chunk.find(*(name + end for end in _SUFFIXES))
            for field, name in zip(FIELDS, usual, strict=True)
        )
        if caller and callee and caller != callee:
            return caller, callee
    return None


def _row_names(chunk: TableChunk) -> str | None:
    """A matrix has a column that names most of the other columns."""
    columns = {column.casefold() for column in chunk.columns}
    for column in dict.fromkeys((chunk.columns[0], chunk.columns[-1])):
        rows = {name.casefold() for name in _names(chunk, column) if name}
        if 2 * len(rows & columns) > max(min(len(rows), len(columns) - 1), 2):
            return column
    return None


def _listed(chunk: TableChunk, caller: str, callee: str) -> Iterator[tuple[str, str]]:
    """A row with only one end names a service that calls nothing, or that nothing calls."""
    return (pair for pair in zip(_names(chunk, caller), _names(chunk, callee), strict=True) if all(pair))


def _marked(chunk: TableChunk, row_names: str) -> Iterator[tuple[str, str]]:
    callers = ["" if _is_total(name) else name for name in _names(chunk, row_names)]
    as_in_rows = {name.casefold(): name for name in callers}
    for column in (each for each in chunk.columns if each != row_names and not _is_total(each)):
        weights = chunk.numbers(column)
        with chunk.reading(column):
            refuse(pc.less(weights, integer(0)), "is negative; a call graph holds 0 for no call and more for a call")
        callee = column if column in callers else as_in_rows.get(column.casefold(), column)
        yield from ((callers[row], callee) for row in pc.indices_nonzero(weights).to_pylist() if callers[row])


def _names(chunk: TableChunk, column: str) -> list[str]:
    return [(name or "").strip() for name in chunk.text(column).to_pylist()]
