"""Measured values as dashboards print them: `12.5%`, `1.2 GiB`, `340 ms`, `3 K req/s`."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphsvc.model.window import SECOND
from graphsvc.readers.tables import flags
from graphsvc.readers.tables.arrays import holds, integer, matches, null_where, refuse, string, strings
from graphsvc.readers.tables.chunk import TableChunk, spelling
from graphsvc.readers.tables.numbers import GAP, LOOKALIKES, written_with
from graphsvc.readers.tables.times import LENGTH, unit_named, with_units

_PREFIXES = {"": 1.0, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "k": 1e3}
_PREFIXES |= {letter: 1e3**power for power, letter in enumerate("KMGTP", 1)}
_PREFIXES |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTP", 1)}
_COUNTS = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "B": 1e9, "Bil": 1e9, "Tri": 1e12}
_SECONDS = {"sec": 1, "min": 60, "hour": 3600, "day": 86_400, "week": 604_800, "year": 31_536_000}
_RATES = ("ops", "req", "rd", "wr", "io", "c", "evt", "msg", "rec", "rows")
_MEASURES = ("B", "b", "bit", "B/s", "b/s", "bit/s", "Bps", "bps", "p/s", "pps", "s", "Hz", "W", "V", "A", "J", "Wh")
_CURRENCIES = "$€£¥₹₽₩"
# Each spelling, with its base unit and how many of those it stands for.
_UNITS: dict[str, tuple[str, float]] = {
    **{word: ("", size) for word, size in _COUNTS.items()},
    **{word + plural: ("s", size) for word, size in _SECONDS.items() for plural in ("", "s")},
    **{f"{word}{r}/{per}": (f"{r}/{per}", size) for word, size in _COUNTS.items() for r in _RATES for per in "sm"},
    **{prefix + base: (base, size) for prefix, size in _PREFIXES.items() for base in _MEASURES},
    **{word: (word, 1) for word in ("%", "°C", "°F", "rpm", "dB", "dBm", "ops", "rps", "iops", *_CURRENCIES)},
    **{word: (word, 1) for word in ("USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD", "AUD", "kr", "zł")},
}
# Not `\pL`, which takes milliseconds to compile at each call.
_WITH_UNIT = rf"^(?P<amount>.*\d)[\s\x{{a0}}\x{{202f}}]*(?P<unit>[a-zA-Zµμ%°{_CURRENCIES}][a-zA-Złµμ%°/ ]*)$"
_CURRENCY_FIRST = rf"^(-?)([{_CURRENCIES}])[\s\x{{a0}}]*(.*\d)$"
_NAMES_A_LENGTH = re.compile(
    "dur[aé]|dauer|took|elapsed|latency|length|(avg|average|mean|total|up|run|wait)time|response"
)
_NUMBER = f"{written_with('.')}|{written_with(',')}"
_INFINITE = r"[+-]?(inf(inity)?|∞)"
_USUAL_GAPS = strings(["", "undefined", "null", "NA", "N/A"])
_UNIT_WORDS = strings(list(_UNITS))
_SAMPLE = 200


def is_measured(chunk: TableChunk, column: str) -> bool | None:
    """Whether a column holds numbers, despite some stray text. None if it is empty."""
    cells = chunk.cells(column)
    if holds_lengths(chunk, column):
        return True
    if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type) or "view" in str(cells.type)):
        is_number = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
        return None if pa.types.is_null(cells.type) else any(test(cells.type) for test in is_number)
    text = chunk.text(column).drop_null()
    try:
        text[:_SAMPLE].cast(pa.float64())
        return True if len(text) else None
    except pa.ArrowInvalid:
        pass
    # Distinct values vote too, so that one word in many rows doesn't outvote the numbers.
    return _mostly_numbers(_sample(text)) or _mostly_numbers(_sample(text.unique()))


def holds_lengths(chunk: TableChunk, column: str) -> bool:
    """`00:01:30` is a time of day too, so the column's name decides."""
    if pa.types.is_duration(chunk.table[column].type):
        return True
    written = re.fullmatch(LENGTH, chunk.first(column))
    return bool(written and (written["days"] or _NAMES_A_LENGTH.search(spelling(column))))


def _sample(text: pa.Array) -> tuple[str, ...]:
    return tuple(text[:_SAMPLE].to_pylist())


@lru_cache(32)  # a folder's files share their labels, and Arrow compiles each pattern at every call
def _mostly_numbers(cells: tuple[str, ...]) -> bool | None:
    text = strings(cells)
    text = text.filter(pc.invert(matches(text, f"{GAP}|{_INFINITE}")))
    if not len(text):
        return None
    amounts, words = _split(text)
    numbers = pc.and_not(matches(amounts, f"{_NUMBER}|{flags.TRUE}|{flags.FALSE}"), matches(amounts, LOOKALIKES))
    known = pc.is_in(words, _UNIT_WORDS)
    return bool(2 * pc.and_(numbers, pc.or_(words.is_null(), known)).true_count >= len(text))


def read_columns(chunk: TableChunk, columns: list[str]) -> list[tuple[NDArray[np.float64], pa.Array | None]]:
    """Each column's values in base units, NaN for a gap, and each cell's base unit if any cell has one."""
    cells = [chunk.cells(column) for column in columns]
    has_commas = chunk.may_have_decimal_commas or any(c.type == pa.string() and holds(c, ",") for c in cells)
    result: list[tuple[NDArray[np.float64], pa.Array | None]] = []
    for column, own in zip(columns, cells, strict=True):
        if pa.types.is_duration(own.type):
            nanoseconds = own.cast(pa.duration("ns")).cast(pa.int64()).cast(pa.float64(), safe=False)
            result.append((_floats(nanoseconds) / SECOND, pa.repeat(string("s"), len(own))))
            continue
        plain = _plain(own) if own.type != pa.string() or not has_commas else None
        result.append(_written(chunk, column) if plain is None else (_floats(plain), None))
    return result


def _plain(cells: pa.Array) -> pa.Array | None:
    if cells.type == pa.string():
        cells = null_where(pc.is_in(cells, _USUAL_GAPS), cells)
    try:
        cells[:_SAMPLE].cast(pa.float64(), safe=False)  # a cast that fails on every cell is slow
        return cells.cast(pa.float64(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _split(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    text = pc.replace_substring_regex(text, _CURRENCY_FIRST, r"\1\3\2")
    amounts, words = pc.extract_regex(text, _WITH_UNIT).flatten()
    return pc.coalesce(amounts, text), pc.replace_substring(words, " ", "")


def _written(chunk: TableChunk, column: str) -> tuple[NDArray[np.float64], pa.Array | None]:
    text = chunk.text(column)
    text = null_where(matches(text, _INFINITE), text)
    text = with_units(text) if holds(text, ":") else text
    for words, number in ((flags.TRUE, "1"), (flags.FALSE, "0")):
        text = pc.if_else(matches(text, words), string(number), text)
    amounts, words = _split(text)
    encoded = words.dictionary_encode()
    units = [_UNITS.get(word) for word in encoded.dictionary.to_pylist()]
    bases = strings([unit and unit[0] for unit in units]).take(encoded.indices)
    with chunk.reading(column):
        refuse(pc.and_(words.is_valid(), bases.is_null()), "is not a number")
    if not units and amounts.equals(chunk.text(column)):
        return _floats(chunk.numbers(column)), None
    values = _floats(replace(chunk, table=pa.Table.from_arrays([amounts], [column])).numbers(column))
    sizes = np.array([*(unit[1] if unit else 1.0 for unit in units), 1.0])
    return values * sizes[as_numpy(encoded.indices, len(units))], null_where(pc.equal(bases, string("")), bases)


def factor(unit: str, wanted: str) -> float | None:
    """What turns values in one unit into another, or None if they measure different things."""
    (base, size), (wanted_base, wanted_size) = (_UNITS.get(each, (each, 1.0)) for each in (unit, wanted))
    return size / wanted_size if base == wanted_base else None


def is_unit(word: str) -> bool:
    return word in _UNITS or word in ("bytes", "count") or unit_named(word) is not None


def header_unit(name: str) -> str | None:
    """`ms` for `latency (ms)` and `latency [ms]`."""
    found = re.search(r"[(\[]([^\W\d_]{1,7}(/\w{1,3})?|%|°[CF])[)\]]$", name)
    return found[1] if found and (found[1] in _UNITS or found[1] in _PREFIXES) else None


def as_numpy(numbers: pa.Array, missing: int) -> NDArray[np.int64]:
    return np.asarray(np.from_dlpack(pc.fill_null(numbers.cast(pa.int64()), integer(missing))), np.int64)


def _floats(numbers: pa.Array) -> NDArray[np.float64]:
    return np.asarray(np.from_dlpack(pc.fill_null(numbers, string("nan").cast(pa.float64()))), np.float64)
