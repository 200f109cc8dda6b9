"""Arrow values built from buffers, because `pa.array` and `pa.scalar` import pandas, which takes most of a second."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike


class CellError(Exception):
    """A cell that can't be read. `TableChunk` adds the file, row and column."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index


def strings(values: Sequence[str | None]) -> pa.Array:
    encoded = [(value or "").encode(errors="replace") for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    valid = np.packbits(np.array([value is not None for value in values], dtype=bool), bitorder="little")
    buffers = [pa.py_buffer(part) for part in (valid, offsets, b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def integers(values: ArrayLike) -> pa.Array:
    numbers = np.ascontiguousarray(values, dtype=np.int64)
    return pa.Array.from_buffers(pa.int64(), len(numbers), [None, pa.py_buffer(numbers)])


@lru_cache(256)
def string(value: str | None) -> pa.Scalar:
    return strings([value])[0]


@lru_cache(256)
def integer(value: int) -> pa.Scalar:
    return integers([value])[0]


def null_where(mask: pa.Array, cells: pa.Array) -> pa.Array:
    return pc.if_else(mask, pa.nulls(1, cells.type)[0], cells) if anywhere(mask) else cells


def anywhere(mask: pa.Array) -> bool:
    return bool(pc.any(mask).as_py())


def matches(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"(?i)^(?:{pattern})$")


def holds(cells: pa.Array, characters: str, or_beyond_ascii: bool = False) -> bool:
    """False if no cell has one of these. A scan of the raw bytes, much quicker than a search of each cell."""
    data = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    return any((data == ord(each)).any() for each in characters) or bool(or_beyond_ascii and (data > 0x7F).any())


def refuse(mask: pa.Array, problem: str) -> None:
    if anywhere(mask):
        raise CellError(pc.indices_nonzero(mask)[0].as_py(), problem)


def per_distinct(cells: pa.Array, convert: Callable[[str], Any], build: Callable[[Any], Any] = strings) -> pa.Array:
    """Convert each distinct value once. `convert` raises ValueError with the problem of a value that it can't read."""
    encoded = cells.dictionary_encode()
    converted = []
    for value in encoded.dictionary.to_pylist():
        try:
            converted.append(convert(value))
        except ValueError as error:
            refuse(pc.equal(cells, string(value)), str(error))
    return build(converted).take(encoded.indices)
