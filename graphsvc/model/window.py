"""Times and half-open time windows. Inside graphsvc a time is an integer of nanoseconds since the epoch, UTC."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation

from graphsvc.model.errors import UsageError

SECOND = 1_000_000_000
MINUTE = 60 * SECOND
# Far enough inside int64 that adding a margin to either can't overflow.
EARLIEST, LATEST = -9 * 10**18, 9 * 10**18
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_RUN_TOGETHER = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")

TimeLike = str | datetime | int | float


def epoch_unit(value: float) -> int:
    """Nanoseconds per unit of an epoch number. Times from 1973 to 5138 can't be mistaken for another unit."""
    for limit, unit in ((1e11, SECOND), (1e14, 1_000_000), (1e17, 1_000)):
        if abs(value) < limit:
            return unit
    return 1


def to_ns(time: TimeLike) -> int:
    """Read an ISO 8601 time, a datetime or an epoch number. No zone means UTC."""
    try:
        nanoseconds = _datetime_ns(time) if isinstance(time, datetime) else _text_ns(str(time).strip())
    except (ValueError, OverflowError):
        raise UsageError(f"{time!r} is not a time; write it like 2024-05-01T12:30:00Z or as an epoch number") from None
    return min(max(nanoseconds, EARLIEST), LATEST)


def _text_ns(text: str) -> int:
    if _RUN_TOGETHER.fullmatch(text):  # as epoch times, these would be in the 1970s
        return _datetime_ns(datetime.strptime(text.ljust(14, "0"), "%Y%m%d%H%M%S"))
    try:
        number = Decimal(text)
    except InvalidOperation:
        return _datetime_ns(datetime.fromisoformat(text.upper().removesuffix("UTC").strip()))
    return int(number * epoch_unit(float(number)))


def _datetime_ns(time: datetime) -> int:
    aware = time if time.tzinfo else time.replace(tzinfo=UTC)
    return int((aware - _EPOCH) // timedelta(microseconds=1)) * 1000  # pandas' NaT gives NaN


def to_datetime(nanoseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(nanoseconds) // 1000)


def format_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def format_duration(nanoseconds: float) -> str:
    milliseconds = nanoseconds / 1e6
    return f"{milliseconds:.3g} ms" if milliseconds < 999.5 else f"{milliseconds / 1000:,.1f} s"


@dataclass(frozen=True, order=True)
class Window:
    """The times from `start_ns` up to, but not including, `end_ns`."""

    start_ns: int
    end_ns: int

    @classmethod
    def between(cls, start: TimeLike | None, end: TimeLike | None) -> Window:
        """A user's window. A missing bound leaves that side open."""
        window = cls(EARLIEST if start is None else to_ns(start), LATEST if end is None else to_ns(end))
        if window.end_ns <= window.start_ns:
            raise UsageError(f"the window must end after it starts, but it runs from {window}")
        return window

    @property
    def start(self) -> datetime:
        return to_datetime(self.start_ns)

    @property
    def end(self) -> datetime:
        return to_datetime(self.end_ns)

    @classmethod
    def spanning(cls, windows: Collection[Window]) -> Window:
        return cls(min(each.start_ns for each in windows), max(each.end_ns for each in windows))

    def overlaps(self, other: Window) -> bool:
        return self.start_ns < other.end_ns and other.start_ns < self.end_ns

    def __str__(self) -> str:
        return f"{format_time(self.start)} to {format_time(self.end)}"


ALL_TIME = Window(EARLIEST, LATEST)
