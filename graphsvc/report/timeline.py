"""Curves over time as SVG, with the incident's window shaded."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from markupsafe import Markup

from graphsvc.model.forest import Floats, Ints
from graphsvc.model.illustration import Curve
from graphsvc.model.window import Window
from graphsvc.report.markup import render
from graphsvc.report.scales import Unit, time_ticks, value_ticks

WIDTH, HEIGHT = 460, 132
LEFT, RIGHT, TOP, BOTTOM = 58, 422, 10, 110  # the plot's edges, with room for the labels around them
LEAST_SHARE = 1 / 3  # of its axis that a curve covers
THINNEST_WINDOW = 3.0  # so that an instant still shows


def draw_timelines(curves: Sequence[Curve], window: Window) -> list[Markup]:
    """The curves that have a value, on one axis of time. Those that it would squeeze share a shorter one."""
    known = [curve for curve in curves if np.isfinite(curve.values).any()]
    whole = _axis(known, window)
    is_brief = [_length(_axis([curve], window)) < LEAST_SHARE * _length(whole) for curve in known]
    close = _axis(list(compress(known, is_brief)), window)
    return [_draw(curve, window, close if brief else whole) for curve, brief in zip(known, is_brief, strict=True)]


def _axis(curves: Sequence[Curve], window: Window) -> Window:
    ends = [int(end(curve.times_ns)) for curve in curves for end in (np.min, np.max)]
    return Window(min([window.start_ns, *ends]), max([window.end_ns, window.start_ns + 1, *ends]))


def _length(axis: Window) -> int:
    return axis.end_ns - axis.start_ns


def _draw(curve: Curve, window: Window, span: Window) -> Markup:
    times, values = np.asarray(curve.times_ns, dtype=np.int64), np.asarray(curve.values, dtype=float)
    order = np.argsort(times, kind="stable")
    times, values = times[order], np.where(np.isfinite(values), values, np.nan)[order]
    stated = {"normal": curve.normal, "limit": curve.limit}
    levels = {name: value for name, value in stated.items() if value is not None and np.isfinite(value)}
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    ticks = value_ticks(min([low, *levels.values()]), max([high, *levels.values()]))
    unit = Unit.fitting(curve.unit, max(map(abs, [low, high, *levels.values()])))

    def x(time: Ints | int) -> Floats:
        return np.asarray(LEFT + (time - span.start_ns) / (span.end_ns - span.start_ns) * (RIGHT - LEFT))

    def y(value: Floats | float) -> Floats:
        return np.asarray(BOTTOM - (value - ticks[0]) / (ticks[-1] - ticks[0]) * (BOTTOM - TOP))

    start, end = float(x(window.start_ns)), float(x(window.end_ns))
    kept = extremes(x(times).astype(np.int64), values)
    line, dots = _paths(x(times[kept]), y(values[kept]))
    return render(
        "timeline.html",
        title=curve.title,
        unit=unit.name,
        peak=unit.quantity(high),
        size=(WIDTH, HEIGHT),
        edges=(LEFT, RIGHT, TOP, BOTTOM),
        window=(start, max(end - start, THINNEST_WINDOW)),
        value_ticks=[(float(y(tick)), unit.number(tick)) for tick in ticks],
        time_ticks=[(float(x(time)), label) for time, label in time_ticks(span).items()],
        levels=[
            (name, float(y(value)), Unit.fitting(curve.unit, abs(value)).quantity(value))
            for name, value in levels.items()
        ],
        line=line,
        dots=dots,
    )


def extremes(columns: Ints, values: Floats) -> Ints:
    """The first, last, lowest and highest row of each column of pixels, which draw the same line as all rows.

    Jugel et al., "M4: A Visualization-Oriented Time Series Data Aggregation", VLDB 2014.
    """
    starts = np.flatnonzero(np.diff(columns, prepend=columns[0] - 1))
    rows = []
    for start, part in zip(starts, np.split(values, starts[1:]), strict=True):
        rows += [start, start + len(part) - 1]
        if not np.isnan(part).all():
            rows += [start + np.nanargmin(part), start + np.nanargmax(part)]
    return np.unique(rows)


def _paths(x: Floats, y: Floats) -> tuple[str, str]:
    """The line, broken at gaps, and a dot for each point that has a gap on both sides."""
    known = np.pad(~np.isnan(y), 1)
    line, dots = [], []
    for row in np.flatnonzero(known[1:-1]):
        point, follows, leads = f"{x[row]:.1f} {y[row]:.1f}", known[row], known[row + 2]
        if follows or leads:
            line.append(f"{'L' if follows else 'M'}{point}")
        else:
            dots.append(f"M{point}h0")
    return "".join(line), "".join(dots)
