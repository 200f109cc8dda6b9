"""The curves, calls and source lines that show an incident of a recorded run."""

from dataclasses import replace

from graphsvc.analysis import recordings
from graphsvc.model.diagnosis import Incident
from graphsvc.model.illustration import Call, Curve, Illustration, Listing
from graphsvc.model.recording import LIBRARY_CODE, Recording, Resources
from graphsvc.model.window import SECOND, Window, to_ns
from graphsvc.rca.recording.suspects import SOURCE, totals
from graphsvc.store import Reader
from graphsvc.store.schema import DIAGNOSIS

CONTEXT_NS = 30 * SECOND  # drawn on either side of a window, at least
LISTED_LINES = 15


def illustrate(store: Reader, incident: Incident) -> Illustration | None:
    """None unless the incident is a stored diagnosis of a recorded run."""
    about = store.nodes(DIAGNOSIS, [incident.id], columns=("run",))["run"].drop_null().to_pylist()
    if not (runs := [run for run in recordings.runs(store) if run.id in about]):
        return None
    window = Window(to_ns(incident.start), to_ns(incident.end))
    recording = replace(recordings.read(store, runs[0]), calls=recordings.calls(store, runs[0], window))
    names = {id: each.name for id, each in recording.functions.items() if each.name != LIBRARY_CODE}
    counts: dict[tuple[str | None, str], int] = {}
    for row in totals(recording.calls, "calls", "caller", "callee"):
        if row["callee"] in names:
            ends = names.get(row["caller"]), names[row["callee"]]
            counts[ends] = counts.get(ends, 0) + max(row["total"], 1)  # a call that began earlier runs on
    best = incident.causes[0].name if incident.causes else None
    informant = next((caller for caller, callee in counts if callee == best and caller not in (None, best)), None)
    calls = [Call(*ends, count) for ends, count in counts.items()]
    return Illustration(
        incident, _curves(recording.resources, window), calls, informant, _listings(recording, incident)
    )


def _curves(resources: Resources, window: Window) -> list[Curve]:
    margin = max(CONTEXT_NS, window.end_ns - window.start_ns)
    shown = resources.during(Window(window.start_ns - margin, window.end_ns + margin))
    curves = []
    for title, unit, values, limits in (
        ("Memory", "bytes", resources.memory, resources.memory_limit),
        ("CPU", "cores", resources.cpu, resources.cpu_quota),
    ):
        if shown.any():
            limit = resources.at(limits, window.end_ns)
            near = limit if 0 < limit <= 2 * values[shown].max() else None  # a far limit would flatten the curve
            curves.append(Curve(title, unit, resources.time[shown].tolist(), values[shown].tolist(), limit=near))
    return curves


def _listings(recording: Recording, incident: Incident) -> list[Listing]:
    """The source of the first function among the causes."""
    busy = {row["callee"]: row["total"] for row in totals(recording.calls, "wall", "callee")}
    for cause in incident.causes:
        if namesakes := [each for each in recording.functions.values() if each.name == cause.name and each.source]:
            function = max(namesakes, key=lambda each: busy.get(each.id, -1))
            marked = [int(each.observed or 0) for each in cause.evidence if each.signal == SOURCE]
            lines = function.source.split("\n")
            first = max(min(max(marked, default=0) - function.line - LISTED_LINES // 2, len(lines) - LISTED_LINES), 0)
            place = function.file if function.cell is None else f"cell {function.cell}"
            title = f"{place}" if function.name.startswith("<") else f"{function.name}, in {place}"
            return [Listing(title, function.line + first, lines[first : first + LISTED_LINES], marked)]
    return []
