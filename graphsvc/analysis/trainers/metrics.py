"""The model of metrics: a level for each series, and a detector for each fleet of machines with the same metrics."""

from __future__ import annotations

import logging
from collections import defaultdict
from dataclasses import replace

from graphsvc.analysis.metrics.curves import Curve
from graphsvc.analysis.metrics.deviations import far_from
from graphsvc.analysis.metrics.levels import FEWEST_POINTS, Level
from graphsvc.analysis.metrics.model import METRICS, Machine, MetricModel
from graphsvc.analysis.models import Fitted
from graphsvc.analysis.series import Feeds, History
from graphsvc.analysis.trainers.job import Job, TooLittleDataError
from graphsvc.model.window import ALL_TIME, Window
from graphsvc.store.schema import SERIES

PAGE_POINTS = 4096
MOST_PAGES = 5  # of each feed, the latest: two weeks of minutes
MOST_SAMPLES = 20_000_000  # of all feeds, unless that is under a page each

log = logging.getLogger("graphsvc")


def train(job: Job) -> list[Fitted]:
    levels: dict[str, Level] = {}
    normal: dict[str, list[Curve]] = {}
    with job.store.session():
        histories = Feeds(job.store).histories(job.window, PAGE_POINTS)
        for done, history in enumerate(histories):
            job.progress("Reading metrics", done / len(histories))
            if curves := _sample(job, history, MOST_SAMPLES // len(histories)):
                normal[history.feed.id] = _learn_levels(job, curves, levels)
    if not normal:
        return []
    if not levels:
        raise TooLittleDataError(
            f"training needs at least {FEWEST_POINTS} normal samples of a series, and no series has that many; "
            "load more, or widen --from and --to"
        )
    model = MetricModel(job.options.metric_method, levels, *_fit_fleets(job, normal, levels))
    if short := len(normal) - len(model.machines):
        log.warning(
            "too little history for the %s detector on %s of %s services and machines; only their levels count",
            *(model.method, f"{short:,}", f"{len(normal):,}"),
        )
    used = [curve for curves in normal.values() for curve in curves]
    window = Window(min(int(curve.time[0]) for curve in used), max(int(curve.time[-1]) for curve in used) + 1)
    counts = {"series": len(used), "samples": sum(map(len, used))}
    sources = {SERIES: list(levels)}
    settings = {"machines": len(model.machines), "fleets": len(model.fleets)}
    return [Fitted(replace(METRICS, method=model.method), model.to_bytes(), window, counts, sources, settings)]


def _sample(job: Job, history: History, most_samples: int) -> list[Curve]:
    """The latest pages, and the false alarms of any age, without the confirmed incidents."""
    pages = history.pages(job.window)[-min(max(most_samples // history.page_samples, 1), MOST_PAGES) :]
    curves = history.read(*pages, *job.verdicts.false_alarms) if pages else []
    return [curve[~curve.during(*job.verdicts.confirmed)] for curve in curves]


def _learn_levels(job: Job, curves: list[Curve], levels: dict[str, Level]) -> list[Curve]:
    """Add the curves' levels. Return the curves without the deviations that nobody called normal."""
    normal = []
    for curve in curves:
        if level := Level.fit(curve.value):
            level = levels[curve.series.id] = level.including(curve.value[curve.during(*job.verdicts.false_alarms)])
            normal.append(curve[~curve.during(*(each.window for each in far_from(curve, level, ALL_TIME)))])
    return [curve for curve in normal if len(curve)]


def _fit_fleets(
    job: Job, normal: dict[str, list[Curve]], levels: dict[str, Level]
) -> tuple[dict[str, Machine], list[bytes]]:
    from graphsvc.analysis.metrics.learned import Watch, frame_of
    from graphsvc.detect.metrics.detector import MetricDetector

    options, machines, detectors = job.options, {}, list[bytes]()
    fleets = defaultdict(list)
    for feed, curves in normal.items():
        fleets[tuple(curve.series.column for curve in curves)].append(feed)
    for done, feeds in enumerate(fleets.values()):
        job.progress("Training on metrics", done / len(fleets))
        framed = {feed: found for feed in feeds if (found := frame_of(normal[feed], levels, options.metric_method))}
        if not framed:
            continue
        detector = MetricDetector(options.metric_method, seed=options.seed, cluster=options.cluster)
        detector.fit({feed: frame for feed, (frame, _) in framed.items()}, progress=job.progress)
        for feed, (frame, step) in framed.items():
            columns = {curve.series.id: curve.series.column for curve in normal[feed]}
            machine = Machine(len(detectors), step, columns)
            machines[feed] = Watch(detector, feed, machine, levels).calibrated(frame, job.verdicts.false_alarms).machine
        detectors.append(detector.to_bytes())
    return machines, detectors
