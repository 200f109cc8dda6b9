"""Changes in logs: new templates, bursts of errors, sequences that stop short or turn, and callees that fall silent.

Each step's share of the traces that could take it is held against its normal share. A fault changes steps in many
services, so each trace then names the one where its changes start, and a step keeps that part of its evidence.
"""

import math
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from graphsvc.detect.logs_normal import LogNormal, surprise
from graphsvc.detect.logs_steps import AGAIN, ANYWHERE, END, SILENCE, Flags, Integers, Step, Steps
from graphsvc.model.diagnosis import Anomaly
from graphsvc.model.logs import LogChange
from graphsvc.model.window import MINUTE, SECOND, Window

LEAST_RATIO = 3  # of the shares. Traffic alone moves them less.
LEAST_SURPRISE = 4.0  # nats
STRONG = 15.0  # nats that open an incident
BURST = 30 * SECOND
LASTING = 5  # bursts in a window
FRAMES = (MINUTE, 3 * MINUTE)  # the longer shows a fault that few requests meet
LONGEST_LULL = 2 * MINUTE
MOST_CHANGES, MOST_EXAMPLES = 20, 3
QUOTED = 120  # characters of a template


def changes(records: pa.Table, normal: LogNormal, window: Window) -> list[LogChange]:
    """The changes in the window, strongest first."""
    return _Search(records, normal).changes(window)


def strong_changes(records: pa.Table, normal: LogNormal, window: Window) -> list[LogChange]:
    """The strong changes in frames that overlap by half."""
    search, time = _Search(records, normal), records["time_ns"].to_numpy()
    time = time[(time >= window.start_ns) & (time < window.end_ns)]
    frames = [
        Window(max(start, window.start_ns), min(start + frame, window.end_ns))
        for frame in FRAMES
        for start in np.unique(time - time % (frame // 2)).tolist()
    ]
    return [change for frame in frames for change in search.changes(frame, STRONG)]


class _Search:
    def __init__(self, records: pa.Table, normal: LogNormal) -> None:
        self._steps = steps = Steps.of(records, normal.calls)
        self._usual, self._usual_reached = normal.expect(steps.names)
        # How often a known template appears at all follows the mix of requests, unless it is an error.
        is_ordered = np.array([name.after != ANYWHERE for name in steps.names], dtype=bool)
        self._is_telling = is_ordered | steps.is_error | (self._usual == 0)
        self._is_chronic = steps.is_error & np.array([name.then in normal.chronic for name in steps.names], dtype=bool)
        self._service = np.unique([name.service for name in steps.names], return_inverse=True)[1]

    def changes(self, window: Window, least: float = 0) -> list[LogChange]:
        steps, usual, usual_reached = self._steps, self._usual, self._usual_reached
        inside = np.flatnonzero((steps.time >= window.start_ns) & (steps.time < window.end_ns))
        taken, reached = steps.count(inside)
        evidence = surprise(taken, reached, usual, usual_reached)
        is_far = taken * usual_reached >= LEAST_RATIO * usual * reached
        changed = inside[(self._is_telling & is_far & (evidence >= LEAST_SURPRISE))[steps.step[inside]]]
        starts = changed[self._starts_here(changed)]
        troubled = steps.unit[inside[self._is_chronic[steps.step[inside]]]]
        found = []
        for step in np.unique(steps.step[starts]):
            own = starts[steps.step[starts] == step]
            strength = evidence[step] * self._observations(own, troubled) / taken[step]
            if strength >= least:
                found.append((-float(strength), steps.names[step], step, own))
        return [
            self._report(step, own, inside, int(taken[step]), int(reached[step]), -weakness)
            for weakness, _, step, own in sorted(found)[:MOST_CHANGES]
        ]

    def _starts_here(self, changed: Integers) -> Flags:
        """Which of the changed steps belong to the service where their trace's changes start.

        A caller's step spans the call, and so encloses the step of the callee that upset it. The start is therefore
        the step that began last among those that began before any was complete.
        """
        steps = self._steps
        units, unit = np.unique(steps.unit[changed], return_inverse=True)
        since, until, service = steps.since[changed], steps.until[changed], self._service[steps.step[changed]]
        first_complete = np.full(len(units), until.max(initial=0))
        np.minimum.at(first_complete, unit, until)
        order = np.argsort(since, kind="stable")
        order = order[since[order] <= first_complete[unit[order]]]
        latest = np.zeros(len(units), dtype=np.int64)
        np.maximum.at(latest, unit[order], np.arange(len(order)))
        return np.asarray(service == service[order[latest]][unit])

    def _observations(self, own: Integers, troubled: Integers) -> int:
        """Chronic errors come in bursts, so the traces that one burst hits count once, unless it lasts."""
        unit, time = self._steps.unit[own], self._steps.time[own]
        in_burst = np.isin(unit, troubled)
        bursts = np.unique((time[in_burst] - time.min()) // BURST)
        if len(bursts) >= LASTING:
            return len(np.unique(unit))
        return len(np.unique(unit[~in_burst])) + min(len(bursts), len(np.unique(unit[in_burst])))

    def _period(self, own: Integers, inside: Integers, ratio: float) -> Window:
        """The stretch that speaks most for the higher share. It leaves out the strays that are normal."""
        steps, time = self._steps, np.sort(self._steps.time[own])
        if ratio < math.inf:
            occasions = np.sort(
                steps.time[inside[steps.context[steps.step[inside]] == steps.context[steps.step[own[0]]]]]
            )
            excess = len(own) * (1 - 1 / ratio) * np.searchsorted(occasions, time) / len(occasions)
            gain = np.arange(len(own)) * math.log(ratio) - excess  # Poisson's log likelihood ratio, up to each time
            last = int(np.argmax(gain - np.minimum.accumulate(gain)))
            time = time[np.argmin(gain[: last + 1]) : last + 1]
        return Window(int(time[0]), int(time[-1]) + 1)

    def _report(
        self, step: int, own: Integers, inside: Integers, taken: int, reached: int, strength: float
    ) -> LogChange:
        steps = self._steps
        records, name, is_error = steps.records.take(steps.row[own]), steps.names[step], bool(steps.is_error[step])
        instances = [] if name.then == SILENCE else records["instance"].unique().to_pylist()
        traces = tuple(records["trace_id"].drop_null().unique()[:MOST_EXAMPLES].to_pylist())
        usual = float(self._usual[step] / self._usual_reached[step])
        against = f"a normal {usual:.1%}" if usual else "none normally"
        share = f"{taken:,} of {reached:,} {'traces' if traces else 'records'}"
        return LogChange(
            service=name.service,
            instance=instances[0] if len(instances) == 1 else None,
            description=f"{_describe(name, is_error)} in {share}, against {against}",
            observed=taken / reached,
            normal=usual,
            strength=strength,
            trace_ids=traces,
            window=self._period(own, inside, taken / reached / usual if usual else math.inf),
            is_error=is_error,
            silences=records.select(["time_ns", "trace_id"]).sort_by("time_ns") if name.then == SILENCE else None,
        )


def _describe(name: Step, is_error: bool) -> str:
    opening, after, then = map(_quoted, name[1:])
    if name.then == END:
        return f"its log stopped after {after}"
    if name.then == SILENCE:
        return f"it didn't log {opening} when that was due"
    return f"it logged {'the error ' * is_error}{then}" + ("" if name.after == ANYWHERE else f" after {after}")


def _quoted(text: str) -> str:
    template = text.removesuffix(AGAIN)
    return f'"{template[:QUOTED]}{"..." * (len(template) > QUOTED)}"' + " for the second time" * (template != text)


def to_anomalies(found: Iterable[LogChange]) -> list[Anomaly]:
    """One anomaly for each run of changes."""
    runs: list[tuple[Window, LogChange]] = []
    for change in sorted(found, key=lambda change: change.window):
        window, best = Window(change.window.start_ns, change.window.end_ns + SECOND), change
        if runs and window.start_ns < runs[-1][0].end_ns + LONGEST_LULL:
            before, earlier = runs.pop()
            window = Window(before.start_ns, max(before.end_ns, window.end_ns))
            best = max(earlier, change, key=lambda change: change.strength)
        runs.append((window, best))
    return [
        Anomaly(window, 1 - math.exp(-best.strength / STRONG), "logs", f"{best.service}: {best.description}")
        for window, best in runs
    ]
