"""Stored diagnoses, read back with what operators said about them."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from graphsvc.analysis.feedback import CONFIRMED, FALSE_ALARM, Verdicts
from graphsvc.analysis.findings import DIAGNOSIS_IRI, WATCH
from graphsvc.model.diagnosis import Cause, Evidence, Incident
from graphsvc.model.errors import UsageError
from graphsvc.model.window import EARLIEST, Window
from graphsvc.store import Reader, Store
from graphsvc.store.schema import DIAGNOSIS, VERDICT

_LISTED = ("id", "start_ns", "end_ns", "method", "causes", "run")


@dataclass(frozen=True)
class PastIncident:
    incident: Incident
    verdict: str | None

    def to_dict(self) -> dict[str, Any]:
        return self.incident.to_dict() | {"verdict": self.verdict}


def incidents(store: Store, window: Window, limit: int, offset: int) -> list[PastIncident]:
    """The diagnoses that overlap the window, latest first."""
    if limit < 0 or offset < 0:
        raise UsageError("the limit and the offset can't be negative")
    with store.session():
        started = ("start_ns", EARLIEST, window.end_ns)
        rows = store.nodes(DIAGNOSIS, within=started, columns=_LISTED).to_pylist()
        rows = _without_repeats([row for row in rows if row["end_ns"] > window.start_ns])
        rows.sort(key=lambda row: (row["start_ns"], row["id"]), reverse=True)
        return _read(store, [row["id"] for row in rows[offset : offset + limit]])


def incident(store: Store, id: str) -> PastIncident | None:
    """`id` is the whole id or its last part."""
    with store.session():
        return next(iter(_read(store, [DIAGNOSIS_IRI + id.strip().lower().removeprefix(DIAGNOSIS_IRI)])), None)


def _without_repeats(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A watched incident stands for other diagnoses that blame the same cause at the same time. Their ids work on."""
    kept, watched = [], defaultdict[tuple[Any, ...], list[Window]](list)
    for row in sorted(rows, key=lambda row: (row["method"] != WATCH, row["start_ns"], row["id"])):
        window, same = Window(row["start_ns"], row["end_ns"]), watched[row["run"], *(row["causes"] or [])[:1]]
        if row["method"] != "auto" or not any(map(window.overlaps, reversed(same))):
            kept.append(row)
            if row["method"] == WATCH:
                same.append(window)
    return kept


def _read(reader: Reader, ids: list[str]) -> list[PastIncident]:
    rows = reader.nodes(DIAGNOSIS, ids, columns=("id", "start_ns", "end_ns", "incident")).drop_null().to_pylist()
    verdicts = verdicts_on(reader, rows)
    found = {row["id"]: PastIncident(_parse(row["incident"]), verdicts[row["id"]]) for row in rows}
    return [found[id] for id in ids if id in found]


def verdicts_on(reader: Reader, diagnoses: list[dict[str, Any]]) -> dict[str, str | None]:
    """By id. An incident can outgrow the window that it had when it was marked."""
    verdicts = Verdicts.read(reader)
    named = {row["about"]: row["verdict"] for row in reader.nodes(VERDICT, columns=("about", "verdict")).to_pylist()}
    return {
        row["id"]: _verdict(verdicts, Window(row["start_ns"], row["end_ns"])) or named.get(row["id"])
        for row in diagnoses
    }


def _verdict(verdicts: Verdicts, window: Window) -> str | None:
    if any(window.overlaps(confirmed) for confirmed in verdicts.confirmed):
        return CONFIRMED
    return FALSE_ALARM if verdicts.dismiss(window) else None


def _parse(document: str) -> Incident:
    fields = json.loads(document)
    causes = [Cause(**each | {"evidence": [Evidence(**one) for one in each["evidence"]]}) for each in fields["causes"]]
    times = {name: datetime.fromisoformat(fields[name]) for name in ("start", "end")}
    return Incident(**fields | times | {"causes": causes})
