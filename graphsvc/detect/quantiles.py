"""Quantiles of many groups at once."""

from __future__ import annotations

import numpy as np

from graphsvc.model.forest import Floats, Ints


def quantiles(group: Ints, values: Floats, *levels: float, upper: bool = False, groups: int = 0) -> list[Floats]:
    """Per level, each group's quantile: the value just below it or, if `upper`, just above. Zero for an empty group."""
    order = np.argsort(values)
    ordered = np.append(values[order][np.argsort(group[order] * len(order) + np.arange(len(order)))], 0)
    count = np.bincount(group, minlength=groups)
    rounded, first = np.ceil if upper else np.floor, np.cumsum(count) - count
    return [ordered[np.where(count > 0, first + rounded(level * (count - 1)), -1).astype(np.int64)] for level in levels]
