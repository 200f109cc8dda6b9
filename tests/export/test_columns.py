"""Statements in columns say what their rows do, and are written as they would be one by one."""

import io
from collections import Counter
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc import readers
from graphsvc.export import columns
from graphsvc.export.columns import described, fingerprints_of
from graphsvc.model.alike import Alike
from graphsvc.model.prov import Selection
from graphsvc.prov import dm, rdf, stencil
from graphsvc.store.types import BOOLEAN, BYTES, FLOAT, INTEGER, TEXT, TEXTS, TIME, EdgeType, NodeType
from graphsvc.store.vocabulary import to_row

TEXT_VALUES = st.text(max_size=3) | st.sampled_from(['a"b\\', "\n\r\t", stencil.NUMBER_HOLE, "prov:hole0"])
VALUES = {
    TEXT: TEXT_VALUES,
    TEXTS: st.lists(TEXT_VALUES, max_size=3),
    INTEGER: st.integers(-(2**63), 2**63 - 1),
    FLOAT: st.floats(allow_nan=False),
    BOOLEAN: st.booleans(),
    BYTES: st.binary(max_size=3),
    TIME: st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1), timezones=st.just(UTC)),
}
PROPERTIES = {f"p{place}": kind for place, kind in enumerate([*VALUES, TEXTS])} | {"start_time": TIME, "time": TIME}
SAMPLE = NodeType("Sample", "", ("Activity",), PROPERTIES)
ROWS = st.fixed_dictionaries({name: st.none() | VALUES[kind] for name, kind in PROPERTIES.items()})
IDS = ["urn:graphsvc:span:0a:", "urn:graphsvc:service:%C3%A9.", "http://example.org/a b#", "http://example.org/(é)/"]


def as_columns(rows, owner=SAMPLE):
    ids = pa.array([f"{IDS[number % len(IDS)]}{number}" for number in range(len(rows))], TEXT)
    bare = Alike("Activity", [ids]) if owner is SAMPLE else Alike(owner.name, [ids, ids[::-1]])
    return list(described(bare, owner, pa.Table.from_pylist(rows, pa.schema(PROPERTIES))))


def read_back(rows):
    found = {each.id: to_row(SAMPLE, reversed(each.attributes)) for alike in as_columns(rows) for each in alike}
    return [found.pop(f"{IDS[number % len(IDS)]}{number}") for number in range(len(rows))], found


@settings(max_examples=60)
@given(st.lists(ROWS, max_size=4), ROWS)
def test_rows_come_back_from_their_attributes(rows, last):
    rows = [*rows, last, *rows, *({**last, name: None} for name in last)]
    stated = [{name: value for name, value in row.items() if value not in (None, [])} for row in rows]
    assert read_back(rows) == ([(row, []) for row in stated], {})


def test_many_rows_come_in_several_pieces(monkeypatch):
    monkeypatch.setattr(columns, "MOST_ALIKE", 10)
    rows = [{"p2": number} if number % 7 else {} for number in range(50)]
    assert read_back(rows) == ([(row, []) for row in rows], {})
    assert max(map(len, as_columns(rows))) == 10
    assert as_columns([]) == []


@settings(max_examples=60)
@given(ROWS, ROWS, st.lists(ROWS, max_size=3))
def test_a_fingerprint_follows_its_statement_alone(one, other, neighbours):
    def first(rows):
        pairs = (pair for alike in as_columns(rows) for pair in zip(alike, fingerprints_of(alike), strict=True))
        return next(pair for pair in pairs if pair[0].id == f"{IDS[0]}0")

    statement, fingerprint = first([one])
    assert first([one, *neighbours]) == (statement, fingerprint)
    for name in one:
        changed = first([one | {name: other[name]}])
        assert (changed[0] == statement) == (changed[1] == fingerprint)


@pytest.mark.parametrize("format", ["prov-json", "prov-n", "prov-jsonld", "nquads", "both forms"])
@settings(max_examples=15)
@given(st.lists(ROWS | st.just({}), min_size=1, max_size=6))
def test_a_stencil_writes_what_the_writer_does(format, rows):
    def written(selection):
        out = io.BytesIO()
        if format in dm.FORMATS:
            dm.write(selection, format, out)
        else:
            rdf.write(selection, "nquads", out, both_forms=format != "nquads")
        [batch] = readers.read(io.BytesIO(out.getvalue()))
        return Counter(each._replace(attributes=tuple(sorted(each.attributes))) for each in batch.statements)

    relations = (EdgeType(name, (), PROPERTIES) for name in ("USED", "WAS_INFORMED_BY"))
    in_columns = Selection((), alike=[alike for owner in (SAMPLE, *relations) for alike in as_columns(rows * 2, owner)])
    found = written(in_columns)
    assert found == written(Selection(list(in_columns.one_by_one())))
    assert found.total() == 6 * len(rows)
