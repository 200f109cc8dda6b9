"""Metrics as arrays, and the checks that turn a user's frame into them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphsvc.model.errors import UsageError
from graphsvc.model.window import MINUTE, epoch_unit, to_ns

Floats = NDArray[np.float64]
Times = NDArray[np.int64]
State = dict[str, NDArray[Any]]

LEAST_EPOCH = 10**8  # seconds, in 1973


@dataclass(frozen=True)
class Samples:
    times: Times  # nanoseconds, ascending
    values: Floats  # [time, metric]; NaN is a gap

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Samples:
        return Samples(self.times[rows], self.values[rows])

    def then(self, later: Samples) -> Samples:
        return Samples(np.concatenate([self.times, later.times]), np.concatenate([self.values, later.values]))

    def step(self) -> int:
        """The usual time between rows."""
        steps = np.diff(np.unique(self.times))
        return int(np.median(steps.astype(np.float64))) if len(steps) else MINUTE

    def filled(self) -> NDArray[np.float32]:
        """Scaled values, where a gap holds the last value seen, or the training mean before the first."""
        return pd.DataFrame(self.values).ffill().fillna(0).to_numpy(np.float32, copy=True)


def metric_names(frame: pd.DataFrame) -> list[str]:
    if not isinstance(frame, pd.DataFrame):
        raise UsageError(f"metrics come as a DataFrame with a column per metric, not as {type(frame).__name__}")
    names = pd.Index([str(column) for column in frame.columns])
    if names.empty:
        raise UsageError("the frame has no columns; it needs one per metric")
    if names.has_duplicates:
        raise UsageError(f"the frame has more than one column named {names[names.duplicated()][0]!r}")
    return list(names)


def read(frame: pd.DataFrame, metrics: Sequence[str]) -> tuple[Samples, NDArray[np.intp]]:
    """The frame's rows in time order, with columns in the order of `metrics`, and the position that each row had."""
    names = metric_names(frame)
    position = {name: number for number, name in enumerate(names)}
    differences = {"missing": set(metrics) - set(names), "new": set(names) - set(metrics)}
    if found := [f"{kind} {_some(sorted(which))}" for kind, which in differences.items() if which]:
        raise UsageError(f"the columns differ from training: {'; '.join(found)}")
    values = np.column_stack([_numbers(frame.iloc[:, position[name]]) for name in metrics])
    times = _times(frame.index)
    order = np.argsort(times, kind="stable")
    return Samples(times, np.where(np.isfinite(values), values, np.nan))[order], order


def _numbers(column: pd.Series) -> Floats:
    if column.dtype.kind == "M":
        raise UsageError(f"column {column.name!r} holds times; make it the index, with set_index({column.name!r})")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind not in "biuf":
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        unread = column[numbers.isna().to_numpy() & column.notna().to_numpy()].astype(str)
        text = unread[~unread.str.strip().str.lower().isin(["", "nan", "null", "undefined"])]
        if len(text):
            raise UsageError(f"column {column.name!r} holds text, not a number: {text.iloc[0]!r} at {text.index[0]}")
        column = numbers
    return column.to_numpy(np.float64, na_value=np.nan)


def _times(index: pd.Index) -> Times:
    """Large numbers are epoch times. Others count minutes: by themselves if they are row numbers, or by position."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    elif index.dtype.kind == "M":  # Arrow's times too
        index = pd.DatetimeIndex(index)
    elif index.dtype.kind == "m":
        index = pd.TimedeltaIndex(index) + pd.Timestamp(0)
    elif index.dtype.kind in "iu" and len(index) and index.min() > 1900_00_00 and index.max() < 2100_00_00:
        days = pd.to_datetime(index.astype(str), format="%Y%m%d", errors="coerce")
        index = index if days.hasnans else days
    if isinstance(index, pd.MultiIndex):
        raise UsageError("the index has several levels; keep only the times, with droplevel")
    written = index.dtype.kind == "O" and index.inferred_type not in ("integer", "floating")
    if (written or isinstance(index, pd.DatetimeIndex)) and index.hasnans:
        raise UsageError(f"row {int(index.isna().argmax()) + 1} has no time")
    if isinstance(index, pd.DatetimeIndex):
        return index.to_numpy("datetime64[ns]").astype(np.int64)
    if written:
        return np.array([_written_time(label, row) for row, label in enumerate(index, 1)], np.int64)
    if index.dtype.kind in "iuf" and len(index) and not index.hasnans and index.min() >= LEAST_EPOCH:
        return (index.to_numpy(np.float64 if index.dtype.kind == "f" else np.int64) * epoch_unit(index.min())).astype(
            np.int64
        )
    numbered = (
        index.dtype.kind in "iu" and index.is_monotonic_increasing and len(index) and 0 <= index[-1] < LEAST_EPOCH
    )
    return (index.to_numpy(np.int64) if numbered else np.arange(len(index), dtype=np.int64)) * MINUTE


def _written_time(label: Any, row: int) -> int:
    try:
        return to_ns(label)
    except UsageError:
        raise UsageError(
            f"the index holds {label!r} in row {row}, which is no ISO 8601 time; convert it with "
            "pd.to_datetime(frame.index, format=...), or count rows as minutes with reset_index(drop=True)"
        ) from None


def _some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
