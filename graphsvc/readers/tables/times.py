"""Times and durations as people write them, read into nanoseconds."""

import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.model.window import MINUTE, SECOND, epoch_unit
from graphsvc.readers.tables import dates
from graphsvc.readers.tables.arrays import integer, integers, null_where, per_distinct, refuse, string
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
CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?(\s*[a-z+-].*)?", re.IGNORECASE)
ZONE_NAMES = r"[ECMP][SD]T|[CEW]ES?T|[BIJK]ST|A[CEW][SD]T|NZ[SD]T|MSK|HKT|SGT"
_AREAS = "Africa|America|Asia|Australia|Europe|Pacific"
HEADER_ZONE = re.compile(
    rf"[ _(\[]{{1,4}}(?:(?P<offset>(?:UTC|GMT) ?[+-]\d\d?(?::?\d\d)?)|(?P<place>(?:{_AREAS})/[\w/-]{{1,40}})"
    rf"|(?P<name>{ZONE_NAMES}))[)\]]?$"
)
LENGTH = r"(?:(?P<days>\d{1,5}) days?,? )?(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:[.,]\d+)?)"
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
    if not named and f"{low:.0f}".startswith(("19", "20")) and (written := dates.run_together(numbers)) is not None:
        return written, None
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


def written_times(cells: pa.Array, day_first: bool | None, header: str = "") -> tuple[pa.Array, bool | None]:
    """Nanoseconds, and whether days come before months as far as the column has shown.

    A time with no zone is in the one that the `header` names, or else in UTC.
    """
    for zone in ("UTC", None):
        try:
            cells.drop_null()[:1].cast(pa.timestamp("ns", zone))  # a cast that fails on every cell is slow
            total = cells.cast(pa.timestamp("ns", zone)).cast(pa.int64())
        except pa.ArrowInvalid:
            continue
        return total if zone else in_utc(total, header), day_first
    days, hours, minutes, seconds, fraction, half, zones = pc.extract_regex(cells, _PARTS).flatten()
    if day_first is None:
        day_first = dates.day_first(days)
    total = per_distinct(days, partial(dates.midnight, is_day_first=bool(day_first)), integers)
    for part in (
        per_distinct(pc.binary_join_element_wise(hours, half, string(" ")), _hour, integers),
        per_distinct(minutes, lambda text: int(text or 0) * MINUTE, integers),
        per_distinct(seconds, lambda text: int(text or 0) * SECOND, integers),
        pc.utf8_rpad(fraction, 9, "0").cast(pa.int64()),
        pc.negate(per_distinct(zones, _offset, integers)),
    ):
        total = pc.add(total, part)
    return pc.coalesce(in_utc(null_where(pc.not_equal(zones, string("")), total), header), total), day_first


def in_utc(local: pa.Array, header: str) -> pa.Array:
    """For a column such as `Time (UTC+08:00)` or `Time (Europe/Berlin)`."""
    if not (zone := HEADER_ZONE.search(header)):
        return local
    if zone["offset"]:
        return pc.subtract(local, integer(_offset(zone["offset"])))
    if zone["place"]:
        return pc.assume_timezone(local.cast(pa.timestamp("ns")), zone["place"]).cast(pa.int64())
    refuse(local.is_valid(), f"is in {zone['name']}, which is no clear time zone; write (UTC+01:00) in the header")
    return local


def on_days(midnights: pa.Array, clocks: pa.Array, header: str) -> pa.Array:
    """Nanoseconds for times of day."""
    days = midnights.cast(pa.timestamp("ns")).cast(pa.date32(), safe=False).cast(pa.string())
    return written_times(pc.binary_join_element_wise(days, clocks, string(" ")), None, header)[0]


def with_units(cells: pa.Array) -> pa.Array:
    """The cells, with a length such as `0:01:30` or pandas' `0 days 00:01:30` written in `ns`."""
    days, hours, minutes, seconds = pc.extract_regex(cells, f"^{LENGTH}$").flatten()
    total = pc.utf8_slice_codeunits(seconds, 0, 2).cast(pa.int64())
    for part, size in ((pc.utf8_lpad(days, 1, "0"), 86_400), (hours, 3600), (minutes, 60)):
        total = pc.add(total, pc.multiply(part.cast(pa.int64()), integer(size)))
    fraction = pc.utf8_slice_codeunits(pc.utf8_rpad(seconds, 12, "0"), 3, 12)
    written = pc.binary_join_element_wise(total.cast(pa.string()), fraction, string(" ns"), string(""))
    return pc.coalesce(written, cells)


def _hour(text: str) -> int:
    hour, _, half = text.lower().partition(" ")
    return (int(hour) % 12 + 12 * (half == "pm") if half else int(hour or 0)) * HOUR


def _offset(text: str) -> int:
    zone = _ZONE.fullmatch(text)
    if not zone:
        raise ValueError("has no clear time zone; write an offset such as +01:00")
    sign, hours, minutes = zone.groups("0")
    return (int(hours) * HOUR + int(minutes) * MINUTE) * (-1 if sign == "-" else 1)
