"""What is read from each pinned file. The writer stores these results, and the tests compare later ones with them."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd

from graphsvc import MetricDetector
from tests.graph_contents import contents
from tests.span_samples import Fault

HERE = Path(__file__).parent
SAMPLES, EXPECTED = "samples.tar.xz", "expected.json"
FAULT = Fault("payment", 240, 300)
LEAKING, KILLING = "remember", "load"  # the guilty functions of the two recordings


def digests(graph):
    """A digest for each column in use, so that a later version may add columns and labels."""
    found = {}
    for name, rows in sorted(contents(graph.store).items()):
        keys = ("id",) if "id" in rows[0] and name.upper() != name else ("source", "target")
        found[name] = {"count": len(rows)}
        for column in rows[0]:
            if any(row[column] is not None for row in rows):
                lines = sorted(json.dumps([row[each] for each in (*keys, column)], default=str) for row in rows)
                found[name][f".{column}"] = hashlib.sha256("\n".join(lines).encode()).hexdigest()[:8]
    return found


def history(graph):
    return [
        {"id": past.incident.id, "summary": past.incident.summary, "verdict": past.verdict}
        | {"causes": [[cause.name, [each.description for each in cause.evidence]] for cause in past.incident.causes]}
        for past in graph.incidents()
    ]


def trace_scores(graph):
    """Of the traces on both sides of the fault's start."""
    start = pd.Timestamp(FAULT.window().start)
    scored = graph.score_traces(start - pd.Timedelta("10s"), start + pd.Timedelta("10s")).set_index("trace_id")
    return {id: row.tolist() for id, row in scored[["score", "structure_score", "time_score"]].iterrows()}


def metric_frame(rows, first=0):
    """Two waves, with a jump at row 140. No random numbers, as a later numpy may draw others."""
    steps = np.arange(first, first + rows)
    jitter = np.sin(steps**2) / 10
    columns = {"cpu": np.sin(steps / 4) + jitter + 9 * (steps >= 140), "memory": np.cos(steps / 7) - jitter}
    return pd.DataFrame(columns, pd.Timestamp("2024-05-01") + pd.to_timedelta(steps, unit="min"))


def detector_scores(data):
    detector = MetricDetector.from_bytes(data)
    return [detector.threshold, *detector.score(metric_frame(10, first=135)).tolist()]
