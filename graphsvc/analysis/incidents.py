"""Which anomalies make one incident."""

from collections.abc import Sequence
from typing import NamedTuple

from graphsvc.detect.spans import SLACK_NS
from graphsvc.model.diagnosis import Anomaly, Cause
from graphsvc.model.recording import RunAnomaly
from graphsvc.model.window import MINUTE, Window

REQUEST_DETECTORS = ("spans", "traces", "logs")  # they watch the same requests, so they see the same faults
LEAST_SCORE = 0.5  # what an episode at the threshold scores if one service has all the blame
MOST_WIDENING_NS = 5 * MINUTE  # a metric that deviates for much longer than the requests is about something else


class Group(NamedTuple):
    window: Window
    anomalies: list[Anomaly]  # the first one opened it


def group(leading: Sequence[Anomaly], following: Sequence[Anomaly]) -> list[Group]:
    """In time order. A follower widens the one group that it overlaps, but never makes two of them one.

    A recorded run's window is exact, and stays as it is.
    """
    groups = [Group(each.window, [each]) for each in leading if each.detector not in REQUEST_DETECTORS]
    groups += _join([each for each in leading if each.detector in REQUEST_DETECTORS])
    led = [each.window for each in groups]
    for follower in following:
        overlapped = [number for number, window in enumerate(led) if window.overlaps(follower.window)]
        for number in overlapped:
            groups[number].anomalies.append(follower)
        if not overlapped:
            groups.append(Group(follower.window, [follower]))
        elif len(overlapped) == 1 and not isinstance((only := groups[overlapped[0]]).anomalies[0], RunAnomaly):
            groups[overlapped[0]] = Group(_widened(only.window, follower.window), only.anomalies)
    return sorted(groups, key=lambda each: each.window)


def is_noise(anomalies: Sequence[Anomaly], causes: Sequence[Cause]) -> bool:
    """Whether only spans or logs raised the alarm, and so barely that no service stands out, as after a pause."""
    is_unconfirmed = all(each.detector in ("spans", "logs") for each in anomalies)
    return is_unconfirmed and all(cause.score < LEAST_SCORE for cause in causes)


def _join(anomalies: list[Anomaly]) -> list[Group]:
    groups: list[Group] = []
    for each in sorted(anomalies, key=lambda each: (each.window, each.detector)):
        if groups and each.window.start_ns <= groups[-1].window.end_ns + SLACK_NS:
            groups[-1] = Group(Window.spanning([groups[-1].window, each.window]), [*groups[-1].anomalies, each])
        else:
            groups.append(Group(each.window, [each]))
    return groups


def _widened(window: Window, by: Window) -> Window:
    start, end = window.start_ns, window.end_ns
    earlier, later = start - by.start_ns, by.end_ns - end
    return Window(start - earlier * (0 < earlier <= MOST_WIDENING_NS), end + later * (0 < later <= MOST_WIDENING_NS))
