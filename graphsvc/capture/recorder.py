"""Starts and stops the recording of this process and of its workers."""

import atexit
import json
import os
import platform
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from graphsvc.capture import launch
from graphsvc.capture.files import make_private_folder, open_private
from graphsvc.capture.format import BETWEEN_CELLS, RUN_FILE, VERSION
from graphsvc.capture.peek import allow_reading
from graphsvc.capture.sampler import Sampler

MOST_SOURCE_CHARACTERS = 100_000
COMMAND_RUNNERS = ("pty", "ptyprocess", "subprocess")  # they fork only to become another program


class Recorder:
    """No method raises for want of disk space: the recording ends, and `failure` says why."""

    active: ClassVar["Recorder | None"] = None

    def __init__(self, path: Path, name: str, exact: bool) -> None:
        self.path = path
        self.run_id = path.name
        self._name = name
        self._exact = exact
        self._holders = 1
        self._cell = BETWEEN_CELLS
        self._failure: str | None = None
        self._sampler: Sampler | None = None
        self._monitor: launch.Monitor | None = None
        self._monitor_pid = 0

    @classmethod
    def start(cls, folder: Path, *, kind: str, name: str, exact: bool = False, run_id: str | None = None) -> "Recorder":
        """Record into a new run below `folder`, or join the run `run_id` as a worker.

        A process has one recording at a time. Starting the same one again shares it, and it ends at the last `stop`.
        Starting another ends the first.
        """
        if cls.active and cls.active.run_id == run_id:
            cls.active._holders += 1
            return cls.active
        _finish_active()
        new_id = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(4).hex()}"
        recorder = cls.active = cls(Path(folder).absolute() / (run_id or new_id), name, exact)
        try:
            recorder._open(kind, "worker" if run_id else "main")
        except OSError as error:
            recorder._failure = error.strerror
        return recorder

    def _open(self, kind: str, role: str) -> None:
        header = self.path / RUN_FILE
        if header.exists():
            with suppress(ValueError):  # another worker is writing it
                self._monitor_pid = json.loads(header.read_bytes())["monitor"]
        else:  # a worker on another machine gets here too, and needs a monitor of its own
            make_private_folder(self.path)
            began = time.time_ns()
            self._monitor = launch.Monitor(self.path)
            self._monitor_pid = self._monitor.pid
            with os.fdopen(open_private(header, os.O_WRONLY), "w") as file:
                json.dump(self._describe(kind, began), file)
        allow_reading(self._monitor_pid)
        launch.invite_workers(self.path, self._exact)
        self._sampler = Sampler(self.path, role, self._name, self._exact)

    def _describe(self, kind: str, time_ns: int) -> dict[str, Any]:
        import psutil

        return {
            "version": VERSION,
            "id": self.run_id,
            "kind": kind,
            "name": self._name,
            "exact": self._exact,
            "time_ns": time_ns,
            "pid": os.getpid(),
            "created": psutil.Process().create_time(),
            "monitor": self._monitor_pid,
            "host": platform.node(),
            "python": platform.python_version(),
            "cpus": os.cpu_count(),
        }

    @property
    def failure(self) -> str | None:
        return self._sampler.output.failure if self._sampler else self._failure

    def begin_cell(self, source: str, number: int) -> None:
        if (sampler := self._sampler) and not self.failure:
            self._cell = number
            sampler.ledger.functions.add_cell(source, number)
            sampler.output.event("cell", number=number, source=source[:MOST_SOURCE_CHARACTERS])
            sampler.ledger.switch_cell(number)
            sampler.probes.begin_cell()

    def end_cell(self, **facts: Any) -> None:
        if (sampler := self._sampler) and not self.failure and self._cell != BETWEEN_CELLS:
            sampler.ledger.switch_cell(BETWEEN_CELLS)
            sampler.flush(everything=True)
            sampler.output.event("cell_end", number=self._cell, facts=facts)
            self._cell = BETWEEN_CELLS

    def note(self, kind: str, /, **facts: Any) -> None:
        if self._sampler:
            self._sampler.output.event("note", kind=kind, facts=facts)

    def stop(self) -> None:
        self._holders -= 1
        if self._holders > 0 or Recorder.active is not self:
            return
        Recorder.active = None
        launch.stop_inviting()
        self._failure, sampler, self._sampler = self.failure, self._sampler, None
        if sampler:
            sampler.stop()
        if self._monitor:
            self._monitor.stop()

    def _continue_in_child(self, forked_by: str) -> None:
        parent, self._sampler = self._sampler, None
        if self._monitor:
            self._monitor.disown()
            self._monitor = None
        if parent is None:
            return
        self._failure = parent.output.failure
        parent.abandon()
        if not self._failure and forked_by.partition(".")[0] not in COMMAND_RUNNERS:
            with suppress(OSError, RuntimeError):
                allow_reading(self._monitor_pid)
                launch.watch_exit(self.path, _finish_active)
                self._sampler = Sampler(self.path, "worker", "fork", self._exact, parent)


def join_as_worker(run: str, exact: bool) -> None:
    """Called as a spawned worker's interpreter starts."""
    path = Path(run)
    if (path / RUN_FILE).exists():
        Recorder.start(path.parent, kind="worker", name="spawn", exact=exact, run_id=path.name)
        launch.watch_exit(path, _finish_active)


def _finish_active() -> None:
    if Recorder.active:
        Recorder.active._holders = 1
        Recorder.active.stop()


def _before_fork() -> None:
    # Python warns of a fork beside other threads. The sampler is safe to leave behind, and isn't the user's concern.
    if Recorder.active and sys.version_info >= (3, 12) and threading.active_count() == 1:
        warnings.filterwarnings("ignore", r"This process .* is multi-threaded", DeprecationWarning)


def _after_fork() -> None:
    if Recorder.active:
        forker = sys._getframe().f_back
        Recorder.active._continue_in_child(str(forker and forker.f_globals.get("__name__")))


atexit.register(_finish_active)
os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
