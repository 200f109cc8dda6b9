"""Charges what a thread has used since it was last observed to the user's function that it was in.

Samples and probes are both observations. Where the probes see every call the result is exact; where they rest it
is a sampling profile; and nothing is counted twice.
"""

import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

from graphsvc.capture.files import Output
from graphsvc.capture.format import BETWEEN_CELLS, NO_CELL, NO_FUNCTION
from graphsvc.capture.functions import Functions
from graphsvc.capture.gauges import Gauges
from graphsvc.capture.growth import Growth, Key
from graphsvc.capture.live import LivePage, read_stall
from graphsvc.capture.tallies import Tallies

STALL_NS = 60_000_000  # a gap between observations that suggests a call kept the GIL
IDLE_CPU_SECONDS = 0.002  # less than this, outside the user's code, is a kernel's housekeeping
NATIVE_SHARE = 0.2  # of a core: above it, threads that Python doesn't know are at work


@dataclass(slots=True)
class ThreadState:
    id: int
    cell: int
    time_ns: int
    cpu: float
    faults: int
    key: Key
    line: int = 0


class Ledger:
    def __init__(self, output: Output, functions: Functions, gauges: Gauges, live: LivePage, tallies: Tallies) -> None:
        self.lock = threading.RLock()
        self.functions = functions
        self.gauges = gauges
        self.tallies = tallies
        self.growth = Growth()
        self.unwatched: Callable[[Key], bool] = lambda key: True
        self.memory = gauges.memory()
        self._output = output
        self._live = live
        self._threads: dict[int, ThreadState] = {}
        self.several_in_user_code = False
        self._sampled_ns = time.time_ns()
        self._native_cpu = 0.0
        self._native_beside: frozenset[int] = frozenset()
        self.main = self._meet(threading.main_thread(), NO_CELL)
        for thread in threading.enumerate():
            self._state(thread)
        for state in self._threads.values():
            state.cpu = gauges.cpu(state.id)
        live.show(self._sampled_ns, self.main.key, 0)

    def _state(self, thread: threading.Thread) -> ThreadState:
        return self._threads.get(thread.native_id or 0) or self._meet(thread, max(self.main.cell, NO_CELL))

    def _meet(self, thread: threading.Thread, cell: int) -> ThreadState:
        main = thread is threading.main_thread()
        # After a fork, 3.11 still reports the parent's id for the main thread.
        native = (threading.get_native_id() if thread is threading.current_thread() else thread.native_id) or 0
        state = ThreadState(native, cell, self._sampled_ns, 0.0, 0, (native, cell, NO_FUNCTION, NO_FUNCTION))
        if thread.native_id:  # else it is only about to start
            self._threads[thread.native_id] = state
            self._output.event("thread", id=native, name=thread.name, main=main, cell=cell)
        return state

    def _place(self, state: ThreadState, frame: FrameType | None) -> tuple[Key, int]:
        function, frame = self.functions.innermost(frame)
        if frame is None:
            return (state.id, state.cell, NO_FUNCTION, NO_FUNCTION), 0
        caller, _ = self.functions.innermost(frame.f_back)
        return (state.id, state.cell, caller, function), frame.f_lineno or 0

    def _charge_time(self, state: ThreadState, frame: FrameType | None, now: int) -> float:
        key, line = self._place(state, frame)
        total = self.gauges.cpu(state.id)
        cpu = max(total - state.cpu, 0.0)
        stalled = state is self.main and now - state.time_ns > STALL_NS and read_stall(self._live.page, state.time_ns)
        if stalled:  # the call may have returned since: the monitor saw where it was
            function, caller = [*(self.functions.named(*frame) for frame in stalled), NO_FUNCTION][:2]
            if function != key[3]:
                key, line = (state.id, state.cell, caller, function), 0
        if key[3] or cpu > IDLE_CPU_SECONDS:
            self.tallies.charge(key, state.time_ns, now, line, cpu, max(now - state.time_ns, 0) / 1e9, 0.0)
        state.key, state.line, state.cpu, state.time_ns = key, line, total, now
        self.growth.saw(key, line, now)
        return cpu

    def _charge_memory(self, change: int, state: ThreadState, since: int, now: int) -> None:
        self.memory += change
        for key, share in self.growth.share(change, state.key, state.line, now, self.unwatched):
            self.tallies.charge(key, since, now, state.line if key == state.key else 0, 0.0, 0.0, share)

    def _new_faults(self, state: ThreadState) -> int:
        before, state.faults = state.faults, self.gauges.page_faults(state.id)
        return state.faults - before

    def probe(self, frame: FrameType, entering: bool, call: bool = False, value: object = None) -> None:
        """Observe the current thread as it enters one of the user's functions, or leaves it with a `value`."""
        with self.lock:
            now = time.time_ns()
            state = self._threads.get(threading.get_native_id()) or self._state(threading.current_thread())
            since = state.time_ns
            self._charge_time(state, frame.f_back if entering else frame, now)
            if value is None and not entering:
                self.growth.returned_nothing(self.functions.of_frame(frame))
            change = self.gauges.memory() - self.memory
            # Memory is the whole process's. Growth by a thread that touched no new page is another thread's.
            if change and (change < 0 or not self.several_in_user_code or self._new_faults(state)):
                self._charge_memory(change, state, since, now)
            key, line = self._place(state, frame if entering else frame.f_back)
            if call:
                self.tallies.count_call(key, now)
            self._live.show(now, key, line)

    def sample(self) -> None:
        """Observe every thread."""
        with self.lock:
            now, frames = time.time_ns(), sys._current_frames()
            threads = [thread for thread in threading.enumerate() if thread.native_id]
            used = [
                (self._charge_time(state := self._state(thread), frames.get(thread.ident or 0), now), state)
                for thread in threads
            ]
            frames.clear()  # it holds this very frame, and the cycle would keep the user's variables alive
            if len(self._threads) > len(threads):
                self._threads = {thread.native_id or 0: self._state(thread) for thread in threads}
            working = [pair for pair in used if pair[1].key[3]]
            self.several_in_user_code = len(working) + (not self.main.key[3]) > 1
            busiest = max(working, key=lambda pair: pair[0])[1] if working else self.main
            if change := self.gauges.memory() - self.memory:
                owner = busiest
                if change > 0 and self.several_in_user_code:
                    owner = max((state for _, state in used), key=self._new_faults)
                self._charge_memory(change, owner, self._sampled_ns, now)
            self._charge_native_threads(busiest, now)
            self._live.show(now, busiest.key, busiest.line)
            self._sampled_ns = now

    def _charge_native_threads(self, state: ThreadState, now: int) -> None:
        """A library's own threads, such as BLAS's, work for the function that is busiest."""
        total = time.process_time() - sum(state.cpu for state in self._threads.values())
        known = frozenset(self._threads)
        if known == self._native_beside:
            cpu = total - self._native_cpu
            if cpu > max(NATIVE_SHARE * (now - self._sampled_ns) / 1e9, IDLE_CPU_SECONDS):
                self.tallies.charge(state.key, self._sampled_ns, now, state.line, cpu, 0.0, 0.0)
        self._native_cpu, self._native_beside = total, known

    def switch_cell(self, cell: int) -> None:
        with self.lock:
            self.sample()
            self.main.cell = self.functions.cell = cell
            if cell != BETWEEN_CELLS:
                self.growth.forget()
            self._live.show(time.time_ns(), (self.main.id, cell, NO_FUNCTION, NO_FUNCTION), 0)
