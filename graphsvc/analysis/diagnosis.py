"""From the store to anomaly windows, from a window to its subgraph, and from that to causes."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from graphsvc import rca
from graphsvc.analysis import incidents, slices
from graphsvc.analysis.feedback import Verdicts
from graphsvc.analysis.findings import (
    GIVEN,
    Finding,
    detected_earlier,
    diagnosis_id,
    plan_anomalies,
    plan_diagnoses,
    with_earlier_ids,
)
from graphsvc.analysis.signals import SIGNALS
from graphsvc.analysis.signals.activities import Activities
from graphsvc.analysis.signals.base import Request
from graphsvc.analysis.signals.recordings import Recordings
from graphsvc.analysis.signals.spans import MAX_SUBGRAPH_SPANS
from graphsvc.model.diagnosis import Anomaly, Incident
from graphsvc.model.errors import UsageError
from graphsvc.model.progress import Progress
from graphsvc.model.recording import RunAnomaly, Symptom
from graphsvc.model.spans import SPANS
from graphsvc.model.subgraph import Subgraph
from graphsvc.model.window import ALL_TIME, EARLIEST, LATEST, Window
from graphsvc.rca import recording, showing, story
from graphsvc.store import Store

log = logging.getLogger("graphsvc")


class Analysis:
    """One request's work, inside a session of the store."""

    def __init__(self, store: Store, progress: Progress, run: str | Path | None = None) -> None:
        """`run` limits the work to one recorded run."""
        self._store, self._progress = store, progress
        request = Request(store, progress, run)
        self._traces, self._baselines, self._models = request.traces, request.baselines, request.models
        self._runs, self._only_run = request.runs, None if run is None else request.runs[0].id
        self._signals = [signal(request) for signal in SIGNALS]
        # A run has nothing to do with the traces or documents of its time, but metrics may be of its host.
        self._for_runs = [each for each in self._signals if isinstance(each, Recordings) or not each.leads]

    @property
    def extent(self) -> Window | None:
        """The times that the store's data covers."""
        extents = [signal.extent for signal in self._signals if signal.extent]
        return Window.spanning(extents) if extents else None

    def detect(self, window: Window) -> list[Anomaly]:
        leading, following = self._search(window)
        return sorted(leading + following, key=lambda anomaly: anomaly.window)

    def diagnose(self, window: Window, method: str, trace_id: str | None) -> list[Incident]:
        rca.ranker(method)  # refuses an unknown one before any long work
        is_open = window.start_ns == EARLIEST or window.end_ns == LATEST
        if trace_id is not None and self._only_run:
            raise UsageError("diagnose a trace or a run, but not both")
        if trace_id is not None:
            window, spans = self._traces.one(trace_id)
            findings = [self._rank(Subgraph(window, spans), [_given(window)], window, method, trace_id)]
        elif is_open or self._traces.count(window) > MAX_SUBGRAPH_SPANS:  # one fault is unlikely to fill so much
            earlier = detected_earlier(self._store, window, method)
            findings = with_earlier_ids(list(self._rank_each(incidents.group(*self._search(window)), method)), earlier)
        else:
            self._progress("Ranking causes", None)
            self._warn_if_empty(window)
            findings = list(self._rank_given(window, method))
        explained = [finding for finding in findings if finding.incident.causes]
        cleared = [finding.incident.id for finding in findings if not finding.incident.causes]
        self._store.write(partial(plan_diagnoses, findings=explained, cleared=cleared))
        return [finding.incident for finding in explained]

    def _search(self, window: Window) -> tuple[list[Anomaly], list[Anomaly]]:
        """Find the anomalies, and store them."""
        self._warn_if_empty(window)
        leading, following = self._find(window)
        if not leading:
            self._warn_if_only_documents()
        self._store.write(partial(plan_anomalies, searched=window, anomalies=leading + following, run=self._only_run))
        return leading, following

    def _find(self, window: Window) -> tuple[list[Anomaly], list[Anomaly]]:
        """The anomalies of the signals that lead, and the others. It only reads."""
        verdicts, leading, following = Verdicts.read(self._store), list[Anomaly](), list[Anomaly]()
        for signal in [each for each in self._for_runs if each.leads] if self._only_run else self._signals:
            found = (anomaly for anomaly in signal.detect(window) if not verdicts.dismiss(anomaly.window))
            (leading if signal.leads else following).extend(found)
        return leading, following

    def _rank_given(self, window: Window, method: str) -> Iterator[Finding]:
        """Each run in the window is explained by itself: by its own anomalies there, or else by what it did."""
        found = [
            a for signal in self._for_runs if signal.leads for a in signal.detect(window) if isinstance(a, RunAnomaly)
        ]
        for run in (run for run in self._runs if run.window.overlaps(window)):
            asked = RunAnomaly(**vars(_given(window)), run=run.id, symptom=Symptom.GIVEN)
            own = [replace(each, window=window, detector=GIVEN) for each in found if each.run == run.id]
            anomaly = min([*own, asked], key=lambda each: list(Symptom).index(each.symptom))
            yield self._rank(self._subgraph(window, [anomaly]), [anomaly], window, method)
        if not self._only_run:
            yield self._rank(self._subgraph(window, []), [_given(window)], window, method)

    def _rank_each(self, groups: list[incidents.Group], method: str) -> Iterator[Finding]:
        total = self._traces.count(ALL_TIME)
        for done, (window, anomalies) in enumerate(groups):
            self._progress("Ranking causes", done / len(groups))
            # A window that is a small part of the store barely moves the baseline, which is robust.
            suspect = None if 20 * self._traces.count(anomalies[0].window) <= total else anomalies[0].window
            finding = self._rank(self._subgraph(window, anomalies), anomalies, suspect, method)
            if method == "auto" and incidents.is_noise(anomalies, finding.incident.causes):
                finding = replace(finding, incident=replace(finding.incident, causes=[]))
            yield finding

    def _subgraph(self, window: Window, anomalies: list[Anomaly]) -> Subgraph:
        subgraph = Subgraph(window, SPANS.empty_table())
        for signal in self._for_runs if anomalies and isinstance(anomalies[0], RunAnomaly) else self._signals:
            subgraph = signal.extend(subgraph, anomalies)
        return subgraph

    def _rank(
        self,
        subgraph: Subgraph,
        anomalies: list[Anomaly],
        suspect: Window | None,
        method: str,
        trace_id: str | None = None,
    ) -> Finding:
        window, normal = subgraph.window, self._baselines.normal(outside=suspect)
        causes = rca.rank(subgraph, normal, method)
        if method == "auto" and trace_id is None and len(subgraph.spans):
            causes = slices.explain(self._store, self._traces, window, causes)
        run = subgraph.episode.anomaly.run if subgraph.episode else None
        id, summary = diagnosis_id(window, method, trace_id or run), rca.summarize(causes)
        if subgraph.episode and causes and method == "auto":
            summary = recording.summarize(subgraph.episode, causes[0])
        path = story.path(subgraph, normal.baseline, causes)
        query, confidence = showing.query(subgraph, causes, path, id), story.confidence(causes)
        incident = Incident(id, window.start, window.end, summary, method, causes, confidence, path, query)
        return Finding(incident, window, anomalies, run, models=dict(self._models.used))

    def _warn_if_empty(self, window: Window) -> None:
        if (extent := self.extent) is None:
            log.warning("the store %s holds nothing with times; load some data first", self._store.location)
        elif not extent.overlaps(window):
            log.warning("the store has nothing in that window; its data runs from %s", extent)

    def _warn_if_only_documents(self) -> None:
        if [type(signal) for signal in self._signals if signal.extent] == [Activities]:
            log.warning(
                "the store holds only PROV documents, in which a search finds only a slow activity among five or more "
                "runs of it; diagnose a window with --from and --to, or compare two runs with `graphsvc compare`"
            )


def _given(window: Window) -> Anomaly:
    return Anomaly(window, 1.0, GIVEN, "A window that was asked about.")
