"""The default: every signal that the subgraph has votes for its suspects, and the votes add up.

A vote is as strong as its signal is specific. Time and errors that a service adds itself point at it directly. Most
metrics also move in the services that only suffer a fault, so they mainly confirm.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from graphsvc.detect.deviations import Deviations, Signal
from graphsvc.detect.episodes import EpisodeFinder
from graphsvc.detect.logs import STRONG
from graphsvc.detect.normal import Normal
from graphsvc.detect.traces import FlaggedTraces, TraceDetector
from graphsvc.model.diagnosis import Cause, Deviation, Evidence
from graphsvc.model.forest import Mask
from graphsvc.model.subgraph import Subgraph
from graphsvc.model.window import format_time, to_datetime
from graphsvc.rca import (
    activities,
    cut_short,
    error_origin,
    logs,
    metrics,
    recording,
    self_time,
    silence,
    story,
    tracevae,
    trouble,
)
from graphsvc.rca.blame import to_causes
from graphsvc.rca.metrics_roles import fault, is_harmful, is_standing
from graphsvc.rca.trouble import FEW_TRACES, count_traces
from graphsvc.rca.votes import CERTAIN, RESOURCES, Vote, count

DECISIVE = 0.4  # a score that the trained detector, which takes seconds to load, is not asked to confirm
VICTIM = 0.3  # what is left of the votes against a service that depends on a certain culprit
WIDESPREAD_ERRORS = 0.1  # of the traces: suspect even with no normal to compare with
# The most that a metric's vote counts beside spans. Memory also steps up by itself, as heaps and caches grow.
METRIC_VOTES: dict[str | None, float] = {"cpu": 0.6, "memory": 0.3}
SYMPTOM_VOTE = 0.1
HARMLESS_VOTE = 0.3  # the most for a metric that has done no visible harm
HALF_SIZE = 4.0  # in healthy reaches: a deviation that gets half of its vote
LONE_SIZE = 8.0  # for one replica to be named. Below that, the others may have only just escaped notice.
RELEASE_VOTE = 0.5  # for a suspect; releases are too common to accuse a service by themselves


def rank(subgraph: Subgraph, normal: Normal) -> list[Cause]:
    if subgraph.episode:
        return recording.rank(subgraph.episode, subgraph.deviations)
    inside = subgraph.forest.overlapping(subgraph.window)
    if not inside.any():
        return _without_spans(subgraph, normal)
    deviations = Deviations.of(subgraph.forest, normal.baseline)
    votes = trouble.votes(deviations, normal.baseline, inside)
    culprits = {vote.name for vote in votes if vote.strength >= CERTAIN}
    callers = story.callers(subgraph, normal.baseline) if culprits else {}
    victims = {name for culprit in culprits for name in story.routes_to(culprit, callers)} - culprits
    is_traced = any(vote.strength >= DECISIVE for vote in votes)
    strays = {each.service for each in subgraph.log_changes if is_traced and isinstance(each, logs.StrayChange)}
    absent = [*silence.votes(deviations.charges, normal.baseline, inside), *cut_short.votes(deviations, inside)]
    # A request that a culprit breaks never reaches the services that would have come next.
    votes += _excuse(absent, {vote.name for vote in absent if culprits} - culprits)
    votes += _excuse(_log_votes(subgraph, normal), victims | strays)
    votes += (_vote(cause, cause.score) for cause in subgraph.suspects)
    beside = _excuse(_metric_votes(subgraph, normal, {vote.name for vote in votes}), victims)
    if not votes or count(votes + beside)[0].score < DECISIVE:
        votes += _trace_votes(deviations, normal, inside)
    votes += beside
    votes += list(_release_votes(subgraph, votes))
    if (causes := count(votes)) or normal.baseline.knows_any(deviations.charges.steps):
        return causes
    return _uncompared(deviations, inside)


def _without_spans(subgraph: Subgraph, normal: Normal) -> list[Cause]:
    causes = [] if subgraph.slow_activities else metrics.rank(subgraph, normal)
    size = max((each.size for each in subgraph.deviations), default=0)
    sureness = _saturate(size, HALF_SIZE) * (1 if any(map(is_harmful, subgraph.deviations)) else HARMLESS_VOTE)
    votes = [_vote(cause, cause.score * sureness) for cause in causes]
    votes += (_vote(cause, cause.score) for cause in subgraph.suspects)
    return count([*votes, *_log_votes(subgraph, normal)]) or activities.rank(subgraph, normal)


def _log_votes(subgraph: Subgraph, normal: Normal) -> Iterator[Vote]:
    strongest = {change.service: change for change in sorted(subgraph.log_changes, key=lambda each: each.strength)}
    total = sum(change.strength for change in strongest.values())
    for cause in logs.rank(subgraph, normal):
        change = strongest[cause.name]
        # As with spans, blame that is spread over many services is likelier to be noise.
        strength = _saturate(change.strength, STRONG) * (1 + change.strength / total) / 2
        yield Vote(cause.name, strength, cause.evidence, "behaviour")


def _excuse(votes: Iterable[Vote], victims: set[str]) -> list[Vote]:
    """A fault shows in the logs and metrics of all that depend on it, though not in their use of resources."""
    return [
        replace(vote, strength=VICTIM * vote.strength) if vote.name in victims and vote.fault not in RESOURCES else vote
        for vote in votes
    ]


def _metric_votes(subgraph: Subgraph, normal: Normal, suspects: set[str]) -> Iterator[Vote]:
    """A series that deviates in many services at once shows what they share, so they share its vote."""
    sharing: dict[str, set[str | None]] = defaultdict(set)
    for each in subgraph.deviations:
        sharing[each.name].add(each.service)

    def strength(each: Deviation) -> float:
        weight = SYMPTOM_VOTE if is_standing(each) else METRIC_VOTES.get(fault(each), SYMPTOM_VOTE)
        weight = weight if each.service in suspects else min(weight, HARMLESS_VOTE)
        return weight * _saturate(each.size, HALF_SIZE) / len(sharing[each.name])

    by_owner: dict[str, list[Deviation]] = defaultdict(list)
    for each in sorted(subgraph.deviations, key=strength, reverse=True):
        by_owner[each.service or each.instance or each.name].append(each)
    forest = subgraph.forest
    for name, own in by_owner.items():
        alike = [each for each in own if fault(each) == fault(own[0])]
        cause = metrics.rank(replace(subgraph, deviations=alike), normal)[0]
        stands_out = cause.instance and own[0].size >= LONE_SIZE
        is_alone = stands_out and len(np.unique(forest.instance.codes[forest.service.is_in(name)])) > 1
        yield _vote(cause if is_alone else replace(cause, instance=None), strength(own[0]))


def _trace_votes(deviations: Deviations, normal: Normal, inside: Mask) -> Iterator[Vote]:
    """From the runs of traces that the trained detector flags."""
    if not (detector := TraceDetector.find(normal.models)):
        return
    forest, finder = deviations.charges.forest, EpisodeFinder(normal.baseline)
    flagged = FlaggedTraces(deviations.charges, detector.score(forest).anomalous)
    finder.add(flagged, flagged.entries)
    runs, sureness = finder.during(forest, flagged.entries)[Signal.TRACES], finder.sureness
    if count_traces(deviations, inside) <= FEW_TRACES:
        runs, sureness = inside, trouble.FEW_TRACES_SURENESS
    suspect = flagged.anomalous & (np.bincount(forest.trace.codes, runs) > 0)
    for cause in to_causes(tracevae.findings(detector, forest, suspect)):
        kind = "latency" if cause.evidence[0].signal == "slow-call" else "behaviour"
        yield Vote(cause.name, sureness * cause.score, cause.evidence, kind)


def _release_votes(subgraph: Subgraph, votes: list[Vote]) -> Iterator[Vote]:
    """In proportion to the suspicion that the service is under already."""
    scores = {cause.name: cause.score for cause in count(votes) if cause.kind == "service"}
    for release in subgraph.releases:
        if release.service in scores:
            when = format_time(to_datetime(release.time_ns).replace(microsecond=0))
            description = f"version {release.version} of {release.service} followed {release.previous} at {when}"
            yield Vote(release.service, RELEASE_VOTE * scores[release.service], [Evidence("version", description)])


def _uncompared(deviations: Deviations, inside: Mask) -> list[Cause]:
    """The window was held only against itself, which hides a fault that fills it."""
    charges, traces = deviations.charges, count_traces(deviations, inside)
    if count_traces(deviations, inside & charges.forest.failed) >= WIDESPREAD_ERRORS * traces:
        causes = to_causes(error_origin.findings(charges, None, inside), self_time.UNCOMPARED_CONFIDENCE)
        return [replace(cause, fault="errors") for cause in causes]
    causes = self_time.rank_uncompared(charges, inside)
    takes_most_time = causes and causes[0].score > self_time.UNCOMPARED_CONFIDENCE / 2
    return causes if takes_most_time or traces <= FEW_TRACES else []


def _vote(cause: Cause, strength: float) -> Vote:
    return Vote(cause.name, strength, cause.evidence, cause.fault, cause.instance, cause.kind)


def _saturate(amount: float, half: float) -> float:
    return amount / (amount + half)
