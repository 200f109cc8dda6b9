"""The recording of one process: its files, its probes, and the thread that samples it."""

import _thread
import os
import random
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from graphsvc.capture.bursts import BurstProbes
from graphsvc.capture.files import Allowance, Output
from graphsvc.capture.format import TICK_SECONDS
from graphsvc.capture.functions import Functions
from graphsvc.capture.gauges import open_gauges
from graphsvc.capture.growth import BLOCK_BYTES
from graphsvc.capture.ledger import Ledger
from graphsvc.capture.live import LivePage
from graphsvc.capture.peek import main_thread_state
from graphsvc.capture.probes import MonitoringProbes
from graphsvc.capture.tallies import Tallies

SAMPLE_SECONDS = (0.02, 0.04)  # drawn at random, so as not to keep step with a loop
CALL_ROWS_PER_SECOND = 20
CALL_ROWS_SAVED = 40_000
PEAK_SECONDS = 10.0  # memory is growing when it passes the highest level of about this long


class Sampler:
    def __init__(self, run: Path, role: str, name: str, exact: bool, forked_from: "Sampler | None" = None) -> None:
        pid = os.getpid()
        self.output = Output(run, f"{pid}.jsonl")
        self._rows = f"{pid}.rows"
        self._gauges = open_gauges()
        self.output.event("process", pid=pid, parent=os.getppid(), role=role, name=name)
        self.output.append(self._rows, b"")
        self._live = LivePage(run / f"{pid}.live", self._gauges.memory() if forked_from else 0, main_thread_state())
        functions = Functions(self.output, forked_from.ledger.functions.cells if forked_from else {})
        tallies = Tallies(Allowance(CALL_ROWS_PER_SECOND, CALL_ROWS_SAVED))
        self.ledger: Ledger = Ledger(self.output, functions, self._gauges, self._live, tallies)
        if forked_from:
            self.ledger.main.cell = functions.cell = forked_from.ledger.main.cell
        self._peak, self._peak_time = self.ledger.memory, time.monotonic()
        self._wake, self._done = threading.Lock(), threading.Lock()
        self._wake.acquire()
        self._done.acquire()
        self.probes = (MonitoringProbes if sys.version_info >= (3, 12) else BurstProbes)(self.ledger, exact)
        self.ledger.unwatched = self.probes.unwatched
        # Not a `threading.Thread`: debuggers, coverage and code that joins every thread should not meet it.
        _thread.start_new_thread(self._run, ())

    def _run(self) -> None:
        pause = random.Random().uniform
        ticked = time.monotonic()
        try:
            while not self._wake.acquire(timeout=pause(*SAMPLE_SECONDS)) and not self.output.failure:
                with suppress(MemoryError):
                    self.ledger.sample()
                    self.probes.after_sample()
                    now = time.monotonic()
                    if now - ticked > TICK_SECONDS - SAMPLE_SECONDS[0] / 2:
                        self._tick(now, now - ticked)
                        ticked = now
        except Exception as error:
            self.output.give_up(repr(error))
        finally:
            if self.output.failure:
                self.probes.stop()
            self._done.release()

    def _tick(self, now: float, seconds: float) -> None:
        self.output.check_size()
        self.ledger.tallies.allowance.earn(seconds, self.output.thinning)
        self.flush()
        with self.ledger.lock:
            self.ledger.sample()  # writing let the other threads run
            self.ledger.growth.tick(time.time_ns())
        growing = self.ledger.memory > self._peak + BLOCK_BYTES
        if growing or now - self._peak_time > PEAK_SECONDS:
            self._peak, self._peak_time = self.ledger.memory, now
        if growing:
            self._gauges.note_growth()
        self.probes.tick(growing)

    def flush(self, everything: bool = False) -> None:
        with self.ledger.lock:
            rows = self.ledger.tallies.rows(everything)
        if rows:
            self.output.append(self._rows, rows)

    def stop(self) -> None:
        self._wake.release()
        self._done.acquire(timeout=5)
        with suppress(Exception):  # the user's code may have closed our files
            self.ledger.sample()
        self.probes.stop()
        self.flush(everything=True)
        self.output.event("stop")
        self._live.show(time.time_ns(), self.ledger.main.key, 0, stopped=True)
        self.abandon()

    def abandon(self) -> None:
        """Let go without writing, as a forked child must: the files are its parent's."""
        self.ledger.lock = threading.RLock()  # its holder may not have come along
        self.probes.stop()
        self.output.close()
        self._live.page.close()
        self._gauges.close()
