"""Many incidents on one axis of time, in a lane for each first cause."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from graphsvc.model.diagnosis import Incident
from graphsvc.model.window import MINUTE, Window, to_ns
from graphsvc.report.scales import time_ticks

MOST_LANES = 8


@dataclass(frozen=True)
class Lanes:
    """Places and widths are percentages of the axis."""

    marks: dict[str, list[tuple[Incident, float, float]]]
    ticks: list[tuple[float, str]]


def window_of(incident: Incident) -> Window:
    return Window(to_ns(incident.start), to_ns(incident.end))


def lay_out_lanes(incidents: Sequence[Incident]) -> Lanes:
    """The first incident's cause and the most frequent ones get lanes of their own. There must be an incident."""
    windows = list(map(window_of, incidents))
    first, last = min(each.start_ns for each in windows), max(each.end_ns for each in windows)
    margin = max((last - first) // 20, MINUTE)
    axis = Window(first - margin, last + margin)

    def place(time_ns: int) -> float:
        return 100 * (time_ns - axis.start_ns) / (axis.end_ns - axis.start_ns)

    names = [incident.causes[0].name if incident.causes else "no cause found" for incident in incidents]
    ranked = list(dict.fromkeys([names[0], *(name for name, _ in Counter(names).most_common())]))
    marks: dict[str, list[tuple[Incident, float, float]]] = {name: [] for name in ranked[:MOST_LANES]}
    for incident, window, name in zip(incidents, windows, names, strict=True):
        lane = name if name in marks else "other causes"
        left = place(window.start_ns)
        marks.setdefault(lane, []).append((incident, left, place(window.end_ns) - left))
    return Lanes(marks, [(place(time), label) for time, label in time_ticks(axis).items() if place(time) < 90])
