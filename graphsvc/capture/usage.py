"""What another process uses. On Linux it reads /proc itself, at a fraction of psutil's cost."""

import mmap
import os
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

LINUX = sys.platform == "linux"
PF_FORKNOEXEC = 0x40  # among the flags in /proc/PID/stat


class Usage(NamedTuple):
    threads: int
    cpu: float
    rss: int
    anonymous: int  # resident, without mapped files and shared memory
    read_bytes: int
    write_bytes: int
    running: bool  # its main thread is not asleep
    is_fork: bool = False  # it has not become another program, so it may share its parent's pages


def read_proc(path: str) -> bytes:
    file = os.open(f"/proc/{path}", os.O_RDONLY)
    try:
        return os.read(file, 65536)
    finally:
        os.close(file)


def _stat(pid: int) -> list[bytes]:
    return read_proc(f"{pid}/stat").rpartition(b")")[2].split()


def read_usage(pid: int) -> Usage | None:
    """None once the process has ended."""
    try:
        return _from_proc(pid) if LINUX else _from_psutil(pid)
    except (OSError, psutil.Error):
        return None


def _from_proc(pid: int) -> Usage | None:
    stat, pages = _stat(pid), read_proc(f"{pid}/statm").split()
    if stat[0] in b"ZX" or pages[0] == b"0":
        return None
    read = written = 0
    with suppress(OSError):
        io = read_proc(f"{pid}/io").split()
        read, written = int(io[9]), int(io[11])
    rss, shared = int(pages[1]) * mmap.PAGESIZE, int(pages[2]) * mmap.PAGESIZE
    cpu = time.clock_gettime(~pid << 3 | 2)  # the process's CPU clock is finer than the ticks in `stat`
    is_fork = bool(int(stat[6]) & PF_FORKNOEXEC)
    return Usage(int(stat[17]), cpu, rss, rss - shared, read, written, stat[0] != b"S", is_fork)


def _from_psutil(pid: int) -> Usage:
    process = psutil.Process(pid)
    with process.oneshot():
        rss = process.memory_info().rss
        return Usage(process.num_threads(), sum(process.cpu_times()[:2]), rss, rss, 0, 0, False)


class Outsider(NamedTuple):
    name: str
    cpu: float
    rss: int
    core: int | None  # where it last ran


def read_outsider(pid: int) -> Outsider | None:
    try:
        if not LINUX:
            usage = _from_psutil(pid)
            return Outsider(psutil.Process(pid).name(), usage.cpu, usage.rss, None)
        head, _, tail = read_proc(f"{pid}/stat").rpartition(b")")
    except (OSError, psutil.Error):
        return None
    stat = tail.split()
    cpu = (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK")
    return Outsider(os.fsdecode(head.partition(b"(")[2]), cpu, int(stat[21]) * mmap.PAGESIZE, int(stat[36]))


def children(pid: int) -> list[int]:
    try:
        if LINUX:
            with suppress(FileNotFoundError):  # a thread has just ended, or the system lacks these files
                threads = os.listdir(f"/proc/{pid}/task")  # noqa: PTH208
                return [int(child) for task in threads for child in read_proc(f"{pid}/task/{task}/children").split()]
        return [child.pid for child in psutil.Process(pid).children()]
    except (OSError, psutil.Error):
        return []


def fatal_signal(pid: int) -> int | None:
    """Known only until the process's parent collects it."""
    with suppress(OSError, IndexError):
        return int(_stat(pid)[49]) & 0x7F or None
    return None
