"""Which stored incident a finding continues. It is settled inside one write, so processes and restarts all agree."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from graphsvc.analysis.feedback import FALSE_ALARM
from graphsvc.analysis.findings import GIVEN, WATCH, Finding, derived_from, diagnosis_id, plan_diagnoses, widen
from graphsvc.analysis.history import verdicts_on
from graphsvc.detect.spans import SLACK_NS
from graphsvc.model.window import LATEST, MINUTE, SECOND, Window
from graphsvc.store import Change, Reader, Store
from graphsvc.store.schema import ANOMALY, DIAGNOSIS

RELAPSE_NS = 2 * MINUTE  # the same cause again within this is the same incident
DRIFT_NS = MINUTE  # how far an incident's edge may move as its data arrives
SETTLED_NS = 20 * SECOND  # of data, after which the first cause isn't a guess

_SOURCES = """UNWIND $ids AS wanted MATCH (:Diagnosis {id: wanted})-[:WAS_DERIVED_FROM]->(a:Anomaly)
RETURN DISTINCT a.id AS id"""

Row = dict[str, Any]


def follow(
    store: Store, searched: Window, findings: list[Finding], on_planned: Callable[[list[Finding]], None]
) -> list[Finding]:
    """Store what a search found, and return the incidents that this very call opened.

    `on_planned` gets them before they are stored, and again each time that the store starts the write over.
    """
    opened: list[Finding] = []

    def plan(reader: Reader) -> Change:
        change, opened[:] = _plan(reader, searched, findings)
        on_planned(opened)
        return change

    if findings:
        store.write(plan)
    return opened


def stored_among(store: Store, ids: list[str]) -> set[str]:
    """Asked inside a write, which waits for the last one of a process that has just died."""
    found: set[str] = set()

    def plan(reader: Reader) -> Change:
        found.update(reader.nodes(DIAGNOSIS, ids, columns=("id",))["id"].to_pylist())
        return Change()

    store.write(plan)
    return found


def _plan(reader: Reader, searched: Window, findings: list[Finding]) -> tuple[Change, list[Finding]]:
    since = min(finding.window.start_ns for finding in findings) - RELAPSE_NS
    rows = reader.nodes(DIAGNOSIS, within=("end_ns", since, LATEST)).to_pylist()
    stored = {row["id"]: row for row in rows if row["method"] == WATCH}
    verdicts = verdicts_on(reader, list(stored.values()))
    dismissed = {
        id: _leading_signal(json.loads(row["incident"])) for id, row in stored.items() if verdicts[id] == FALSE_ALARM
    }
    parts = _assign(findings, stored, dismissed, searched)
    whole, cut = [], []
    for id, own in parts.items():
        row = stored.get(id)
        if row and all(_is_given(each) for each in own):
            continue
        window = Window.spanning([each.window for each in own] + ([_window(row)] if row else []))
        # A search that saw only part of an incident knows less about its causes than the one that saw it begin.
        if row and (row["start_ns"] < searched.start_ns or row["end_ns"] > searched.end_ns + DRIFT_NS):
            cut += [(row, window)] if window != _window(row) else []
        else:
            whole.append(_joined(id, window, own))
    change = plan_diagnoses(reader, whole)
    for row, window in cut:
        widen(change, row, window)
    change.delete(ANOMALY, _outgrown(reader, whole))
    return change, [finding for finding in whole if finding.incident.id not in stored]


def _assign(
    findings: list[Finding], stored: dict[str, Row], dismissed: dict[str, str | None], searched: Window
) -> dict[str, list[Finding]]:
    """The findings by the id of their incident. `dismissed` has the leading signal of each false alarm."""
    known, parts = dict(stored), dict[str, list[Finding]]()
    for finding in sorted(findings, key=lambda each: each.window):
        cause = finding.incident.causes[0].name
        continued = [
            row
            for id, row in known.items()
            if _continues(finding, row, searched) and not (id in dismissed and _is_news(finding, row, dismissed[id]))
        ]
        if continued:
            row = min(continued, key=lambda r: (r["causes"][0] != cause, r["id"] in dismissed, r["start_ns"], r["id"]))
        else:
            id = diagnosis_id(finding.window, WATCH, finding.run or cause)
            row = vars(finding.window) | {"id": id, "run": finding.run, "causes": [cause]}
        known[row["id"]] = row | vars(Window.spanning([_window(row), finding.window]))
        parts.setdefault(row["id"], []).append(finding)
    return parts


def _continues(finding: Finding, row: Row, searched: Window) -> bool:
    window = finding.window
    gap = max(window.start_ns - row["end_ns"], row["start_ns"] - window.end_ns)
    if finding.run != row["run"]:
        return False
    if finding.incident.causes[0].name == row["causes"][0]:
        return bool(gap <= RELAPSE_NS)
    # More data can change the first cause. But one that sets in well after the start, or takes over later, is news.
    if row["end_ns"] - row["start_ns"] > SETTLED_NS and _goes_on(finding, row):
        return False
    return bool(gap <= SLACK_NS and window.start_ns <= max(row["start_ns"], searched.start_ns) + DRIFT_NS)


def _is_news(finding: Finding, false_alarm: Row, signal: str | None) -> bool:
    """A false alarm may go on, but must not hide what comes after it, or what shows in another way."""
    incident = finding.incident
    is_same = incident.causes[0].name == false_alarm["causes"][0] and _leading_signal(incident.to_dict()) == signal
    is_apart = finding.window.start_ns > false_alarm["end_ns"] + SLACK_NS
    return is_apart or (_goes_on(finding, false_alarm) and not is_same)


def _goes_on(finding: Finding, row: Row) -> bool:
    return bool(finding.window.end_ns > row["end_ns"] + SECOND)


def _leading_signal(incident: dict[str, Any]) -> str | None:
    return next((each["signal"] for each in incident["causes"][0]["evidence"]), None)


def _joined(id: str, window: Window, parts: list[Finding]) -> Finding:
    """The longest part speaks for all."""
    main = max(parts, key=lambda each: each.window.end_ns - each.window.start_ns)
    incident = replace(main.renamed(id).incident, start=window.start, end=window.end)
    anomalies = {anomaly.id: anomaly for part in parts for anomaly in part.anomalies}
    return Finding(incident, window, list(anomalies.values()), main.run, is_watched=True, models=main.models)


def _outgrown(reader: Reader, findings: list[Finding]) -> list[str]:
    """The anomalies that only earlier states of these incidents rested on."""
    if not (ids := [finding.incident.id for finding in findings]):
        return []
    earlier = set(reader.read(_SOURCES, ANOMALY.columns("id"), ids=ids)["id"].to_pylist())
    earlier -= {anomaly.id for finding in findings for anomaly in finding.anomalies}
    return sorted(earlier - {row["anomaly"] for row in derived_from(reader, list(earlier)) if row["id"] not in ids})


def _is_given(finding: Finding) -> bool:
    return finding.anomalies[0].detector == GIVEN


def _window(row: Row) -> Window:
    return Window(row["start_ns"], row["end_ns"])
