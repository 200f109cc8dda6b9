"""Accuracy and time of the metric methods: python -m benchmarks.metrics [ROW...]

A row is a method's name, `random`, or `pyod:CLASS`.
"""

import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.metrics.data import SERVER_SETS, Entity, entities
from benchmarks.metrics.measures import Array, hit_rate, point_adjusted, segments
from benchmarks.support.f1 import best_f1
from benchmarks.support.peers import Peer
from benchmarks.support.table import note, print_table
from graphsvc import MetricDetector

PYOD = Peer("pyod", ("pyod==2.0.5", "scikit-learn==1.6.1"))
ROWS = ("auto", "knn", "lof", "ocsvm", "iforest", "pyod:IForest", "pyod:LOF", "pyod:HBOS", "random")
SETS = (*SERVER_SETS, "skab")


@dataclass(frozen=True)
class Run:
    entity: Entity
    scores: Array
    seconds: float
    detector: MetricDetector | None = None


def run(row: str, dataset: list[Entity]) -> list[Run]:
    if row == "random":
        random = np.random.default_rng(0)
        return [Run(entity, random.random(len(entity.test)), 0.0) for entity in dataset]
    if row.startswith("pyod:"):
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "values.npz"), Path(folder, "scores.npz")
            np.savez(source, *(part.to_numpy(float) for entity in dataset for part in (entity.train, entity.test)))
            seconds = PYOD.run(Path(__file__).with_name("pyod_peer.py"), row.removeprefix("pyod:"), source, target)
            return [Run(*pair, seconds / len(dataset)) for pair in zip(dataset, np.load(target).values(), strict=True)]
    runs = []
    for entity in dataset:
        started = time.process_time()
        detector = MetricDetector(row).fit(entity.train)
        runs.append(Run(entity, detector.score(entity.test).to_numpy(), time.process_time() - started, detector))
    return runs


def accuracy(runs: dict[str, list[Run]]) -> list[float]:
    areas = {
        name: np.mean(
            [average_precision_score(run.entity.labels, run.scores) for run in runs[name] if run.entity.labels.any()]
        )
        for name in SETS
    }
    smd = [(run.entity.labels, run.scores) for run in runs["smd"]]
    figures = [
        *(areas[name] for name in SERVER_SETS),
        np.mean([areas[name] for name in SERVER_SETS]),
        areas["skab"],
        np.mean([best_f1(scores, labels) for labels, scores in smd]),
        np.mean([best_f1(point_adjusted(labels, scores), labels) for labels, scores in smd]),
        sum(run.seconds for name in SETS for run in runs[name]),
    ]
    return [float(figure) for figure in figures]


def alerts(runs: list[Run]) -> list[object]:
    """At the detector's own threshold. A window is false if it touches no labelled row."""
    caught: list[bool] = []
    hits, false_windows, days, normal_flags = [], 0, 0.0, []
    for run in runs:
        assert run.detector
        test, labels = run.entity.test, run.entity.labels
        times, covered = test.index.to_numpy("datetime64[ns]").astype(np.int64), np.zeros(len(test), bool)
        for anomaly in run.detector.windows(test):
            rows = slice(*np.searchsorted(times, [anomaly.window.start_ns, anomaly.window.end_ns]))
            covered[rows] = True
            false_windows += not labels[rows].any()
        caught += [bool(covered[start:end].any()) for start, end in segments(labels)]
        normal_flags.append(covered[~labels])
        days += (test.index[-1] - test.index[0]) / pd.Timedelta(days=1)
        if run.entity.events:
            terms = run.detector.explain(test).to_numpy()
            hits += [hit_rate(run.detector.blame(terms[e.start : e.end]), e.metrics) for e in run.entity.events]
    share = float(np.concatenate(normal_flags).mean())
    return [float(np.mean(caught)), false_windows / days, share, float(np.mean(hits)) if hits else None]


def main() -> None:
    data = {name: entities(name) for name in SETS}
    scores: list[list[object]] = []
    windows: list[list[object]] = []
    for row in sys.argv[1:] or ROWS:
        note(f"Running {row}")
        runs = {name: run(row, dataset) for name, dataset in data.items()}
        scores.append([row, *accuracy(runs)])
        if row == "auto":  # its settings were chosen on every other entity of the server sets
            unseen = {name: found if name == "skab" else found[1::2] for name, found in runs.items()}
            scores.append(["auto, held-out entities", *accuracy(unseen)[:-1], None])
            windows += [[row, name, *alerts(runs[name])] for name in SERVER_SETS]
            windows.append(["auto, held-out entities", "smd", *alerts(unseen["smd"])])
        elif runs["smd"][0].detector:
            windows.append([row, "smd", *alerts(runs["smd"])])
    header = ["Method", *SERVER_SETS, "Mean of four", "skab", "SMD best F1", "SMD adjusted F1", "CPU s"]
    print_table("AUC-PR, as the mean over entities", header, scores)
    header = ["Method", "Set", "Events caught", "False windows a day", "Normal rows in windows", "HitRate@150%"]
    print_table("At each method's own threshold", header, windows)


if __name__ == "__main__":
    main()
