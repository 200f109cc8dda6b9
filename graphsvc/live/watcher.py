"""Diagnosing data as it arrives, and the windows of alerts, on a thread of its own."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import partial

from graphsvc.analysis.findings import Finding
from graphsvc.graph import Graph
from graphsvc.live.watcher_incidents import follow, stored_among
from graphsvc.live.watcher_search import RECENT_NS, Search
from graphsvc.live.webhook import Announcement, Webhook
from graphsvc.model.errors import GraphsvcError, StoreError
from graphsvc.model.window import MINUTE, SECOND, Window

SETTLE_NS = 5 * SECOND  # exporters send in batches, and half a trace looks like a request that was cut short
BEFORE_ALERT_NS, AFTER_ALERT_NS = 5 * MINUTE, 10 * MINUTE  # an alert fires only once its condition has lasted
MOST_LAG_SECONDS = 60  # that a search waits for: one request that can't be stored must not hide every fault
MOST_ALERTS = 1000  # that wait
LONG_REST_SECONDS = 5
STOP_SECONDS = 30

log = logging.getLogger("graphsvc")


def rest_after(round_seconds: float) -> float:
    """Others get the store two thirds of the time, and at least half where that would leave faults unseen for long."""
    return max(round_seconds, min(2 * round_seconds, LONG_REST_SECONDS))


class Watcher:
    def __init__(
        self,
        graph: Graph,
        seconds: float,
        webhook: Webhook | None = None,
        clock: Callable[[], int] = time.time_ns,
        lag_seconds: Callable[[], float] = lambda: 0,
    ) -> None:
        """`seconds` is the least pause between rounds. `lag_seconds` is how far the store is behind intake."""
        self._graph, self._store = graph, graph.store
        self._seconds, self._webhook, self._clock = seconds, webhook, clock
        self._lag_seconds = lag_seconds
        self._revision: str | None = None
        self._changed_ns = self._searched_ns = 0
        self._seen: set[Hashable] = set()
        self._alerts: dict[int, None] = {}  # the minutes in which they began, oldest request first
        self._alerts_lock = threading.Lock()
        self._counts = Counter(rounds=0, errors=0, incidents=0, alerts=0)
        self._last_seconds = 0.0
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, *, only_alerts: bool = False) -> None:
        self._thread = threading.Thread(target=self._run, args=(only_alerts,), name="graphsvc-watcher", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join(STOP_SECONDS)
        if self._webhook:
            self._webhook.close()

    def stats(self) -> dict[str, float]:
        levels = {"alerts_waiting": len(self._alerts), "last_round_seconds": self._last_seconds}
        levels["searched_until_seconds"] = self._searched_ns / SECOND
        return {**self._counts, **levels, **(self._webhook.stats() if self._webhook else {})}

    def ask(self, starts_ns: Iterable[int]) -> bool:
        """Queue the alerts that began at these times, or none of them if too many wait."""
        now = self._clock()
        minutes = dict.fromkeys(min(start, now) // MINUTE * MINUTE for start in starts_ns)
        with self._alerts_lock:
            if has_room := len(self._alerts | minutes) <= MOST_ALERTS:
                self._alerts |= minutes
        return has_room

    def look(self) -> None:
        """Search the recent data, if it has changed or if some of it was too fresh for the last round."""
        self._resume_announcements()
        self._graph.load_recordings()
        revision, now = self._store.revision(), self._clock()
        if revision != self._revision:
            self._revision, self._changed_ns = revision, now
        elif self._searched_ns >= self._changed_ns:
            return
        began, until = time.monotonic(), self._settled_ns()
        with self._store.session():
            search = Search(self._store)
            if window := search.recent(until):
                self._keep(window, search.detected(window, self._seen))
        self._seen, self._searched_ns, self._last_seconds = search.seen, until, time.monotonic() - began
        self._counts["rounds"] += 1

    def answer_alert(self) -> None:
        """Diagnose the window of the alert that has waited longest. It waits on while the store can't be reached."""
        self._resume_announcements()
        with self._alerts_lock:
            if (minute := next(iter(self._alerts), None)) is None:
                return
            del self._alerts[minute]
        window = Window(minute - BEFORE_ALERT_NS, min(minute + AFTER_ALERT_NS, self._settled_ns()))
        try:
            with self._store.session():
                search = Search(self._store)
                self._keep(window, search.detected(window) or search.given(window))
        except StoreError:
            self.ask([minute])
            raise
        self._counts["alerts"] += 1

    def _settled_ns(self) -> int:
        """The traces that start before this should be whole in the store."""
        return self._clock() - SETTLE_NS - round(min(self._lag_seconds(), MOST_LAG_SECONDS) * SECOND)

    def _resume_announcements(self) -> None:
        """Before any write, so that what a failed one left in the outbox isn't taken for the next one's."""
        if self._webhook:
            self._webhook.resume(partial(stored_among, self._store))

    def _keep(self, searched: Window, findings: list[Finding]) -> None:
        webhook, prepared = self._webhook, list[Announcement]()

        def prepare(opening: list[Finding]) -> None:
            while prepared:
                prepared.pop().remove()
            for finding in opening:
                if webhook and finding.window.end_ns >= self._clock() - RECENT_NS:
                    prepared.append(webhook.prepare(finding.incident))

        try:
            opened = follow(self._store, searched, findings, prepare)
        except BaseException:
            for announcement in prepared:  # the write may have taken effect all the same
                announcement.leave()
            raise
        for finding in opened:
            self._counts["incidents"] += 1
            log.info("new incident %s", finding.incident.id)
        while webhook and prepared:
            webhook.send(prepared.pop(0))

    def _run(self, only_alerts: bool) -> None:
        steps = [self.answer_alert] if only_alerts else [self.look, self.answer_alert]
        pause = self._seconds
        while not self._stopping.wait(pause):
            began = time.monotonic()
            for step in steps:
                self._attempt(step)
            pause = max(self._seconds, rest_after(time.monotonic() - began))

    def _attempt(self, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:
            self._counts["errors"] += 1
            log.error("the watcher goes on after an error: %s", error, exc_info=not isinstance(error, GraphsvcError))
