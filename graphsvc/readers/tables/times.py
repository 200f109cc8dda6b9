"""Times and durations as people write them, read into nanoseconds."""

import re
from datetime import date, datetime
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.model.window import MINUTE, SECOND, epoch_unit
from graphsvc.readers.tables.arrays import anywhere, integer, integers, null_where, per_distinct, refuse, string
from graphsvc.readers.tables.numbers import scaled

HOUR = 60 * MINUTE
_UNITS = {
    1: "ns|nanos?|nanosecs?|nanoseconds?",
    1_000: "us|µs|μs|usecs?|micros?|microsecs?|microseconds?",
    1_000_000: "ms|msecs?|millis?|millisecs?|milliseconds?",
    SECOND: "s|secs?|seconds?",
    MINUTE: "mins?|minutes?",
}
UNIT_WORDS = "|".join(_UNITS.values())
_PARTS = (
    r"(?is)^(?P<date>.*?)(?:[ T,@_:]+(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d|60)(?:[.,](?P<fraction>\d{1,9})\d*)?)?[\s\x{202f}]*(?P<half>[ap]m)?\s*(?P<zone>.*))?$"
)
# Go prints a name and a monotonic reading after the offset.
_ZONE = re.compile(r"(?:Z|UTC|GMT)?\s*(?:([+-])(\d\d?):?(\d\d)?(?: \S+)?)?(?: m=\S+)?", re.IGNORECASE)
_YEAR_LAST = r"^(?P<first>\d\d?)[/-](?P<second>\d\d?)[/-](?:\d\d|\d{4})$"
CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?(\s*[a-z+-].*)?", re.IGNORECASE)
_NAMED_DAY = r"([a-z]+,? )?(\d\d?[ ./-]+[a-z]{3,9}|[a-z]{3,9}\.? \d\d?),?[ /-]\d\d(\d\d)?"
DATE = re.compile(rf"(\d+[-/.]\d+[-/.]\d+|{_NAMED_DAY})([ T]0?0:00(:00[.0]*)?)?", re.IGNORECASE)
_NOT_A_TIME = "is not a time; write it like 2024-05-01T12:30:00Z or as an epoch number"
_FIRST_EPOCH = 10**8  # in seconds, 1973; a smaller number is a spreadsheet's day count or a relative time
_SPREADSHEET_DIGITS = 15


def unit_named(word: str) -> int | None:
    """Nanoseconds per unit, for a word such as `ms`."""
    return next((unit for unit, words in _UNITS.items() if re.fullmatch(words, word.lower())), None)


def refuse_rounded(numbers: pa.Array) -> None:
    """Refuse epoch times that were saved as a spreadsheet shows them, 1.66E+18."""
    parts = pc.extract_regex(numbers, r"(?i)^\d\.?(?P<decimals>\d*)e\+?(?P<exponent>\d{1,3})$")
    if parts.null_count < len(parts):
        decimals, exponent = parts.flatten()
        needed = min(pc.max(exponent.cast(pa.int64())).as_py(), _SPREADSHEET_DIGITS - 1)
        if pc.max(pc.utf8_length(decimals)).as_py() < needed:
            refuse(parts.is_valid(), "is a time that a spreadsheet rounded; export it again with the column as text")


def epoch_times(numbers: pa.Array, named: int | None) -> tuple[pa.Array, int | None]:
    """Nanoseconds, and the unit that the numbers were in. `named` is the unit in the column's name."""
    sizes = numbers.cast(pa.float64(), safe=False)
    zero = pc.equal(sizes, integer(0))
    low, high = (bound.as_py() for bound in pc.min_max(null_where(zero, sizes)).values())
    counts_from_zero = high is None or high < _FIRST_EPOCH or low < high / 10
    if named and counts_from_zero and (high or 0) * named < 1e18:  # times since the start of a run
        return scaled(numbers, named), named
    numbers, sizes = null_where(zero, numbers), null_where(zero, sizes)  # OpenTelemetry writes 0 for no time
    if high is None:
        return pa.nulls(len(numbers), pa.int64()), None
    if 1990e8 < low <= high < 2100e8 and not named:  # as epoch milliseconds, these would all be in 1976
        refuse(numbers.is_valid(), "looks like a date with no separators; write it like 2024-05-01T12:30")
    unit = epoch_unit(high)
    if named and named != unit:
        if low * unit > 1e18 and high * unit < 4e18:
            refuse(numbers.is_valid(), "is an epoch time in another unit than the column's name says")
        return scaled(numbers, named), named
    refuse(
        pc.less(sizes, integer(_FIRST_EPOCH * SECOND // unit).cast(pa.float64(), safe=False)),
        "is too small for an epoch time of this column: cut short, in another unit, or a spreadsheet's day number",
    )
    return scaled(numbers, unit), unit


def written_times(cells: pa.Array, day_first: bool | None) -> tuple[pa.Array, bool | None]:
    """Nanoseconds, and whether days come before months as far as the column has shown. No zone means UTC."""
    for zone in ("UTC", None):
        try:
            cells.drop_null()[:1].cast(pa.timestamp("ns", zone))  # a cast that fails on every cell is slow
            return cells.cast(pa.timestamp("ns", zone)).cast(pa.int64()), day_first
        except pa.ArrowInvalid:
            pass
    dates, hours, minutes, seconds, fraction, half, zones = pc.extract_regex(cells, _PARTS).flatten()
    if day_first is None:
        day_first = _day_first(dates)
    total = per_distinct(dates, partial(_midnight, day_first=bool(day_first)), integers)
    for part in (
        per_distinct(pc.binary_join_element_wise(hours, half, string(" ")), _hour, integers),
        per_distinct(minutes, lambda text: int(text or 0) * MINUTE, integers),
        per_distinct(seconds, lambda text: int(text or 0) * SECOND, integers),
        pc.utf8_rpad(fraction, 9, "0").cast(pa.int64()),
        pc.negate(per_distinct(zones, _offset, integers)),
    ):
        total = pc.add(total, part)
    return total, day_first


def since_midnight(clocks: pa.Array) -> pa.Array:
    """Nanoseconds for times of day, less any offset from UTC."""
    return written_times(pc.binary_join_element_wise(string("1970-01-01"), clocks, string(" ")), None)[0]


def _day_first(dates: pa.Array) -> bool | None:
    first, second = (part.cast(pa.int64()) for part in pc.extract_regex(dates, _YEAR_LAST).flatten())
    if anywhere(pc.greater(first, integer(12))):
        return True
    if anywhere(pc.greater(second, integer(12))):
        return False
    refuse(pc.not_equal(first, second), "could be day/month or month/day; write dates like 2024-05-01")
    return None


def _midnight(text: str, day_first: bool) -> int:
    words = list(re.findall(r"[a-z]+|\d+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text.lower())))
    if words and words[0][:3] in ("mon", "tue", "wed", "thu", "fri", "sat", "sun"):
        del words[0]
    spelled = " ".join("sep" if word == "sept" else word for word in words)
    numeric = "%d %m" if day_first or "." in text else "%m %d"  # dates with dots have the day first everywhere
    starts = (numeric, "%d %b", "%d %B", "%b %d", "%B %d")
    for layout in ("%Y %m %d", "%Y %b %d", *(f"{start} {year}" for year in ("%Y", "%y") for start in starts)):
        try:
            day = datetime.strptime(spelled, layout).date()
        except ValueError:
            continue
        if 1700 < day.year < 2250:  # what nanoseconds in 64 bits can hold
            return (day - date(1970, 1, 1)).days * 24 * HOUR
    raise ValueError(_NOT_A_TIME)


def _hour(text: str) -> int:
    hour, _, half = text.lower().partition(" ")
    return (int(hour) % 12 + 12 * (half == "pm") if half else int(hour or 0)) * HOUR


def _offset(text: str) -> int:
    zone = _ZONE.fullmatch(text)
    if not zone:
        raise ValueError("has no clear time zone; write an offset such as +01:00")
    sign, hours, minutes = zone.groups("0")
    return (int(hours) * HOUR + int(minutes) * MINUTE) * (-1 if sign == "-" else 1)
