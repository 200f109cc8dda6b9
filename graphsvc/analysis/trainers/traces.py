"""The models of traces: the baseline, the profile and TraceVAE."""

import logging
from dataclasses import asdict, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.analysis.models import Fitted
from graphsvc.analysis.traces import Traces
from graphsvc.analysis.trainers.job import Job, TooLittleDataError
from graphsvc.detect.baseline import CEILING_QUANTILE, Baseline
from graphsvc.detect.deviations import Deviations, Signal
from graphsvc.detect.episodes import EpisodeFinder
from graphsvc.detect.normal import BASELINE, PROFILE, TRACEVAE
from graphsvc.detect.profile import Profile
from graphsvc.detect.spans import hurt_by_incidents
from graphsvc.model.forest import Mask, SpanForest
from graphsvc.model.iris import iri
from graphsvc.model.spans import TRACE_IRI
from graphsvc.model.window import Window
from graphsvc.store.schema import TRACE

SAMPLE_SPANS = 250_000
FALSE_ALARM_SPANS = 50_000  # besides the sample, which could miss a short window
LEAST_TRACES = 100

log = logging.getLogger("graphsvc")


def train(job: Job) -> list[Fitted]:
    job.progress("Sampling traces", None)
    with job.store.session():
        stored, false_alarms = Traces(job.store), job.verdicts.false_alarms
        spans = stored.sample(job.window, spans=SAMPLE_SPANS)
        excused = [stored.sample(each, spans=FALSE_ALARM_SPANS // len(false_alarms)) for each in false_alarms]
    if not len(spans):
        return []
    sampled = pa.concat_tables(excused) if excused else spans.slice(0, 0)
    spans = pa.concat_tables([spans.filter(pc.invert(pc.is_in(spans["trace_id"], sampled["trace_id"]))), *excused])
    sample = SpanForest.from_table(spans)
    if (confirmed := _during(sample, job.verdicts.confirmed)).any():
        sample = _without(sample, confirmed)
    if not len(sample):
        raise TooLittleDataError("every trace is in a confirmed incident; load more, or widen --from and --to")
    baseline = Baseline.fit(sample.table)
    for each in filter(len, excused):
        baseline = _allowing(baseline, SpanForest.from_table(each))
    forest = _without_incidents(sample, baseline, _during(sample, false_alarms))
    traces = forest.trace.names
    if len(traces) < LEAST_TRACES:
        raise TooLittleDataError(
            f"training needs at least {LEAST_TRACES} normal traces and found {len(traces)}; "
            "load more, or widen --from and --to"
        )
    job.progress("Training on traces", None)
    from graphsvc.detect.tracevae import Config, TraceVAE

    config = Config.sized(job.options.size)
    tracevae = TraceVAE.fit(forest, config, seed=job.options.seed, progress=job.progress)
    profile = Profile.fit(forest)
    window = Window(int(forest.start[0]), int(forest.end.max()) + 1)
    counts = {"traces": len(traces), "spans": len(forest)}
    sources = {TRACE: [iri(TRACE_IRI, id) for id in traces]}
    return [
        Fitted(
            BASELINE, baseline.to_bytes(), window, {"traces": len(sample.trace.names), "spans": len(sample)}, sources
        ),
        Fitted(PROFILE, profile.to_bytes(), window, counts, sources, {"thresholds": profile.thresholds.tolist()}),
        Fitted(
            TRACEVAE, tracevae.to_bytes(), window, counts, sources, asdict(config) | {"threshold": tracevae.threshold}
        ),
    ]


def _without_incidents(forest: SpanForest, baseline: Baseline, excused: Mask) -> SpanForest:
    """The baseline stands incidents in its data, so it can keep them from the models that would learn them."""
    during = hurt_by_incidents(forest, baseline) & ~excused
    if not during.any():
        return forest
    log.warning(
        "left out %s of %s traces, which were slow or failed during anomalies", f"{during.sum():,}", f"{len(during):,}"
    )
    return _without(forest, during)


def _allowing(baseline: Baseline, false_alarm: SpanForest) -> Baseline:
    """The baseline would stand a false alarm like any incident, so each step is allowed what it did in one."""
    deviations, finder = Deviations.of(false_alarm, baseline), EpisodeFinder(baseline)
    finder.add(deviations, np.ones(len(false_alarm), dtype=bool))
    charges, normal = deviations.charges, baseline.normal.copy()
    for episode in finder.episodes():
        if (row := baseline.rows.get(episode.step)) is None:
            continue
        during = false_alarm.overlapping(episode.window) & (charges.step == charges.steps.index(episode.step))
        if episode.signal is Signal.LATENCY:
            name, seen = "ceiling", np.quantile(false_alarm.self_time[during], CEILING_QUANTILE)
        else:
            name, seen = "error_rate", charges.starts_error[during].mean()
        normal[name][row] = max(normal[name][row], seen)
    return replace(baseline, normal=normal)


def _during(forest: SpanForest, windows: list[Window]) -> Mask:
    """The traces that overlap any of the windows."""
    traces = np.zeros(len(forest.trace.names), dtype=bool)
    for window in windows:
        traces[forest.trace.codes[forest.overlapping(window)]] = True
    return traces


def _without(forest: SpanForest, traces: Mask) -> SpanForest:
    return SpanForest.from_table(forest.table.filter(~traces[forest.trace.codes]))
