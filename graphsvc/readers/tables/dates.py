"""Days and months as people write them."""

import re
from contextlib import suppress
from datetime import date, datetime
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.model.window import MINUTE
from graphsvc.readers.tables.arrays import anywhere, integer, integers, matches, per_distinct, refuse

DAY = 24 * 60 * MINUTE
_NAMED_DAY = r"([a-z]+,? )?(\d\d?[ ./-]+[a-z]{3,9}|[a-z]{3,9}\.? \d\d?),?[ /-]\d\d(\d\d)?"
DATE = re.compile(rf"(\d+[-/.]\d+[-/.]\d+|{_NAMED_DAY})([ T]0?0:00(:00[.0]*)?)?", re.IGNORECASE)
_YEAR, _MONTH = r"(19|20)\d\d", "(0?[1-9]|1[0-2])"
_SHORT_MONTH = r"[a-z]{3}-\d\d"  # as Excel shows one
MONTH = rf"{_YEAR}[-/]{_MONTH}|{_MONTH}[-/]{_YEAR}|(0[1-9]|1[0-2])\.{_YEAR}|[a-z]{{3,9}}[ -]{_YEAR}|{_SHORT_MONTH}"
_YEAR_LAST = r"^(?P<first>\d\d?)[/-](?P<second>\d\d?)[/-](?:\d\d|\d{4})$"
_NOT_A_TIME = "is not a time; write it like 2024-05-01T12:30:00Z or as an epoch number"


def day_first(dates: pa.Array) -> bool | None:
    """None while no date shows the order, and none needs it."""
    _refuse_unclear_years(dates)
    first, second = (part.cast(pa.int64()) for part in pc.extract_regex(dates, _YEAR_LAST).flatten())
    if anywhere(pc.greater(first, integer(12))):
        return True
    if anywhere(pc.greater(second, integer(12))):
        return False
    refuse(pc.not_equal(first, second), "could be day/month or month/day; write dates like 2024-05-01")
    return None


def _refuse_unclear_years(dates: pa.Array) -> None:
    """`24/03/15` and `24/03/16` are a year apart or a day. Where the days lie closer, the year may come first."""
    is_short = matches(dates, r"\d\d[/-]\d\d[/-]\d\d")
    written = [[int(part) for part in re.split("[/-]", text)] for text in dates.filter(is_short).unique().to_pylist()]
    with suppress(ValueError):
        year_first = [date(2000 + first, month, last) for first, month, last in written]
        year_last = [date(2000 + last, month, first) for first, month, last in written]
        if 2 * (max(year_first) - min(year_first)) < max(year_last) - min(year_last):
            refuse(is_short, "could have its year first or last; write dates like 2024-05-01")


def midnight(text: str, is_day_first: bool) -> int:
    words = list(re.findall(r"[a-z]+|\d+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text.lower())))
    if words and words[0][:3] in ("mon", "tue", "wed", "thu", "fri", "sat", "sun"):
        del words[0]
    numeric = "%d %m" if is_day_first or "." in text else "%m %d"  # dates with dots have the day first everywhere
    starts = (numeric, "%d %b", "%d %B", "%b %d", "%B %d")
    return _parsed(words, "%Y %m %d", "%Y %b %d", *(f"{start} {year}" for year in ("%Y", "%y") for start in starts))


def months(cells: pa.Array) -> pa.Array:
    """The start of each month."""

    def start(text: str) -> int:
        return _parsed(re.split("[-/. ]", text.lower()), "%Y %m", "%m %Y", "%b %Y", "%B %Y", "%b %y")

    starts = per_distinct(cells, start, integers)
    if not any(
        later - earlier < 100 * DAY for earlier, later in pairwise(sorted(starts.drop_null().unique().tolist()))
    ):
        refuse(matches(cells, _SHORT_MONTH), "could be a month, or a day with no year; write dates like 2024-05-01")
    return starts


def run_together(numbers: pa.Array) -> pa.Array | None:
    """The times, if all of these are like 20240315, with or without hours, minutes and seconds."""
    digits = numbers.cast(pa.string())
    if not pc.all(matches(digits, _YEAR + r"(\d\d){2,5}")).as_py():
        return None
    parts, written = r"(....)(..)(..)(..)(..)(..)", r"\1-\2-\3 \4:\5:\6"
    try:
        return (
            pc.replace_substring_regex(pc.utf8_rpad(digits, 14, "0"), parts, written).cast("timestamp[ns]").cast("i8")
        )
    except pa.ArrowInvalid:
        return None


def _parsed(words: list[str], *layouts: str) -> int:
    spelled = " ".join("sep" if word == "sept" else word for word in words)
    for layout in layouts:
        try:
            day = datetime.strptime(spelled, layout).date()
        except ValueError:
            continue
        if 1700 < day.year < 2250:  # what nanoseconds in 64 bits can hold
            return (day - date(1970, 1, 1)).days * DAY
    raise ValueError(_NOT_A_TIME)
