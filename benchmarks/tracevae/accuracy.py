"""TraceVAE and its ablations on injected anomalies."""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.support.f1 import best_f1
from benchmarks.support.table import note, print_table
from benchmarks.tracevae.injection import DELAYED, NORMAL, already_anomalous, inject
from benchmarks.tracevae.nezha import SYSTEMS, fault_free_split, given_split
from graphsvc.detect.tracevae import Config, TraceVAE
from graphsvc.model.forest import SpanForest

SEEDS = (1, 3, 5)  # of the model and the injection; the design was chosen with others
SPLITS = {"given": given_split, "fault-free": fault_free_split}
UNCORRECTED = Config(scaling=False, count_normalisation=False, std_limit=False)
VARIANTS = {
    "default": Config(),
    "FC": Config(graph_layers=False),
    "SingleZ": Config(second_variable=False),
    "DimEx": Config(dispatching=False),
    "NLL": UNCORRECTED,
    "BCScale": replace(UNCORRECTED, scaling=True),
    "NCNorm": replace(UNCORRECTED, count_normalisation=True),
    "StdLimit": replace(UNCORRECTED, std_limit=True),
    "paper": Config.sized("paper"),
}
COLUMNS = ("Total", "Structure", "Time", "Total, later calls shifted", "Normal flagged")


def evaluate(known: SpanForest, normal: SpanForest, config: Config, seed: int) -> list[float]:
    note(f"Training with seed {seed}")
    model = TraceVAE.fit(known, config, seed=seed)
    forest, change = inject(normal, known, seed)
    shifted, shifted_change = inject(normal, known, seed, shift=True)
    scores, anomalous = model.score(forest), change != NORMAL
    structure, time = change != DELAYED, ~anomalous | (change == DELAYED)
    return [
        best_f1(scores.total, anomalous),
        best_f1(scores.structure[structure], anomalous[structure]),
        best_f1(scores.time[time], anomalous[time]),
        best_f1(model.score(shifted).total, shifted_change != NORMAL),
        float(np.mean(scores.total[~anomalous] > model.threshold)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--variant", choices=VARIANTS, nargs="+", default=[name for name in VARIANTS if name != "paper"]
    )
    parser.add_argument("--system", choices=SYSTEMS, nargs="+", default=SYSTEMS)
    parser.add_argument("--split", choices=SPLITS, default="given")
    parser.add_argument("--seed", type=int, nargs="+", default=SEEDS)
    options = parser.parse_args()
    for system in options.system:
        known, normal = SPLITS[options.split](system)
        rows = [
            [name, *np.mean([evaluate(known, normal, VARIANTS[name], seed) for seed in options.seed], axis=0)]
            for name in options.variant
        ]
        sizes = f"{len(known.trace.names):,} traces for training, {len(normal.trace.names):,} for testing"
        odd = f"{already_anomalous(normal, known).mean():.1%} already hold an unseen call or as long a delay"
        print_table(f"Best F1 on {system}: {sizes}, of which {odd}", ["Variant", *COLUMNS], rows)


if __name__ == "__main__":
    main()
