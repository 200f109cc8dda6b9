"""CTF against one OmniAnomaly per machine: python -m benchmarks.metrics.ctf [accuracy] [time]"""

import sys

import numpy as np

from benchmarks.metrics.data import entities
from benchmarks.metrics.measures import f1, point_adjusted
from benchmarks.support.f1 import best_f1
from benchmarks.support.table import print_table
from benchmarks.support.timing import measure
from graphsvc import MetricDetector

FLEET, SAMPLE = 500, 3


def accuracy(dataset: str, method: str) -> list[object]:
    fleet = entities(dataset)
    detector = MetricDetector(method).fit({entity.name: entity.train for entity in fleet})
    figures = []
    for entity in fleet:
        scores, labels = detector.score(entity.test, entity.name).to_numpy(), entity.labels
        adjusted = point_adjusted(labels, scores)
        at_pot = f1(labels, adjusted > detector.threshold_of(entity.name))
        figures.append([best_f1(scores, labels), best_f1(adjusted, labels), at_pot])
    return [dataset, method, *np.mean(figures, axis=0).tolist()]


def training_time() -> list[float]:
    """The fleet is real machines' histories, each with noise of its own."""
    real, random = entities("jumpstarter2"), np.random.default_rng(0)
    frames = [real[number % len(real)].train for number in range(FLEET)]
    fleet = {str(n): frame * random.normal(1, 0.02, frame.shape).astype("f4") for n, frame in enumerate(frames)}
    MetricDetector("omnianomaly").fit(fleet["0"])  # imports
    with measure() as sample:
        MetricDetector("omnianomaly").fit(dict(list(fleet.items())[:SAMPLE]))
    with measure() as shared:
        MetricDetector("ctf").fit(fleet)
    each = sample.cpu * FLEET / SAMPLE
    return [each, shared.cpu, each / shared.cpu]


if __name__ == "__main__":
    parts = sys.argv[1:] or ["accuracy", "time"]
    if "accuracy" in parts:
        rows = [
            accuracy(name, method) for name in ("jumpstarter2", "jumpstarter3") for method in ("omnianomaly", "ctf")
        ]
        print_table("Mean per machine", ["set", "method", "best F1", "adjusted best F1", "adjusted F1 at POT"], rows)
    if "time" in parts:
        print_table(f"CPU seconds to train {FLEET} machines", ["one model each", "CTF", "ratio"], [training_time()])
