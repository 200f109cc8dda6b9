"""Batches of samples to delete. A feed that loses its last sample goes too, with its series."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.ingest.chunks import Row, cut, feed_id, loose_ids
from graphsvc.model.window import EARLIEST
from graphsvc.store import Change, Reader, samples
from graphsvc.store.samples import CHUNKS_PER_READ, Given
from graphsvc.store.schema import CHUNK, FEED, RUN, SERIES
from graphsvc.store.types import with_times
from graphsvc.upkeep.removal import Removal

FEEDS_PER_BATCH = 200
_HEADER = (*samples.HEADER, "replaced")


def ended(reader: Reader, before: int) -> Change:
    """The samples before a time. A recorded run keeps all of its own, until it goes as a whole."""
    change = Removal()
    feeds = reader.nodes(FEED, within=("start_ns", EARLIEST, before))
    runs = reader.nodes(RUN, columns=("id",))["id"]
    feeds = feeds.filter(pc.invert(pc.is_in(feeds["instance"], runs))).slice(0, FEEDS_PER_BATCH)
    chunks = reader.nodes(CHUNK, feeds["id"], by="feed", columns=_HEADER)
    old = chunks.filter(pc.less(chunks["start_ns"], before))
    crossing = old["id"].filter(pc.greater(old["end_ns"], before)).to_pylist()  # only these are read
    rests = [(feed, given[given.samples.time >= before]) for feed, given in samples.read_given(reader, crossing)]
    _replace(change, reader, chunks, old["id"], rests)
    _delete_series(change, reader, feeds.filter(pc.less_equal(feeds["end_ns"], before)))
    change.others["Sample"] = _count(old) - sum(len(rest) for _, rest in rests)
    return change


def from_source(reader: Reader, source: str) -> Change:
    """The values that a source replaced count again. A series goes with its last sample."""
    change = Removal()
    query = f"MATCH (n:Chunk) WHERE $source IN n.sources RETURN n.id AS id ORDER BY id LIMIT {CHUNKS_PER_READ:d}"
    old = reader.read(query, CHUNK.columns("id"), source=source)["id"]
    rests, emptied = [], set()
    for feed, given in samples.read_given(reader, old.to_pylist()):
        rest = given[~given.is_from(source)]
        rests.append((feed, rest))
        emptied |= _keys(given)
        is_repeated = ~given.samples.is_last()[:-1] & (np.diff(given.samples.value) == 0)
        is_shared = np.r_[is_repeated, False] | np.r_[False, is_repeated]
        change.others["Sample"] += int((given.is_from(source) & ~is_shared).sum())
    chunks = reader.nodes(CHUNK, sorted({feed for feed, _ in rests}), by="feed", columns=_HEADER)
    _replace(change, reader, chunks, old, rests)

    emptied.difference_update(*(_keys(rest) for _, rest in rests))
    untouched = chunks["id"].filter(pc.invert(pc.is_in(chunks["id"], old))).to_pylist()
    for _, given in samples.read_given(reader, untouched):
        emptied -= _keys(given)
        if not emptied:
            break
    ids = reader.nodes(SERIES, columns=("id",))["id"].to_pylist()
    change.delete(SERIES, [id for id, key in zip(ids, samples.keys(ids).tolist(), strict=True) if key in emptied])
    return change


def delete_feeds(change: Change, reader: Reader, feeds: pa.Table) -> None:
    _delete_series(change, reader, feeds)
    change.delete(CHUNK, reader.nodes(CHUNK, feeds["id"], by="feed", columns=("id",))["id"])
    change.delete(FEED, feeds["id"])


def _delete_series(change: Change, reader: Reader, feeds: pa.Table) -> None:
    if gone := set(feeds["id"].to_pylist()):
        series = reader.nodes(SERIES, columns=("id", "service", "instance")).to_pylist()
        change.delete(SERIES, [row["id"] for row in series if feed_id(row["service"], row["instance"]) in gone])


def _replace(
    change: Change, reader: Reader, chunks: pa.Table, old: pa.ChunkedArray, rests: list[tuple[str, Given]]
) -> None:
    """Put `rests` in place of the `old` ones of some feeds' `chunks`, and index those feeds again."""
    feeds = {row["id"]: row for row in reader.nodes(FEED, chunks["feed"].unique()).to_pylist()}
    created: list[Row] = []
    for id, rest in rests:
        made = list(cut(feeds[id], rest))
        feeds[id]["chunks_made"] += len(made)
        created += made
    change.delete(CHUNK, old)
    change.create(CHUNK, pa.Table.from_pylist(created))

    staying = defaultdict(list)
    for chunk in chunks.filter(pc.invert(pc.is_in(chunks["id"], old))).to_pylist() + created:
        staying[chunk["feed"]].append(chunk)
    change.delete(FEED, [id for id in feeds if id not in staying])
    rows = pa.Table.from_pylist([feeds[id] | _index(own) for id, own in staying.items()], FEED.schema)
    change.update(FEED, with_times(rows.drop_columns(["start_time", "end_time"])))


def _index(chunks: list[Row]) -> Row:
    return {
        "start_ns": min(chunk["start_ns"] for chunk in chunks),
        "end_ns": max(chunk["end_ns"] for chunk in chunks),
        "samples": sum(chunk["samples"] for chunk in chunks),
        "longest_ns": max(chunk["end_ns"] - chunk["start_ns"] for chunk in chunks),
        "loose": sorted(loose_ids(chunks)),
    }


def _count(chunks: pa.Table) -> int:
    return int(pc.sum(pc.add(chunks["samples"], chunks["replaced"]), min_count=0).as_py())


def _keys(given: Given) -> set[int]:
    return set(np.unique(given.samples.key).tolist())
