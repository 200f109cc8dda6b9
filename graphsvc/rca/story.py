"""What an incident says beside its causes: a sentence, a confidence and the path to the cause."""

from collections import deque

from graphsvc.detect.baseline import Baseline
from graphsvc.model.diagnosis import Cause
from graphsvc.model.subgraph import Subgraph

GUESS = 0.3  # the most that an order of calls alone is worth
RIVAL = 0.5  # of the runner-up's score comes off the confidence
_FAULTS = {
    "cpu": "a CPU fault in",
    "memory": "a memory fault in",
    "network": "a network fault at",
    "errors": "errors in",
    "behaviour": "changed behaviour in",
}


def summarize(causes: list[Cause]) -> str:
    """One plain sentence."""
    if not causes:
        return "Nothing unusual was found."
    best = causes[0]
    what = f"{_FAULTS[best.fault]} " if best.fault in _FAULTS else ""
    where = f", on {best.instance} only" if best.instance not in (None, best.name) else ""
    reason = f": {best.evidence[0].description}" if best.evidence else ""
    return f"The most likely cause is {what}{best.name}{where}{reason}."


def confidence(causes: list[Cause]) -> float:
    """High where the first cause is strong and has no close rival."""
    if not causes:
        return 0.0
    lead = causes[0].score - RIVAL * (causes[1].score if len(causes) > 1 else 0)
    is_guess = all(each.signal == "last-call" for each in causes[0].evidence)
    return round(max(min(lead, GUESS if is_guess else 1), 0), 3)


def callers(subgraph: Subgraph, baseline: Baseline) -> dict[str, list[str]]:
    """Of each service or function, the busiest first. A service that is down has only its usual ones."""
    counts = subgraph.calls.group_by(["callee", "caller"], use_threads=False).aggregate([([], "count_all")]).to_pylist()
    counts.sort(key=lambda row: (-row["count_all"], row["caller"] or ""))
    found: dict[str, list[str]] = {}
    seen = [(row["caller"], row["callee"]) for row in counts]
    usual = [(step.service, step.callee) for step in baseline.rows if step.callee and len(subgraph.spans)]
    for caller, callee in dict.fromkeys([*seen, *usual, *subgraph.dependencies]):
        if caller not in (None, callee):
            found.setdefault(callee, []).append(caller)
    return found


def routes_to(name: str, callers: dict[str, list[str]]) -> dict[str, list[str]]:
    """A shortest path to `name` from itself and from all that depend on it, the nearest first."""
    routes, waiting = {name: [name]}, deque([name])
    while waiting:
        callee = waiting.popleft()
        for caller in callers.get(callee, ()):
            if caller not in routes:
                routes[caller] = [caller, *routes[callee]]
                waiting.append(caller)
    return routes


def path(subgraph: Subgraph, baseline: Baseline, causes: list[Cause]) -> list[str]:
    """From the nearest entry, where users see the symptom, to the first cause."""
    if not causes:
        return []
    known = callers(subgraph, baseline)
    routes = routes_to(causes[0].name, known)
    return next((route for name, route in routes.items() if name not in known), list(routes.values())[-1])
