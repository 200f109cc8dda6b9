"""Samples of series in `Chunk` nodes: compressed columns for one feed and one stretch of time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphsvc.model.errors import StoreError
from graphsvc.model.window import EARLIEST, Window
from graphsvc.store.base import Reader
from graphsvc.store.schema import CHUNK

SERIES_IRI = "urn:graphsvc:series:"
PROCESS_IRI = "urn:graphsvc:process:"
CHUNK_SAMPLES = 8192  # keeps a chunk under the embedded engine's largest value
CHUNK_FORMAT = 2
CHUNKS_PER_READ = 500
HEADER = ("id", "feed", "start_ns", "end_ns", "samples")
_CONTENT = ("feed", "samples", "sources", "replaced", "format_version", "data")

_CODEC = pa.Codec("zstd")


@dataclass(frozen=True)
class Samples:
    key: NDArray[np.uint64]  # of the series; see `keys`
    time: NDArray[np.int64]
    value: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Samples:
        return Samples(self.key[rows], self.time[rows], self.value[rows])

    @classmethod
    def concat(cls, parts: Iterable[Samples]) -> Samples:
        listed = [cls(np.zeros(0, np.uint64), np.zeros(0, np.int64), np.zeros(0)), *parts]
        return cls(*(np.concatenate([getattr(part, name) for part in listed]) for name in ("key", "time", "value")))

    def within(self, *windows: Window) -> Samples:
        return self[np.any([(self.time >= each.start_ns) & (self.time < each.end_ns) for each in windows], axis=0)]

    def is_last(self) -> NDArray[np.bool_]:
        """Of sorted samples, whether each is the last of its series and time."""
        is_last = np.ones(len(self), dtype=bool)
        is_last[:-1] = (self.time[1:] != self.time[:-1]) | (self.key[1:] != self.key[:-1])
        return is_last


@dataclass(frozen=True)
class Given:
    """Samples as their sources gave them. Of the values for one series and time, the last counts."""

    samples: Samples
    source: NDArray[np.uint32]  # a place in `names`
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Given:
        return Given(self.samples[rows], self.source[rows], self.names)

    @classmethod
    def by(cls, name: str, samples: Samples) -> Given:
        return cls(samples, np.zeros(len(samples), np.uint32), [name])

    @classmethod
    def concat(cls, parts: Sequence[Given]) -> Given:
        places: dict[str, int] = {}
        sources = [np.zeros(0, np.uint32)]
        for part in parts:
            moved = np.array([places.setdefault(name, len(places)) for name in part.names], np.uint32)
            sources.append(moved.take(part.source) if len(moved) > 1 else moved.repeat(len(part)))
        return cls(Samples.concat(part.samples for part in parts), np.concatenate(sources), list(places))

    def is_from(self, name: str) -> NDArray[np.bool_]:
        return np.array([each == name for each in self.names])[self.source]

    def encode(self) -> dict[str, Any]:
        """A chunk's properties, from sorted samples. With one source, it needs no column for them."""
        samples, is_mixed = self.samples, (self.source != self.source[0]).any()
        used = np.unique(self.source) if is_mixed else self.source[:1]
        columns: list[NDArray[Any]] = [samples.key, np.diff(samples.time, prepend=0), samples.value]
        if is_mixed:
            columns.append(np.searchsorted(used, self.source).astype("<u2"))
        count = np.count_nonzero(samples.is_last()) if is_mixed else len(samples)
        return {
            "start_ns": int(samples.time[0]),
            "end_ns": int(samples.time[-1]) + 1,
            "samples": count,
            "sources": [self.names[place] for place in used],
            "replaced": len(samples) - count,
            "format_version": CHUNK_FORMAT,
            "data": bytes(_CODEC.compress(b"".join(column.tobytes() for column in columns), asbytes=True)),
        }

    @classmethod
    def decode(cls, chunk: dict[str, Any]) -> Given:
        if chunk["format_version"] != CHUNK_FORMAT:
            raise StoreError("the store has samples in a format that needs another graphsvc than this one")
        count, names = chunk["samples"] + chunk["replaced"], chunk["sources"]
        data = _CODEC.decompress(chunk["data"], (26 if len(names) > 1 else 24) * count)
        key, steps, value = np.frombuffer(data, "<u8", 3 * count).reshape(3, count)
        samples = Samples(key, np.cumsum(steps.view(np.int64)), value.view(np.float64))
        if len(names) == 1:
            return cls.by(names[0], samples)
        return cls(samples, np.frombuffer(data, "<u2", offset=24 * count).astype(np.uint32), names)


def keys(series_ids: Iterable[str]) -> NDArray[np.uint64]:
    """The digest that ends each id, as a number."""
    return np.array([int(id.removeprefix(SERIES_IRI), 16) for id in series_ids], np.uint64)


def headers(reader: Reader, window: Window, longest_ns: int) -> pa.Table:
    """The chunks that overlap a window, without their data. No wanted chunk lasts longer than `longest_ns`."""
    starts = ("start_ns", max(window.start_ns - longest_ns, EARLIEST), window.end_ns)
    found = reader.nodes(CHUNK, within=starts, columns=HEADER)
    return found.filter(pc.greater(found["end_ns"], window.start_ns))


def read(reader: Reader, chunk_ids: Sequence[str]) -> Iterator[tuple[str, Samples]]:
    """Each chunk's feed, and the samples that count."""
    for feed, given in read_given(reader, chunk_ids):
        yield feed, given.samples[given.samples.is_last()] if len(given.names) > 1 else given.samples


def read_given(reader: Reader, chunk_ids: Sequence[str]) -> Iterator[tuple[str, Given]]:
    for start in range(0, len(chunk_ids), CHUNKS_PER_READ):
        for row in reader.nodes(CHUNK, chunk_ids[start : start + CHUNKS_PER_READ], columns=_CONTENT).to_pylist():
            yield row["feed"], Given.decode(row)
