"""Measures of one entity's scores or flags against its labels."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def segments(flags: Array) -> list[tuple[int, int]]:
    """The half-open runs of true values."""
    edges = np.flatnonzero(np.diff(np.concatenate([[0], flags.astype(int), [0]]))).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def f1(labels: Array, flags: Array) -> float:
    return float(2 * np.sum(labels & flags) / max(labels.sum() + flags.sum(), 1))


def point_adjusted(labels: Array, scores: Array) -> Array:
    """Scores or flags where each labelled segment takes its highest. This flatters even random scores."""
    adjusted = np.array(scores)
    for start, end in segments(labels):
        adjusted[start:end] = adjusted[start:end].max()
    return adjusted


def hit_rate(blame: Array, metrics: Collection[int], percent: int = 150) -> float:
    """The share of an event's G labelled metrics among the `percent`% of G that have the most blame."""
    top = np.argsort(-blame, kind="stable")[: len(metrics) * percent // 100]
    return len(set(top.tolist()) & set(metrics)) / len(metrics)
