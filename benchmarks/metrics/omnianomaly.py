"""OmniAnomaly's accuracy: python -m benchmarks.metrics.omnianomaly [SET ...]"""

import sys

import numpy as np

from benchmarks.metrics.data import Entity, entities
from benchmarks.metrics.measures import f1, hit_rate, point_adjusted
from benchmarks.support.f1 import best_f1
from benchmarks.support.table import print_table
from graphsvc import MetricDetector


def measures(entity: Entity) -> list[float]:
    detector = MetricDetector("omnianomaly").fit(entity.train)
    terms, labels = detector.explain(entity.test).to_numpy(), entity.labels
    scores = terms.sum(axis=1)
    adjusted = point_adjusted(labels, scores)
    hits = [hit_rate(detector.blame(terms[event.start : event.end]), event.metrics) for event in entity.events]
    at_pot = f1(labels, adjusted > detector.threshold)
    return [best_f1(adjusted, labels), at_pot, best_f1(scores, labels), float(np.mean(hits)) if hits else np.nan]


if __name__ == "__main__":
    sets = sys.argv[1:] or ["smd", "smap", "msl"]
    print_table(
        "OmniAnomaly, mean per entity",
        ["set", "adjusted best F1", "adjusted F1 at POT", "best F1", "HitRate@150%"],
        [[name, *np.mean([measures(entity) for entity in entities(name)], axis=0).tolist()] for name in sets],
    )
