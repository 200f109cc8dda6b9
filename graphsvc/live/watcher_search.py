"""One look at a range of the store. It only reads, so nothing outside the range or before this look is disturbed."""

from collections.abc import Collection, Hashable

from graphsvc.analysis import incidents
from graphsvc.analysis.diagnosis import Analysis
from graphsvc.analysis.findings import Finding
from graphsvc.model.progress import silent
from graphsvc.model.window import MINUTE, SECOND, Window
from graphsvc.store import Store

RECENT_NS, LEAST_RECENT_NS = 10 * MINUTE, 30 * SECOND
MOST_SPANS = 500_000  # in a round; heavier traffic shortens its range
METHOD = "auto"


class Search(Analysis):
    def __init__(self, store: Store) -> None:
        super().__init__(store, silent)
        self.seen: set[Hashable] = set()  # what the next search need not rank again

    def recent(self, until_ns: int) -> Window | None:
        """The last minutes that have data. Data dated later than `until_ns` waits, and hides nothing before it."""
        if (extent := self.extent) is None or extent.start_ns >= until_ns:
            return None
        end, length = min(extent.end_ns, until_ns), RECENT_NS
        while length > LEAST_RECENT_NS and self._traces.count(Window(end - length, end)) > MOST_SPANS:
            length = max(length // 2, LEAST_RECENT_NS)
        return Window(end - length, end)

    def detected(self, window: Window, seen: Collection[Hashable] = ()) -> list[Finding]:
        """The incidents in the window, but for those that an earlier search has `seen` just as they are."""
        self._signals = [signal for signal in self._signals if signal.extent and signal.extent.overlaps(window)]
        groups = {
            (group.window, self._traces.count(group.window), *(each.id for each in group.anomalies)): group
            for group in incidents.group(*self._find(window))
        }
        self.seen = set(groups)
        changed = [group for key, group in groups.items() if key not in seen]
        return [finding for finding in self._rank_each(changed, METHOD) if finding.incident.causes]

    def given(self, window: Window) -> list[Finding]:
        """The causes in a window where no detector saw anything."""
        return [finding for finding in self._rank_given(window, METHOD) if finding.incident.causes]
