from datetime import UTC, datetime

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.export.columns import SHARED_VALUES, attributes, row_fingerprints
from graphsvc.store.types import BOOLEAN, BYTES, FLOAT, INTEGER, TEXT, TEXTS, TIME, NodeType
from graphsvc.store.vocabulary import to_attributes

VALUES = {
    TEXT: st.text(max_size=3),
    TEXTS: st.lists(st.text(max_size=2), max_size=3),
    INTEGER: st.integers(-(2**63), 2**63 - 1),
    FLOAT: st.floats(),
    BOOLEAN: st.booleans(),
    BYTES: st.binary(max_size=3),
    TIME: st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1), timezones=st.just(UTC)),
}
SAMPLE = NodeType("Sample", "", ("Entity",), {f"p{place}": kind for place, kind in enumerate([*VALUES, TEXTS])})
ROWS = st.fixed_dictionaries({name: st.none() | VALUES[kind] for name, kind in SAMPLE.properties.items()})


def test_a_column_of_many_values():
    rows = [{"p2": number if number % 7 else None} for number in range(2 * SHARED_VALUES)]
    table = pa.Table.from_pylist(rows, SAMPLE.schema)
    assert list(attributes(SAMPLE, table)) == [to_attributes(SAMPLE, row) for row in rows]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(ROWS, max_size=4), ROWS)
def test_columns_give_what_rows_give(rows, last):
    rows = [*rows, last, *rows, *({**last, name: None} for name in last)]
    table = pa.Table.from_pylist(rows, SAMPLE.schema)
    expected = [tuple(sorted(to_attributes(SAMPLE, row))) for row in rows]
    assert [tuple(sorted(each)) for each in attributes(SAMPLE, table)] == expected

    prints = row_fingerprints(SAMPLE, table)
    assert len(set(zip(prints, expected, strict=True))) == len(set(prints))  # other statements, another fingerprint
    assert row_fingerprints(SAMPLE, table[:1])[0] == prints[0]  # whatever the other rows are
