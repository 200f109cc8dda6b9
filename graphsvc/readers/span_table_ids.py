"""The ids in a span table, and the many ways to write that a span has no parent."""

from collections.abc import Callable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.readers.ids import SPAN_DIGITS, canonical_span_ids
from graphsvc.readers.tables import TableChunk
from graphsvc.readers.tables.arrays import anywhere, holds, integer, matches, null_where, refuse, string

_NO_PARENT = r"root|-1|nan|null|none|nil|n/a|na|-|\\N"


def required_ids(chunk: TableChunk, column: str, canonical: Callable[[pa.Array], pa.Array], digits: int) -> pa.Array:
    written = chunk.ids(column)
    ids = canonical(written)
    if ids.null_count:  # a lone 0 is the first of a count; a full row of zeros means no id
        ids = pc.if_else(pc.equal(written, string("0")), string("0" * digits), ids)
        with chunk.reading(column):
            refuse(ids.is_null(), "should hold an id")
    return ids


def parents(chunk: TableChunk, column: str, span_ids: pa.Array) -> pa.Array:
    written = chunk.ids(column)
    if holds(written, ".") and not holds(span_ids, "."):  # pandas writes 12.0 in a column of numbers with gaps
        written = pc.replace_substring_regex(written, r"^(-?\d+)\.0$", r"\1")
    short = pc.less_equal(pc.binary_length(written), integer(len("root")))
    words = written.filter(short).unique()
    no_parent = pc.is_in(written, words.filter(matches(words, _NO_PARENT)))
    ids = canonical_span_ids(null_where(no_parent, written))
    is_first = pc.equal(span_ids, string("0"))
    if anywhere(is_first):  # where spans are numbered from 0, a parent of 0 is that span
        return pc.if_else(pc.and_not(pc.equal(written, string("0")), is_first), string("0" * SPAN_DIGITS), ids)
    return ids


def parent_rows(chunk: TableChunk, columns: Mapping[str, str]) -> pa.Array:
    traces, spans = chunk.ids(columns["trace_id"]), chunk.ids(columns["span_id"])
    ids = (parents(chunk, columns["parent_id"], spans), canonical_span_ids(spans))
    return pc.index_in(*(pc.binary_join_element_wise(traces, each, string(" ")) for each in ids), skip_nulls=True)
