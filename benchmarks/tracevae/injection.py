"""The paper's protocol: one change each in a tenth of a set of normal traces."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from graphsvc.model.forest import NO_PARENT, SpanForest

NORMAL, DROPPED, ADDED, DELAYED = range(4)
SHARE = 0.1
LEAST_DELAY, MOST_DELAY = 3, 10  # times the operation's 99th percentile
Name = tuple[str, str]  # a service and an operation


def inject(
    normal: SpanForest, known: SpanForest, seed: int, *, share: float = SHARE, shift: bool = False
) -> tuple[SpanForest, np.ndarray]:
    """The changed traces, and what was done to each. `known` gives the operations, their callers and percentiles.

    A delay lengthens a span and its ancestors. With `shift`, the calls that follow it also start later.
    """
    random, (durations, callees) = np.random.default_rng(seed), _learn(known)
    names, start, end = _operations(normal), normal.start.copy(), normal.end.copy()
    is_known = np.array([name in durations for name in names])
    is_leaf = (np.bincount(normal.parent[normal.children], minlength=len(normal)) == 0) & (normal.parent != NO_PARENT)
    kept, added, changes = np.ones(len(normal), dtype=bool), [], {}
    for trace in random.permutation(len(normal.trace.names)):
        if len(changes) >= share * len(normal.trace.names):
            break
        rows, change = np.flatnonzero(normal.trace.codes == trace), DROPPED + len(changes) % 3
        candidates = rows[(is_leaf if change == DROPPED else is_known)[rows]]
        if not len(candidates):
            continue
        changes[normal.trace.names[trace]], row = change, random.choice(candidates)
        if change == DROPPED:
            kept[row] = False
        elif change == ADDED:
            strangers = sorted(durations.keys() - callees[names[row]])
            service, operation = name = strangers[random.integers(len(strangers))]
            [span] = normal.table.slice(row, 1).to_pylist()
            length = min(int(random.choice(durations[name])), int(normal.duration[row]))
            new = {"service": service, "operation": operation, "end_ns": span["start_ns"] + length}
            added.append(span | new | {"span_id": "added", "parent_id": span["span_id"]})
        else:
            delay = int(random.uniform(LEAST_DELAY, MOST_DELAY) * np.percentile(durations[names[row]], 99))
            later = rows[normal.start[rows] >= normal.end[row]] if shift else rows[:0]
            lengthened = np.union1d(later, [row, *np.flatnonzero(normal.ancestors_of(np.arange(len(normal)) == row))])
            start[later] += delay
            end[lengthened] += delay

    table = normal.table
    for column, times in (("start_ns", start), ("end_ns", end)):
        table = table.set_column(table.column_names.index(column), column, pa.array(times))
    forest = SpanForest.from_table(pa.concat_tables([table.filter(kept), pa.Table.from_pylist(added, table.schema)]))
    return forest, np.array([changes.get(name, NORMAL) for name in forest.trace.names])


def already_anomalous(normal: SpanForest, known: SpanForest) -> np.ndarray:
    """The traces that, unchanged, hold what an injection would add: a call never seen, or a delay as long."""
    durations, callees = _learn(known)
    least = {name: LEAST_DELAY * np.percentile(times, 99) for name, times in durations.items()}
    names = _operations(normal)
    odd = [
        own > least.get(name, np.inf) or (parent != NO_PARENT and name not in callees[names[parent]])
        for name, own, parent in zip(names, normal.self_time.tolist(), normal.parent.tolist(), strict=True)
    ]
    return np.bincount(normal.trace.codes, odd) > 0


def _learn(known: SpanForest) -> tuple[dict[Name, list[int]], dict[Name, set[Name]]]:
    """Each operation's durations and callees."""
    names, durations, callees = _operations(known), defaultdict(list), defaultdict(set)
    for name, duration, parent in zip(names, known.duration.tolist(), known.parent.tolist(), strict=True):
        durations[name].append(duration)
        if parent != NO_PARENT:
            callees[names[parent]].add(name)
    return durations, callees


def _operations(forest: SpanForest) -> list[Name]:
    return list(zip(forest.table["service"].to_pylist(), forest.table["operation"].to_pylist(), strict=True))
