"""Metrics as a signal. Each series is held against its level, and after training each machine against its detector."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from graphsvc.analysis.metrics import suspect
from graphsvc.analysis.metrics.curves import Curve
from graphsvc.analysis.metrics.deviations import far_from, largest, to_anomalies
from graphsvc.analysis.metrics.habits import without_habits
from graphsvc.analysis.metrics.levels import Level, level_for
from graphsvc.analysis.metrics.model import METRICS
from graphsvc.analysis.metrics.owners import Owners
from graphsvc.analysis.series import Feeds, History
from graphsvc.analysis.signals.base import Request
from graphsvc.model.diagnosis import Anomaly, Deviation
from graphsvc.model.subgraph import Subgraph
from graphsvc.model.window import Window

if TYPE_CHECKING:
    from graphsvc.analysis.metrics.learned import Watches

SEARCH_POINTS = 4096  # of each series in a page: about three days of minutes
WINDOW_POINTS = 1024  # beside a window that is asked about


class Metrics:
    leads = False

    def __init__(self, request: Request) -> None:
        self._request, self._feeds = request, Feeds(request.store)

    @property
    def extent(self) -> Window | None:
        return self._feeds.extent

    def detect(self, window: Window) -> list[Anomaly]:
        histories, found = self._feeds.histories(window, SEARCH_POINTS), list[Deviation]()
        for done, history in enumerate(histories):
            self._request.progress("Searching metrics for anomalies", done / len(histories))
            found += self._search(history, window, is_suspect=False)
        return to_anomalies(without_habits(found, histories, window))

    def extend(self, subgraph: Subgraph, anomalies: Sequence[Anomaly]) -> Subgraph:
        window = subgraph.window
        found = [each for anomaly in anomalies for each in anomaly.deviations if each.window.overlaps(window)]
        # A window that another signal opened may be too short for what a search finds.
        if not found or not all(anomaly.deviations for anomaly in anomalies):
            histories = self._feeds.histories(window, WINDOW_POINTS)
            closer = [each for history in histories for each in self._search(history, window, is_suspect=True)]
            seen = {each.series for each in closer}
            found = closer + [each for each in found if each.series not in seen]
        found = [each if each.service else self._owners.attribute(each) for each in found]
        return replace(subgraph, deviations=largest(found))

    def _search(self, history: History, window: Window, is_suspect: bool) -> Iterator[Deviation]:
        pages, watch = history.pages(window), None
        for page in pages:
            curves = history.read(history.around(page))
            far = [
                each for curve in curves for each in self._against_level(curve, page, is_suspect and len(pages) == 1)
            ]
            yield from far
            if self._watches and (watch := watch or self._watches.find(history.feed.id, curves)):
                # A level gives sharper edges than a score, which lingers.
                learned = watch.deviations(curves, page)
                yield from (each for each in learned if not any(each.window.overlaps(one.window) for one in far))

    def _against_level(self, curve: Curve, window: Window, is_suspect: bool) -> list[Deviation]:
        trained = self._trained_levels.get(curve.series.id)
        if is_suspect:
            return suspect.in_window(curve, window, trained)
        level = level_for(curve.value, trained)
        return far_from(curve, level, window) if level else []

    @cached_property
    def _owners(self) -> Owners:
        return Owners.read(self._request.store)

    @cached_property
    def _trained_levels(self) -> dict[str, Level]:
        return model.levels if (model := self._request.models.find(METRICS)) else {}

    @cached_property
    def _watches(self) -> Watches | None:
        if not (model := self._request.models.find(METRICS)) or not model.machines:
            return None
        from graphsvc.analysis.metrics.learned import Watches

        return Watches(model)
