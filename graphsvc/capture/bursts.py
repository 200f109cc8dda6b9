"""Budgeted probes for Python 3.11: short bursts of the profile hook on the main thread.

While the hook is set, all bytecode runs unspecialised, so a burst is bounded in CPU time as well as in events.
"""

import ctypes
import os
import sys
import threading
import time
from types import FrameType
from typing import Any

from graphsvc.capture.format import TICK_SECONDS
from graphsvc.capture.growth import BLOCK_BYTES, Key
from graphsvc.capture.ledger import Ledger
from graphsvc.capture.peek import main_thread_state

BURST_COST = 600  # in events of a library's, which are only counted
PROBE_COST = 25
GROWTH_BOOST = 6
TICKS_BETWEEN_BURSTS = 3
CPU_SHARE = 0.005  # of the time may pass under the hook
HUNT_SHARE = 0.03  # and this much more, saved up to HUNT_SECONDS, while memory climbs
HUNT_SECONDS = 0.5
WAITS_FOR_A_KEPT_GIL = 6  # the sampler asks again every 5 ms, and usually sleeps three times per sample
WATCH_SECONDS = 0.1
PROFILE_HOOK_OFFSET = 64  # of c_profilefunc in 3.11's PyThreadState; c_tracefunc and c_profileobj follow


class BurstProbes:
    def __init__(self, ledger: Ledger, exact: bool) -> None:
        self._ledger = ledger
        self._exact = exact
        self._hook = self._event
        self._pid = os.getpid()
        self._left = 0
        self._on = self._hunting = self._has_grown = False
        self._credit, self._hunt_credit = 0.0, HUNT_SECONDS
        self._ticks = self._memory = self._waits = 0
        self._cpu = self._watch_until = 0.0
        self._state = main_thread_state() if sys.getprofile() is None else 0
        if exact and threading.getprofile() is None:
            threading.setprofile(self._hook)
        if self._state:
            self._slots = (ctypes.c_void_p * 3).from_address(self._state + PROFILE_HOOK_OFFSET)
            # What 3.12's `setprofile_all_threads` does: give another thread the C function behind `sys.setprofile`.
            signature = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
            self._set_profile = signature(("_PyEval_SetProfile", ctypes.pythonapi))
            sys.setprofile(lambda *_: None)
            self._trampoline = self._slots[0]
            sys.setprofile(None)
            self._begin(BURST_COST)

    def _event(self, frame: FrameType, event: str, argument: Any) -> None:
        try:
            self._left -= 1
            if event[:2] != "c_" and self._ledger.functions.of_frame(frame):
                entering = event == "call"
                # A generator that is resumed reports a call too, from a RESUME with a nonzero argument.
                is_call = entering and not frame.f_code.co_code[frame.f_lasti + 1]
                self._ledger.probe(frame, entering, is_call, argument)
                self._left -= PROBE_COST
            if self._left <= 0 and not self._exact:
                sys.setprofile(None)
                self._end()
        except Exception:  # such as RecursionError or MemoryError, which the user's own code should raise
            return

    def _begin(self, cost: int) -> None:
        # A profiler keeps its hook, and a debugger or coverage tool is left in peace unless every call is wanted.
        if not self._state or (self._slots[1] and not self._exact):
            return
        self._left = cost
        if not self._slots[0]:
            self._set_profile(self._state, self._trampoline, id(self._hook))
            self._cpu, self._memory = self._ledger.gauges.cpu(self._ledger.main.id), self._ledger.memory
            self._on = True

    def _end(self) -> None:
        if self._state and self._slots[2] == id(self._hook):
            self._set_profile(self._state, None, None)
        if self._on and self._hunting:
            self._hunt_credit -= self._spent()
        elif self._on:
            self._credit -= self._spent()
        self._on = self._hunting = self._has_grown = False

    def _spent(self) -> float:
        # One long call into C isn't slowed by the hook, so it costs no more than a tick.
        return min(self._ledger.gauges.cpu(self._ledger.main.id) - self._cpu, HUNT_SECONDS if self._hunting else 0.01)

    def unwatched(self, key: Key) -> bool:
        return not self._exact and not (self._on and key[0] == self._ledger.main.id)

    def tick(self, growing: bool) -> None:
        self._ticks += 1
        self._credit = min(self._credit + CPU_SHARE * TICK_SECONDS, 0.01)
        self._hunt_credit = min(self._hunt_credit + HUNT_SHARE * TICK_SECONDS, HUNT_SECONDS)
        if self._hunting:
            return
        if self._exact:
            self._begin(0)
        elif growing and self._hunt_credit > TICK_SECONDS:
            self._begin(BURST_COST * GROWTH_BOOST)
            self._hunting = self._on
        elif self._credit > 0 and self._ticks % TICKS_BETWEEN_BURSTS == 0:
            self._begin(BURST_COST)
            time.sleep(0.0005)  # lets the main thread run until the interpreter next switches threads
            self.after_sample()

    def after_sample(self) -> None:
        if self._exact:
            return
        waits, self._waits = self._waits, self._ledger.gauges.waits()
        if self._waits - waits >= WAITS_FOR_A_KEPT_GIL and not self._ledger.several_in_user_code:
            # A sample can't land in such a call, and the hook doesn't slow it, so watch for the next one.
            self._begin(BURST_COST)
            self._watch_until = time.monotonic() + WATCH_SECONDS
        if not self._on or time.monotonic() < self._watch_until:
            return
        if self._hunting:
            # One more sample after the growth shows whether it is kept, or let go while another function takes more.
            has_grown, self._has_grown = self._has_grown, self._ledger.memory - self._memory > BLOCK_BYTES / 4
            if (has_grown and self._has_grown) or self._spent() >= self._hunt_credit:
                self._end()
        elif self._spent() > 0.002:
            self._end()

    def begin_cell(self) -> None:
        self._begin(BURST_COST * GROWTH_BOOST)

    def stop(self) -> None:
        if os.getpid() != self._pid and main_thread_state() != self._state:
            self._state = 0  # a fork from another thread has freed it
        self._end()
        self._state, self._left, self._exact = 0, 0, False
        if threading.getprofile() is self._hook:
            threading.setprofile(None)
