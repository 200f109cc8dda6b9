"""Budgeted probes for Python 3.12 and newer: watch a function's first few calls, then let it rest."""

import sys
from collections import deque
from contextlib import suppress
from types import CodeType
from typing import Any

from graphsvc.capture.growth import Key
from graphsvc.capture.ledger import Ledger

FINDER, WATCHER = 3, 4  # the two tool ids that Python reserves for no debugger, coverage tool or profiler
EVENTS_PER_TURN = 6  # three calls
EVENTS_PER_TICK = 24
GROWTH_BOOST = 6  # while memory climbs, small leaks need more watched calls to show

_earlier: list[CodeType] = []  # what an earlier recording met, which Python may not report to the finder again


class MonitoringProbes:
    """The finder meets each code object once. The watcher has local events, so no other tool's are ever restarted."""

    def __init__(self, ledger: Ledger, exact: bool) -> None:
        self._monitoring: Any = getattr(sys, "monitoring")  # noqa: B009
        self._ledger = ledger
        self._exact = exact
        self._turn = EVENTS_PER_TURN
        self._codes: dict[int, CodeType] = {}
        self._seen: dict[int, int] = {}
        self._queue: deque[tuple[CodeType, int]] = deque()
        self._resting: set[int] = set()
        events = self._monitoring.events
        self._local = events.PY_START | events.PY_RESUME | events.PY_RETURN | events.PY_YIELD
        self._callbacks = [
            (FINDER, events.PY_START, self._find),
            (WATCHER, events.PY_START, self._start),
            (WATCHER, events.PY_RESUME, self._resume),
            (WATCHER, events.PY_RETURN, self._leave),
            (WATCHER, events.PY_YIELD, self._leave),
            (WATCHER, events.PY_UNWIND, self._leave),
        ]
        self._active = not (self._monitoring.get_tool(FINDER) or self._monitoring.get_tool(WATCHER))
        if self._active:
            for tool in (FINDER, WATCHER):
                self._monitoring.use_tool_id(tool, "graphsvc")
            for tool, event, callback in self._callbacks:
                self._monitoring.register_callback(tool, event, callback)
            self._monitoring.set_events(FINDER, events.PY_START)
            self._monitoring.set_events(WATCHER, events.PY_UNWIND if exact else 0)
            while _earlier:
                self._watch(_earlier.pop())

    def _watch(self, code: CodeType) -> None:
        self._codes[id(code)] = code
        self._monitoring.set_local_events(WATCHER, code, self._local)

    def _find(self, code: CodeType, offset: int) -> Any:
        with suppress(Exception):
            frame = sys._getframe(1)
            if id(code) not in self._codes and self._ledger.functions.of_frame(frame):
                self._watch(code)
                self._ledger.probe(frame, entering=True, call=True)
        return self._monitoring.DISABLE

    def _start(self, code: CodeType, offset: int) -> None:
        self._observe(code, entering=True, call=True)

    def _resume(self, code: CodeType, offset: int) -> None:
        self._observe(code, entering=True, call=False)

    def _leave(self, code: CodeType, offset: int, value: object) -> None:
        if id(code) in self._codes:
            self._observe(code, entering=False, call=False, value=value)

    def _observe(self, code: CodeType, entering: bool, call: bool, value: object = None) -> None:
        try:
            frame = sys._getframe(2)
            self._ledger.probe(frame, entering, call, value)
            if self._exact:
                return
            seen = self._seen[id(code)] = self._seen.get(id(code), 0) + 1
            # A turn ends at an exit, so that its last call is measured, unless the function only recurses.
            if seen >= (2 * self._turn if entering else self._turn):
                function = self._ledger.functions.of_frame(frame)
                self._seen[id(code)] = 0
                self._monitoring.set_local_events(WATCHER, code, 0)
                self._resting.add(function)
                self._queue.append((code, function))
        except Exception:  # such as RecursionError or MemoryError, which the user's own code should raise
            return

    def unwatched(self, key: Key) -> bool:
        return key[3] in self._resting or not self._active

    def _wake(self, count: int) -> None:
        for _ in range(min(count, len(self._queue))):
            code, function = self._queue.popleft()
            self._resting.discard(function)
            self._watch(code)

    def tick(self, growing: bool) -> None:
        budget = EVENTS_PER_TICK * (GROWTH_BOOST if growing else 1)
        self._turn = max(EVENTS_PER_TURN, budget // max(len(self._queue), 1)) if growing else EVENTS_PER_TURN
        self._wake(budget // self._turn)

    def after_sample(self) -> None:
        """Turns end by count, not by time."""

    def begin_cell(self) -> None:
        self._wake(len(self._queue))

    def stop(self) -> None:
        if not self._active:
            return
        self._active = False
        self._queue.clear()
        _earlier.extend(self._codes.values())
        for code in _earlier:
            self._monitoring.set_local_events(WATCHER, code, 0)
        for tool, event, _ in self._callbacks:
            self._monitoring.register_callback(tool, event, None)
        for tool in (FINDER, WATCHER):
            self._monitoring.set_events(tool, 0)
            self._monitoring.free_tool_id(tool)
