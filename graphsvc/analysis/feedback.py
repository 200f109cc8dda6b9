"""Operators' verdicts on windows. They are nodes of their own, so no later detection or training removes them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from graphsvc.analysis.findings import DIAGNOSIS_IRI
from graphsvc.model.diagnosis import ANOMALY_IRI
from graphsvc.model.errors import UsageError
from graphsvc.model.iris import digest
from graphsvc.model.window import ALL_TIME, EARLIEST, LATEST, Window
from graphsvc.store import Change, Reader, Store
from graphsvc.store.schema import ANOMALY, DIAGNOSIS, VERDICT
from graphsvc.store.types import with_times

VERDICT_IRI = "urn:graphsvc:verdict:"
CONFIRMED, FALSE_ALARM = "confirmed", "false-alarm"
LEAST_DISMISSED = 0.5  # of an anomaly. Its edges move as data arrives, but one that goes on far longer is news.

_STATED = VERDICT.columns("id", "start_ns", "end_ns", "verdict", "about")


@dataclass(frozen=True)
class Verdicts:
    """No two of these windows overlap."""

    confirmed: list[Window]
    false_alarms: list[Window]

    @classmethod
    def read(cls, reader: Reader, within: Window = ALL_TIME) -> Verdicts:
        found: dict[str, list[Window]] = {CONFIRMED: [], FALSE_ALARM: []}
        for row in reader.nodes(VERDICT, columns=("start_ns", "end_ns", "verdict")).drop_null().to_pylist():
            if _window(row).overlaps(within) and row["verdict"] in found:
                found[row["verdict"]].append(_shared(_window(row), within))
        return cls(sorted(found[CONFIRMED]), sorted(found[FALSE_ALARM]))

    def dismiss(self, window: Window) -> bool:
        """Whether an anomaly in this window is a known false alarm."""
        if any(window.overlaps(confirmed) for confirmed in self.confirmed):
            return False
        covered = [_length(_shared(window, each)) for each in self.false_alarms if each.overlaps(window)]
        return bool(covered) and sum(covered) >= LEAST_DISMISSED * _length(window)


def mark(store: Store, verdict: str, id: str | None, window: Window) -> None:
    """Give a verdict on the anomaly or incident with this id, or else on the window. It overrules earlier ones."""
    spelled = str(verdict).strip().lower().replace("_", "-").replace(" ", "-")
    if spelled not in (CONFIRMED, FALSE_ALARM):
        raise UsageError(f"the verdict must be {CONFIRMED} or {FALSE_ALARM}, not {verdict!r}")
    if id is not None and window != ALL_TIME:
        raise UsageError("give an id or a window to mark, but not both")
    if id is None and (window.start_ns == EARLIEST or window.end_ns == LATEST):
        raise UsageError("say what to mark: an id from `graphsvc detect` or `diagnose`, or both --from and --to")
    store.write(partial(_plan, verdict=spelled, name=id, window=window))


def _plan(reader: Reader, verdict: str, name: str | None, window: Window) -> Change:
    stored, about = reader.nodes(VERDICT), None
    earlier = stored.select(_STATED.names).to_pylist()
    if name is not None:
        about, window = _find(reader, name.strip(), earlier)
    rows = [{"verdict": verdict, "about": about} | vars(window)]
    for row in earlier:
        before = row | {"end_ns": min(row["end_ns"], window.start_ns)}
        after = row | {"start_ns": max(row["start_ns"], window.end_ns)}
        rows += [part for part in (before, after) if part["start_ns"] < part["end_ns"]]
    by_id = {VERDICT_IRI + digest(row["start_ns"], row["end_ns"]): row for row in rows}
    change = Change()
    change.delete(VERDICT, [row["id"] for row in earlier if row["id"] not in by_id])
    table = pa.Table.from_pylist([row | {"id": id} for id, row in by_id.items()], _STATED)
    change.put(VERDICT, with_times(table), stored)
    return change


def _find(reader: Reader, name: str, verdicts: list[dict[str, Any]]) -> tuple[str, Window]:
    """A false alarm's own node goes at the next detection, but its verdict still knows the id."""
    for node_type, prefix in ((ANOMALY, ANOMALY_IRI), (DIAGNOSIS, DIAGNOSIS_IRI)):
        id = prefix + name.lower().removeprefix(prefix)
        rows = reader.nodes(node_type, [id], columns=("start_ns", "end_ns")).to_pylist()
        if rows := rows or [row for row in verdicts if row["about"] == id]:
            return id, Window.spanning([_window(row) for row in rows])
    raise UsageError(f"the store has no anomaly or incident {name!r}; `graphsvc detect` and `diagnose` list their ids")


def _window(row: dict[str, Any]) -> Window:
    return Window(row["start_ns"], row["end_ns"])


def _shared(one: Window, other: Window) -> Window:
    return Window(max(one.start_ns, other.start_ns), min(one.end_ns, other.end_ns))


def _length(window: Window) -> int:
    return window.end_ns - window.start_ns
