"""A table's rows as PROV statements in columns, and their fingerprints."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphsvc.model.alike import Alike, Literals
from graphsvc.model.prov import XSD
from graphsvc.store.types import INTEGER, TEXT, TEXTS, TIME, EdgeType, NodeType
from graphsvc.store.vocabulary import IN_ORDER, Term, terms

MOST_ALIKE = 4096  # they are written as one piece of text

Fingerprints = NDArray[np.uint64]


def described(bare: Alike, owner: NodeType | EdgeType, rows: pa.Table) -> Iterator[Alike]:
    """The statements with their rows' properties as attributes, grouped by how many values of each they have."""
    columns = list(_columns(owner, rows))
    counts = np.array([np.zeros(len(rows), np.int64), *(_value_counts(each.texts) for each in columns)])
    order = np.lexsort(counts)
    changes = np.flatnonzero(np.diff(counts[:, order]).any(axis=0)) + 1
    for places in np.split(order, np.union1d(changes, np.arange(0, len(rows), MOST_ALIKE)))[1:]:
        literals = []
        for column, count in zip(columns, counts[1:, places[0]], strict=True):
            texts = column.texts.take(places)
            parts = (pc.list_element(texts, at) if texts.type == TEXTS else texts for at in range(count))
            literals += [column._replace(texts=part) for part in parts]
        yield replace(bare, nodes=[ids.take(places) for ids in bare.nodes], literals=literals)


def fingerprints_of(alike: Alike) -> Fingerprints:
    shape = repr((alike.kind, alike.shared, [each[:2] for each in alike.literals])).encode()
    parts = [hashlib.blake2b(shape, digest_size=8).digest(), *(each.cast(pa.binary()) for each in alike.columns)]
    return fingerprints(pc.binary_join_element_wise(*parts, b"\xff").to_pylist())  # no text has that byte


def fingerprints(items: Iterable[bytes]) -> Fingerprints:
    return np.frombuffer(b"".join([hashlib.blake2b(each, digest_size=8).digest() for each in items]), np.uint64)


def _columns(owner: NodeType | EdgeType, rows: pa.Table) -> Iterator[Literals]:
    """With nulls still among the texts, and lists of texts for a term that repeats."""
    unsorted: dict[int, dict[str, list[str]]] = {}
    for name, term in terms(owner).items():
        if name not in rows.column_names or rows[name].null_count == len(rows):
            continue
        values = rows[name].combine_chunks()
        if term.repeats and len(places := _unsorted_rows(values)):
            lists = values.to_pylist()
            for place in places.tolist():
                unsorted.setdefault(place, {})[name], lists[place] = lists[place], sorted(set(lists[place]))
            values = pa.array(lists, TEXTS)
        yield Literals(term.iri, term.datatype, values if term.repeats else _texts(term, values))
    if unsorted:
        orders = (json.dumps(unsorted[at], ensure_ascii=False) if at in unsorted else None for at in range(len(rows)))
        yield Literals(IN_ORDER, XSD + "string", pa.array(orders, TEXT))


def _unsorted_rows(lists: pa.Array) -> NDArray[np.int64]:
    """Those whose items don't strictly rise."""
    items, owners = lists.flatten(), np.repeat(np.arange(len(lists)), _value_counts(lists))
    falls = pc.greater_equal(items[:-1], items[1:]).to_numpy(zero_copy_only=False)
    return np.unique(owners[1:][falls & (owners[:-1] == owners[1:])])


def _value_counts(column: pa.Array) -> NDArray[np.int64]:
    counts = pc.list_value_length(column).fill_null(0) if column.type == TEXTS else column.is_valid()
    return np.asarray(counts.cast(INTEGER))


def _texts(term: Term, values: pa.Array) -> pa.Array:
    if values.type in (TEXT, INTEGER):
        return values.cast(TEXT)
    if values.type == TIME:
        texts = pc.binary_join_element_wise(values.cast(pa.timestamp("us")).cast(TEXT), "Z", "")
        return pc.replace_substring(pc.replace_substring(texts, " ", "T"), ".000000Z", "Z")
    return pa.array((None if value is None else term.write(value) for value in values.to_pylist()), TEXT)
