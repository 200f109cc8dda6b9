"""A table's rows as PROV attributes, and as fingerprints. Each distinct value of a column is written only once."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import repeat
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray

from graphsvc.model.prov import Value
from graphsvc.store.types import FLOAT, INTEGER, TEXT, TIME, EdgeType, NodeType
from graphsvc.store.vocabulary import Term, terms, to_attributes

SHARED_VALUES = 1000  # more would outlive the young generation, and set off full garbage collections

Attribute = tuple[str, Value]
Fingerprints = NDArray[np.uint64]

_value = partial(tuple.__new__, Value)  # several times as fast as the class's own constructor


def attributes(owner: NodeType | EdgeType, rows: pa.Table) -> Iterator[list[Attribute]]:
    """What `to_attributes` gives for each row, with the lists last."""
    stated = {name: term for name, term in terms(owner).items() if _is_stated(rows, name)}
    singles = [_single(term, rows[name]) for name, term in stated.items() if not term.repeats]
    lists = [name for name, term in stated.items() if term.repeats]

    @cache
    def listed(encoded: bytes) -> list[Attribute]:
        return to_attributes(owner, dict(zip(lists, orjson.loads(encoded), strict=True)))

    for single, several in zip(_rows(singles, len(rows)), _encoded(rows.select(lists)), strict=True):
        yield [*filter(None, single), *listed(several)]


def row_fingerprints(owner: NodeType | EdgeType, rows: pa.Table) -> Fingerprints:
    """A row's changes whenever its statements do."""
    names = [name for name in ("id", "kinds", "source", "target", *terms(owner)) if name in rows.column_names]
    kind = (owner.label if isinstance(owner, NodeType) else owner.name).encode()
    return fingerprints(kind + row for row in _encoded(rows.select(list(dict.fromkeys(names)))))


def fingerprints(items: Iterable[bytes]) -> Fingerprints:
    return np.frombuffer(b"".join([hashlib.blake2b(each, digest_size=8).digest() for each in items]), np.uint64)


def _is_stated(rows: pa.Table, name: str) -> bool:
    return name in rows.column_names and rows[name].null_count < len(rows)


def _single(term: Term, column: pa.ChunkedArray) -> Iterator[Attribute | None]:
    encoded = column.combine_chunks().dictionary_encode()
    texts, places = list(_texts(term, encoded.dictionary)), encoded.indices.to_pylist()
    iri, datatype = term.iri, term.datatype
    if len(texts) > SHARED_VALUES:
        return (None if place is None else (iri, _value((texts[place], datatype))) for place in places)
    return map({place: (iri, Value(text, datatype)) for place, text in enumerate(texts)}.get, places)


def _texts(term: Term, values: pa.Array) -> Iterable[str]:
    if values.type == TIME:
        times = values.cast(pa.timestamp("us")).cast(TEXT).to_pylist()
        return [f"{time.replace(' ', 'T').removesuffix('.000000')}Z" for time in times]
    return (
        list(values.cast(TEXT).to_pylist()) if values.type in (TEXT, INTEGER) else map(term.write, values.to_pylist())
    )


def _encoded(rows: pa.Table) -> Iterator[bytes]:
    """Each row as JSON, which has no times and no infinities."""
    plain = {TIME: INTEGER, FLOAT: TEXT}
    columns = [
        column.cast(plain.get(column.type, column.type)).to_pylist() if column.null_count < len(rows) else repeat(None)
        for column in rows.columns
    ]
    return map(partial(orjson.dumps, default=bytes.hex), _rows(columns, len(rows)))


def _rows(columns: Iterable[Iterable[Any]], count: int) -> Iterator[tuple[Any, ...]]:
    """`count` rows, even of no columns."""
    return (row[1:] for row in zip(range(count), *columns, strict=False))
