"""Rankers: a subgraph in, causes out."""

from collections.abc import Callable

from graphsvc.detect.normal import Normal
from graphsvc.model.diagnosis import Cause
from graphsvc.model.errors import UsageError
from graphsvc.model.subgraph import Subgraph
from graphsvc.rca import auto, last_call, logs, metrics, self_time, tracevae
from graphsvc.rca.story import summarize as summarize

Ranker = Callable[[Subgraph, Normal], list[Cause]]

METHODS: dict[str, Ranker] = {
    "auto": auto.rank,
    "self-time": self_time.rank,
    "last-call": last_call.rank,
    "tracevae": tracevae.rank,
    "metrics": metrics.rank,
    "logs": logs.rank,
}


def ranker(method: str) -> Ranker:
    if method not in METHODS:
        raise UsageError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    return METHODS[method]


def rank(subgraph: Subgraph, normal: Normal, method: str = "auto") -> list[Cause]:
    """The causes, best first, with scores from 0 to 1."""
    return ranker(method)(subgraph, normal)
