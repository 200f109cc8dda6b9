"""The memory that malloc keeps after it is freed.

It stays resident. So a function that leaks copies can fill the blocks that its neighbour frees, and all growth shows in
the neighbour, which must ask the system for new ones.
"""

import ctypes
import time

FOLLOW_SECONDS = 3.0  # after memory last grew
TIME_SHARE, SAVED_SECONDS = 0.01, 0.2  # a reading walks all free blocks, which is slow in a fragmented heap
_FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


class _Mallinfo(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in _FIELDS.split())


class Heap:
    def __init__(self) -> None:
        self._read = getattr(ctypes.PyDLL(None), "mallinfo2", None)  # glibc's
        if self._read:
            self._read.restype = _Mallinfo
        self._freed, self._credit = 0, SAVED_SECONDS
        self._last: int | None = None
        self._earned_at = self._until = time.monotonic()

    def follow(self) -> None:
        now = time.monotonic()
        self._credit = min(self._credit + (now - self._earned_at) * TIME_SHARE, SAVED_SECONDS)
        self._earned_at = now
        if self._credit > SAVED_SECONDS / 2 or self._last is not None:
            self._until = now + FOLLOW_SECONDS

    def freed(self) -> int:
        """How much more it keeps than at the start, counting only the times in which it was followed."""
        began = time.monotonic()
        if not self._read or began > self._until:
            self._last = None
            return self._freed
        free = self._read().fordblks
        self._freed += 0 if self._last is None else free - self._last
        self._last = free
        self._credit -= time.monotonic() - began
        self._until = self._until if self._credit > 0 else began
        return self._freed
