"""The helper process. It measures the tree from outside, so it goes on while a call keeps the GIL, and sees a kill."""

import os
import select
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from graphsvc.capture import format as files
from graphsvc.capture.files import Allowance, Output
from graphsvc.capture.host import Host, oom_kills
from graphsvc.capture.live import read_live
from graphsvc.capture.peek import StackReader
from graphsvc.capture.usage import Usage, children, fatal_signal, read_usage

ROWS_PER_SECOND = 10  # for all the processes together, once the saved rows are spent
ROWS_SAVED = 60_000
HOST_TICKS = 3  # ticks between host readings, and between searches for new processes
QUIET_NS = 1_000_000_000  # an idle process gets a row this often
JUMP_BYTES = 32 << 20  # a change of memory that is written however thin the recording is
STALL_NS = 60_000_000
SHARING_SHARE = 0.002  # of a core may go to measuring what forks still share: that walks their page tables


@dataclass
class Member:
    usage: Usage
    written: Usage | None = None
    written_ns: int = 0
    inherited: int | None = None  # until the process says it, or it is measured
    measured_ns: int = 0

    @property
    def shared(self) -> int:
        """A fork starts with no page of its own."""
        if self.inherited is None:
            return self.usage.anonymous if self.usage.is_fork else 0
        return self.inherited


class Tree:
    def __init__(self, run: Path, root: int, output: Output) -> None:
        self.members: dict[int, Member] = {}
        self._run, self._root, self._output = run, root, output
        self._allowance = Allowance(ROWS_PER_SECOND, ROWS_SAVED)
        self._stacks = StackReader()
        self._oom_kills = oom_kills()
        self._listed = 0
        self._joined: set[int] = set()
        self._next_sharing_ns = time.time_ns() + QUIET_NS

    def discover(self, descendants: bool) -> None:
        """Recorded workers announce themselves with a file, which also finds those that aren't descendants."""
        found = [self._root]
        if (changed := self._run.stat().st_mtime_ns) != self._listed:
            self._listed = changed
            announced = {int(path.stem) for path in self._run.glob("*.live")}
            found += announced - self._joined
            self._joined = announced
        if descendants:
            found += [child for pid in self.members for child in children(pid)]
        for pid in found:
            if pid not in self.members and pid != os.getpid() and (usage := read_usage(pid)):
                with suppress(psutil.Error):
                    process = psutil.Process(pid)
                    self._output.event("process", pid=pid, parent=process.ppid(), name=process.name())
                    self.members[pid] = Member(usage, inherited=0 if pid == self._root else None)

    def read(self, now: int, seconds: float, last: bool) -> float:
        """Write the members' rows, and return the cores that they used."""
        self._allowance.earn(seconds, self._output.thinning)
        rows, cpu = [], 0.0
        for pid, member in sorted(self.members.items(), key=lambda item: item[1].written_ns):
            usage = read_usage(pid)
            if usage is None:
                self.note_exit(pid)
                continue
            cpu += usage.cpu - member.usage.cpu
            member.usage = usage
            if usage.running or member.inherited is None:
                self._look_inside(pid, member, now)
            if last or self._due(member, now):
                member.written, member.written_ns = usage, now
                private = max(usage.anonymous - member.shared, 0)
                rows.append(files.PROCESS.pack(now, pid, *usage[:3], private, usage.read_bytes, usage.write_bytes))
        if rows:
            self._output.append(files.PROCESS_FILE, b"".join(rows))
        self._measure_sharing(now)
        return cpu / seconds

    def _due(self, member: Member, now: int) -> bool:
        usage, written = member.usage, member.written
        if written is None:
            return True
        change = abs(usage.rss - written.rss)
        if change > JUMP_BYTES * self._output.thinning and self._allowance.rows > -ROWS_SAVED:
            self._allowance.rows -= 1
            return True
        active = usage.cpu - written.cpu > 0.02 or change > 1 << 20
        return (active or now - member.written_ns > QUIET_NS) and self._allowance.take()

    def _live(self, pid: int) -> dict[str, Any] | None:
        try:
            with open(f"{self._run}/{pid}.live", "rb", buffering=0) as file:  # noqa: PTH123
                return read_live(file.read(files.LIVE.size))
        except OSError:
            return None

    def _look_inside(self, pid: int, member: Member, now: int) -> None:
        live = self._live(pid)
        if live is None:
            return
        if member.inherited is None:
            member.inherited = live["inherited"]
        stalled = now - live["time_ns"] > STALL_NS and live["thread_state"] and not live["stopped"]
        if stalled and (frames := self._stacks.users_frames(pid, live["thread_state"])):
            with suppress(OSError), (self._run / f"{pid}.live").open("r+b") as file:
                file.seek(files.STALL_OFFSET)
                file.write(files.event_line("stall", now, frames=frames)[: files.LIVE_BYTES - files.STALL_OFFSET])

    def _measure_sharing(self, now: int) -> None:
        """A fork's inherited pages become its own as it writes to them, which RSS doesn't show."""
        forks = [(member.measured_ns, pid) for pid, member in self.members.items() if member.shared]
        if not forks or now < self._next_sharing_ns:
            return
        pid = min(forks)[1]
        member, began = self.members[pid], time.process_time()
        member.measured_ns = now
        with suppress(psutil.Error):
            memory = psutil.Process(pid).memory_full_info()
            member.inherited = max(memory.rss - getattr(memory, "shared", 0) - memory.uss, 0)
        self._next_sharing_ns = now + int((time.process_time() - began) / SHARING_SHARE * 1e9)

    def note_exit(self, pid: int) -> None:
        if self.members.pop(pid, None) is None:
            return
        signal, live, mark = fatal_signal(pid), self._live(pid), self._run / f"{pid}.terminated"
        clean = None if live is None else bool(live["stopped"] or (mark.exists() and mark.stat().st_size))
        before = self._oom_kills
        if not clean:
            self._oom_kills = oom_kills()
        oom_kill = self._oom_kills > before and signal in (None, 9)
        self._output.event("exit", pid=pid, clean=clean, oom_kill=oom_kill, signal=signal)

    def forget_old_kills(self) -> None:
        self._oom_kills = oom_kills()


def watch(run: Path, root: int) -> None:
    output = Output(run, files.MONITOR_FILE)
    tree, host = Tree(run, root, output), Host(psutil.Process(root), output)
    host_rows = Allowance(1 / files.TICK_SECONDS / HOST_TICKS, ROWS_SAVED)
    output.append(files.HOST_FILE, b"")
    before = host_before = time.time_ns() - int(files.TICK_SECONDS * 1e9)
    ticks, last = 0, False
    while not output.failure:
        now, slow_tick = time.time_ns(), ticks % HOST_TICKS == 0
        tree.discover(descendants=slow_tick)
        cores = tree.read(now, max(now - before, 1) / 1e9, last)
        if slow_tick or last:
            seconds = max(now - host_before, 1) / 1e9
            host_rows.earn(seconds, output.thinning)
            if host_rows.take():
                output.append(files.HOST_FILE, host.row(now, seconds, tree.members, cores))
            host_before = now
            output.check_size()
        if last or root not in tree.members:
            return
        before, ticks = now, ticks + 1
        if ticks % 100 == 0:
            tree.forget_old_kills()
        # The pipe closes as the recorded process ends, however it ends.
        if select.select([0], [], [], files.TICK_SECONDS)[0]:
            last = True
            if not os.read(0, 4):
                tree.note_exit(root)
                return


def main() -> None:
    watch(Path(sys.argv[1]), int(sys.argv[2]))
    os._exit(0)  # the recorded process is waiting, and there is nothing to tidy
