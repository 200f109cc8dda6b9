"""Readings of this process that are cheap enough to take at a function's entry and exit."""

import ctypes
import mmap
import os
import resource
import sys
import threading
import time
from contextlib import suppress

from graphsvc.capture.heap import Heap

LINUX = sys.platform == "linux"


class ProcGauges:
    """Reads through `PyDLL`, which keeps the GIL: letting it go would let the observed stack move on."""

    def __init__(self) -> None:
        self._libc = ctypes.PyDLL(None)
        self._pread = self._libc.pread
        self._buffer = ctypes.create_string_buffer(512)
        self._start = ctypes.c_long(0)
        self._statm = os.open("/proc/self/statm", os.O_RDONLY)
        self._heap = Heap()

    def _read(self, file: int) -> bytes:
        size = self._pread(file, self._buffer, 512, self._start)
        return self._buffer.raw[: max(size, 0)]

    def memory(self) -> int:
        """Resident bytes, without mapped files and what the heap was seen to free."""
        fields = self._read(self._statm).split()
        return (int(fields[1]) - int(fields[2])) * mmap.PAGESIZE - self._heap.freed()

    def note_growth(self) -> None:
        self._heap.follow()

    def cpu(self, thread: int) -> float:
        # The clock's id is built by hand because pthread_getcpuclockid can crash on a thread that has ended.
        try:
            return time.clock_gettime(~thread << 3 | 6)
        except OSError:
            return 0.0

    def page_faults(self, thread: int) -> int:
        file = self._libc.open(b"/proc/self/task/%d/stat" % thread, os.O_RDONLY | os.O_CLOEXEC)
        if file < 0:
            return 0
        fields = self._read(file).rpartition(b")")[2].split()
        self._libc.close(file)
        return int(fields[7]) if fields else 0

    def waits(self) -> int:
        """How often the current thread has gone to sleep."""
        return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw

    def close(self) -> None:
        with suppress(OSError):
            os.close(self._statm)


class PortableGauges:
    """Without /proc, all CPU time and memory count as the main thread's."""

    def __init__(self) -> None:
        import psutil

        self._process = psutil.Process()

    def memory(self) -> int:
        return int(self._process.memory_info().rss)

    def note_growth(self) -> None:
        """Other allocators don't say what they keep."""

    def cpu(self, thread: int) -> float:
        return time.process_time() if thread == threading.main_thread().native_id else 0.0

    def page_faults(self, thread: int) -> int:
        return 0

    def waits(self) -> int:
        return 0

    def close(self) -> None:
        """Nothing is held open."""


Gauges = ProcGauges | PortableGauges


def open_gauges() -> Gauges:
    return ProcGauges() if LINUX else PortableGauges()
