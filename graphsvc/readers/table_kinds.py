"""Give a table to the first of the registry's kinds that has no objection to it."""

from collections.abc import Iterator, Mapping
from itertools import chain

from graphsvc.model.errors import UnknownFormatError, UsageError
from graphsvc.readers import registry
from graphsvc.readers.registry import Batch
from graphsvc.readers.tables import TableChunk


def read(chunks: Iterator[TableChunk], mapping: Mapping[str, str] | None) -> Iterator[Batch]:
    """Each kind sees only its own fields of `mapping`, so one load can cover tables of several kinds."""
    mapping, kinds = mapping or {}, registry.table_kinds()
    for name in mapping:
        if not any(name in kind.FIELDS for kind in kinds):
            known = "; ".join(f"for a {kind.KIND} table, {', '.join(kind.FIELDS)}" for kind in kinds)
            raise UsageError(f"--map: {name!r} is not a field; choose, {known}")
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
