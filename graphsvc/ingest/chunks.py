"""Samples into Chunk nodes. A series has one value at a time: the one loaded last.

The values that other sources gave stay behind it in the same chunk, so that pruning a source uncovers them.
An append adds a small chunk to its feed and reads none. Small chunks are joined once there are many.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from graphsvc.model.errors import InputError
from graphsvc.model.iris import digest
from graphsvc.model.spans import LIVE_SOURCES
from graphsvc.model.window import EARLIEST, LATEST, Window
from graphsvc.store import Change, Reader
from graphsvc.store import samples as stored
from graphsvc.store.samples import CHUNK_SAMPLES, Given, Samples
from graphsvc.store.schema import CHUNK, FEED
from graphsvc.store.types import with_times

FEED_IRI = "urn:graphsvc:feed:"
CHUNK_IRI = "urn:graphsvc:chunk:"
MOST_LOOSE = 16
CLASH_SHARE = 0.25

log = logging.getLogger("graphsvc")

Row = dict[str, Any]

_EMPTY_FEED: Row = {"start_ns": LATEST, "end_ns": EARLIEST, "samples": 0, "longest_ns": 0, "chunks_made": 0}
_FEED_COLUMNS = FEED.columns("id", "service", "instance", "loose", *_EMPTY_FEED)


def feed_id(service: str | None, instance: str | None) -> str:
    return FEED_IRI + digest(service, instance)


_UNNAMED_FEED = feed_id(None, None)


def add(change: Change, reader: Reader, series: pa.Table, *parts: Samples, sources: Sequence[str] = ("",)) -> None:
    """`sources` has the name of each part's file. A recorded run's samples have none."""
    feeds, new = {}, {}
    given = Given.concat([Given.by(name, part) for name, part in zip(sources, parts, strict=True)])
    for feed, part in _by_feed(series, given):
        feeds[feed["id"]], new[feed["id"]] = feed | _EMPTY_FEED, part
    before = reader.nodes(FEED, list(feeds))
    feeds |= {row["id"]: row for row in before.to_pylist()}
    rewritten = _to_rewrite(reader, feeds, new)
    old = defaultdict(list)
    for id, part in stored.read_given(reader, [chunk for chunks in rewritten.values() for chunk in chunks]):
        old[id].append(part)

    created, deleted = [], []
    for id, feed in feeds.items():
        held = _in_order(Given.concat(old.pop(id, [])))
        merged = _in_order(Given.concat([held, new.pop(id)]))
        if np.array_equal(merged.source, held.source) and np.array_equal(merged.samples.value, held.samples.value):
            continue
        if id == _UNNAMED_FEED:
            _check_clashes(merged, set(sources) - {*LIVE_SOURCES})
        chunks = list(cut(feed, merged))
        loose = [chunk for chunk in feed.get("loose") or () if chunk not in rewritten[id]]
        feeds[id] = feed | {
            "start_ns": min(feed["start_ns"], chunks[0]["start_ns"]),
            "end_ns": max(feed["end_ns"], chunks[-1]["end_ns"]),
            "samples": feed["samples"] + sum(chunk["samples"] for chunk in chunks) - int(held.samples.is_last().sum()),
            "longest_ns": max(feed["longest_ns"], *(chunk["end_ns"] - chunk["start_ns"] for chunk in chunks)),
            "chunks_made": feed["chunks_made"] + len(chunks),
            "loose": loose + loose_ids(chunks),
        }
        created += chunks
        deleted += rewritten[id]
    if created:
        change.delete(CHUNK, deleted)
        change.create(CHUNK, pa.Table.from_pylist(created).sort_by("start_ns"))
        change.put(FEED, with_times(pa.Table.from_pylist(list(feeds.values()), _FEED_COLUMNS)), before)


def cut(feed: Row, given: Given) -> Iterator[Row]:
    """Sorted samples as the feed's next chunks. The values of one series and time stay together."""
    key, time, starts = given.samples.key, given.samples.time, []
    for start in range(0, len(given), CHUNK_SAMPLES):
        while start and key[start - 1] == key[start] and time[start - 1] == time[start]:
            start -= 1
        starts.append(start)
    for number, (start, end) in enumerate(pairwise([*dict.fromkeys(starts), len(given)]), feed["chunks_made"]):
        id = f"{CHUNK_IRI}{feed['id'].removeprefix(FEED_IRI)}:{number}"
        yield {"id": id, "feed": feed["id"], **given[start:end].encode()}


def loose_ids(chunks: list[Row]) -> list[str]:
    return [chunk["id"] for chunk in chunks if chunk["samples"] + chunk["replaced"] < CHUNK_SAMPLES // 2]


def _by_feed(series: pa.Table, given: Given) -> Iterator[tuple[Row, Given]]:
    codes: dict[tuple[str | None, str | None], int] = {}
    measured = zip(series["service"].to_pylist(), series["instance"].to_pylist(), strict=True)
    code_of_series = np.array([codes.setdefault(pair, len(codes)) for pair in measured])
    keys = stored.keys(series["id"].to_pylist())
    by_key = np.argsort(keys)
    code = code_of_series[by_key].astype(np.min_scalar_type(len(codes)))
    code = code[np.searchsorted(keys[by_key], given.samples.key)]
    groups = np.split(np.argsort(code, kind="stable"), np.cumsum(np.bincount(code, minlength=len(codes)))[:-1])
    for (service, instance), rows in zip(codes, groups, strict=True):
        if len(rows):
            yield {"id": feed_id(service, instance), "service": service, "instance": instance}, given[rows]


def _to_rewrite(reader: Reader, feeds: dict[str, Row], new: dict[str, Given]) -> dict[str, list[str]]:
    """By feed, the chunks that overlap its new samples, and its loose ones if they are many."""
    spans = {id: Window(int(part.samples.time.min()), int(part.samples.time.max()) + 1) for id, part in new.items()}
    found = {id: set(f["loose"] if len(f.get("loose") or ()) >= MOST_LOOSE else ()) for id, f in feeds.items()}
    if late := [id for id, span in spans.items() if span.start_ns < feeds[id]["end_ns"]]:
        window = Window.spanning([spans[id] for id in late])
        for chunk in stored.headers(reader, window, max(feeds[id]["longest_ns"] for id in late)).to_pylist():
            if chunk["feed"] in spans and spans[chunk["feed"]].overlaps(Window(chunk["start_ns"], chunk["end_ns"])):
                found[chunk["feed"]].add(chunk["id"])
    return {id: sorted(chunks) for id, chunks in found.items()}


def _check_clashes(merged: Given, loading: set[str]) -> None:
    """A correction changes a few values. Files that disagree on many, and name no machine, may each be of another."""
    hidden = np.flatnonzero(~merged.samples.is_last()[:-1] & (np.diff(merged.samples.value) != 0))
    pairs, counts = np.unique([merged.source[hidden], merged.source[hidden + 1]], axis=1, return_counts=True)
    totals = np.bincount(merged.source)
    for (earlier, later), count in zip(pairs.T, counts, strict=True):
        old, new = merged.names[earlier], merged.names[later]
        if new in loading and count > CLASH_SHARE * totals[earlier]:
            advice = "if each file is of another machine, load them with --map 'instance={file}'"
            if old in loading:
                raise InputError(f"{old} and {new} differ in {count:,} values of the same series and times; {advice}")
            log.warning("%s replaced %d values of %s; %s", new, count, old, advice)


def _in_order(given: Given) -> Given:
    """By time and series, and then as loaded. Of the values that one source repeats, the last stays."""
    ordered = given[np.lexsort((given.samples.key, given.samples.time))]
    is_last = ordered.samples.is_last()
    if is_last.all():
        return ordered
    place = np.cumsum(np.r_[False, is_last[:-1]], dtype=np.int64)
    _, from_end = np.unique((place * len(ordered.names) + ordered.source)[::-1], return_index=True)
    return ordered[np.sort(len(ordered) - 1 - from_end)]
