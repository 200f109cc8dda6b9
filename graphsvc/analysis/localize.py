"""From a table of a KPI to a cube, and from that to the slices that explain its change."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphsvc.analysis.localize_dimensions import choose_dimensions
from graphsvc.analysis.localize_table import KpiTable
from graphsvc.analysis.localize_totals import drop_totals
from graphsvc.model.errors import InputError, UsageError
from graphsvc.model.forest import Floats, Ints, Mask, combine, first_rows
from graphsvc.model.slices import Localization
from graphsvc.model.window import TimeLike
from graphsvc.rca import slices
from graphsvc.rca.slices.cube import Cube, divide
from graphsvc.rca.slices.forecast import forecast as forecast_from

log = logging.getLogger("graphsvc")

MAX_DIMENSIONS = 12  # each one doubles the cuboids to search
HISTORY_CELLS = 20_000_000  # steps times leaves; older steps are left out
MIN_STEPS = 4  # kept however many leaves there are
ROUNDS_APART = 10  # times as far as a round lasts


def localize(
    table: Any,
    measure: str,
    forecast: str | None = None,
    per: str | None = None,
    per_forecast: str | None = None,
    time: str | None = None,
    at: TimeLike | None = None,
    dimensions: Sequence[str] | str | None = None,
    method: str = "auto",
    **options: Any,
) -> Localization:
    """Find the slices of a KPI that explain its change. `table` is a DataFrame, a file or a binary stream.

    The KPI is the sum of the column `measure`, divided by that of `per` if given. It is held against the columns
    `forecast` and `per_forecast`, or else against a forecast from the rows whose `time` is before `at`, which defaults
    to the last time. `dimensions` defaults to the other columns, without measures and ids. `options` go to the method.
    """
    if forecast is None and time is None:
        raise UsageError("name a forecast column, or a time column to forecast from")
    if at is not None and time is None:
        raise UsageError("a time to look at needs a time column")
    if (per_forecast is not None) != (per is not None and forecast is not None):
        raise UsageError("a ratio with forecasts needs four columns: measure, forecast, per and per_forecast")
    kpi = KpiTable(table)
    roles = {"actual": measure, "forecast": forecast, "per_actual": per, "per_forecast": per_forecast}
    columns = {role: kpi.column(name) for role, name in roles.items() if name is not None}
    time = None if time is None else kpi.column(time)
    drop_totals(kpi, columns["actual"], time)
    taken = {*columns.values(), time, time and kpi.date_column(time)}
    rows, steps = _moments(kpi, time, at, taken, with_past=forecast is None)
    measures = {role: kpi.numbers(column)[rows] for role, column in columns.items()}

    if dimensions is None:
        others = {column: kpi.dimension(column, rows) for column in kpi.columns if column not in taken}
        chosen = choose_dimensions(others, steps)
        if left_out := [column for column in others if column not in chosen]:
            log.warning(
                "%s: not dimensions, as they look like measures, ids or dates: %s", kpi.name, ", ".join(left_out)
            )
    else:
        named = [kpi.column(name) for name in ([dimensions] if isinstance(dimensions, str) else dimensions)]
        if both := taken.intersection(named):
            raise UsageError(f"{both.pop()!r} can't be a dimension as well as a measure or the time")
        chosen = {column: kpi.dimension(column, rows) for column in named}
    if not chosen:
        raise UsageError(f"{kpi.name}: there is no column to slice by; name the dimensions")
    chosen = {column: each for column, each in chosen.items() if len(each.text) > 1} or chosen
    if len(chosen) > MAX_DIMENSIONS:
        raise UsageError(f"{kpi.name}: too many dimensions, {len(chosen)}; name at most {MAX_DIMENSIONS} of them")

    leaf = combine(*(dimension.codes for dimension in chosen.values()))
    arrays, known = _per_leaf(measures, leaf, steps)
    if not known.any():
        raise InputError(f"{kpi.name}: no leaf has a number in {' and '.join(map(repr, columns.values()))}")
    if not known.all():
        log.warning("%s: left out %d of %d leaves, which lack a number", kpi.name, (~known).sum(), len(known))
        arrays = {role: array[..., known] for role, array in arrays.items()}
    members = first_rows(leaf)[known]
    codes = np.array([dimension.codes[members] for dimension in chosen.values()]).T
    cube = Cube(list(chosen), [dimension.values() for dimension in chosen.values()], codes, **arrays)
    return slices.search(cube, method, **options)


def _moments(
    kpi: KpiTable, time: str | None, at: TimeLike | None, taken: set[str | None], with_past: bool
) -> tuple[Mask | slice, Ints]:
    """The rows that count, and the number of each one's time. The last is `at`: what follows it is never seen."""
    if time is None:
        return slice(None), np.zeros(len(kpi), dtype=np.int64)
    steps, now, times = kpi.steps(time, at)
    if (rounds := _rounds(times)) is not None:
        others = {column: kpi.dimension(column, slice(None)) for column in kpi.columns if column not in taken}
        leaves = (each.codes for each in choose_dimensions(others, steps).values())
        if combine(rounds[steps], *leaves).max() + 1 == len(steps):  # each round has each leaf once
            steps, now = rounds[steps], int(rounds[now])
    if with_past and now == 0:
        raise UsageError(f"{kpi.name}: there is no earlier time in {time!r} to forecast from")
    first = 0 if with_past else now
    rows = (steps >= first) & (steps <= now)
    return rows, steps[rows] - first


def _rounds(times: NDArray[Any]) -> Ints | None:
    """The number of each time's burst, if they come in short ones, as when a poll takes a moment to go round."""
    gaps = np.diff(times)
    starts = np.r_[True, gaps > gaps.max(initial=0) / ROUNDS_APART]
    lengths = times[np.r_[starts[1:], True]] - times[starts]
    is_bursty = not starts.all() and lengths.max() * ROUNDS_APART < gaps[starts[1:]].min()
    return np.cumsum(starts) - 1 if is_bursty else None


def _per_leaf(measures: dict[str, Floats], leaf: Ints, steps: Ints) -> tuple[dict[str, Floats], Mask]:
    """The cube's arrays, and the leaves that are known now. A leaf with no row is 0, but an empty cell is a gap."""
    leaves, now = int(leaf.max()) + 1, int(steps.max())
    past = min(now, max(HISTORY_CELLS // leaves, MIN_STEPS))
    recent = steps >= now - past
    cell = ((steps - (now - past)) * leaves + leaf)[recent]
    sums = {
        role: np.bincount(cell, values[recent], (past + 1) * leaves).reshape(past + 1, leaves).astype(float, copy=False)
        for role, values in measures.items()
    }
    known = np.logical_and.reduce([np.isfinite(each) for each in sums.values()])
    arrays = {role: each[-1] for role, each in sums.items()}
    if past:
        for role, each in sums.items():
            history, prefix = _fill_gaps(each[:-1], known[:-1]), role.removesuffix("actual")
            arrays |= {f"{prefix}history": history, f"{prefix}forecast": forecast_from(history)}
        return arrays, known[-1] & known[:-1].any(axis=0)
    return arrays, known[-1]


def _fill_gaps(history: Floats, known: Mask) -> Floats:
    """A gap takes the leaf's last known value, or its mean if there is none yet."""
    if known.all():
        return history
    mean = divide(np.where(known, history, 0).sum(axis=0), known.sum(axis=0))
    last = np.maximum.accumulate(np.where(known, np.arange(len(history))[:, None], -1), axis=0)
    return np.where(last < 0, mean, np.take_along_axis(history, last, axis=0))
