"""Give a table to the first of the registry's kinds that has no objection to it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain

import pyarrow as pa

from graphsvc.model.errors import UnknownFormatError, UsageError
from graphsvc.readers import registry
from graphsvc.readers.registry import Batch
from graphsvc.readers.series_rows import name_from
from graphsvc.readers.tables import TableChunk
from graphsvc.readers.tables.arrays import string

FILE_NAME = "{file}"  # in place of a column in `mapping`


def read(chunks: Iterator[TableChunk], mapping: Mapping[str, str] | None) -> Iterator[Batch]:
    """Each kind sees only its own fields of `mapping`, so one load can cover tables of several kinds."""
    mapping, kinds = mapping or {}, registry.table_kinds()
    for name in mapping:
        if not any(name in kind.FIELDS for kind in kinds):
            known = "; ".join(f"for a {kind.KIND} table, {', '.join(kind.FIELDS)}" for kind in kinds)
            raise UsageError(f"--map: {name!r} is not a field; choose, {known}")
    if from_name := [field for field, column in mapping.items() if column == FILE_NAME]:
        chunks, mapping = map(partial(_with_file_name, from_name), chunks), {**mapping, **{f: f for f in from_name}}
    first = next(chunks)
    objections = []
    for kind in kinds:
        own = {name: column for name, column in mapping.items() if name in kind.FIELDS}
        if not (objection := kind.objection(first, own)):
            yield from kind.read(chain([first], chunks), own)
            return
        objections.append(objection)
    for kind, objection in zip(kinds, objections, strict=True):
        if kind.resembles(first):
            raise UnknownFormatError(f"{first.name}: not a {kind.KIND} table: {objection}; {first.choices()}")
    known = ", ".join(kind.KIND for kind in kinds)
    raise UnknownFormatError(f"{first.name}: no known kind of table ({known}); try --map; {first.choices()}")


def _with_file_name(fields: list[str], chunk: TableChunk) -> TableChunk:
    table = chunk.table
    for field in fields:
        if field in chunk.columns:
            raise UsageError(f"{chunk.name}: --map {field}={FILE_NAME}: the table has a column {field!r} of its own")
        table = table.append_column(field, pa.repeat(string(name_from(chunk.name)), len(chunk)))
    return replace(chunk, table=table)
