"""How well the trace detector and each of its parts tell faulty traces from normal ones, on Nezha's real faults."""

import argparse

import pandas as pd

import graphsvc
from benchmarks.support.data import data_path
from benchmarks.support.f1 import best_f1
from benchmarks.support.stores import ENGINES, disposable_store
from benchmarks.support.table import note, print_table
from benchmarks.support.timing import measure

SYSTEMS = ("online-boutique", "train-ticket")
PARTS = {"default": "", "TraceVAE alone": "tracevae_", "profile alone": "profile_"}


def evaluate(engine: str, system: str, size: str, seed: int) -> tuple[list[list[object]], list[object]]:
    """Rows of accuracy, and one of cost. The labels are read only after the traces are scored."""
    folder = data_path(f"traces/nezha/{system}")
    with disposable_store(engine) as location, graphsvc.open(location) as graph:
        note(f"Training on {system}")
        graph.load(folder / "train.csv.gz")
        with measure() as training:
            models = {model.name: model for model in graph.train(size=size, seed=seed)}
        graph.load(folder / "test.csv.gz")
        with measure() as scoring:
            scores = graph.score_traces()
    labels = pd.read_csv(folder / "test_labels.csv", dtype=str).set_index("TraceID")["label"]
    test = scores.set_index("trace_id").loc[labels.index.str.zfill(32)].assign(label=labels.to_numpy())
    faulty, rows = test["label"] != "normal", []
    for name, prefix in PARTS.items():
        f1 = [best_f1(test[prefix + "score"], faulty)]
        for kind in ("time", "structure"):
            among = test["label"].isin(("normal", kind))
            f1.append(best_f1(test.loc[among, f"{prefix}{kind}_score"], faulty[among]))
        flagged = test[prefix + "score"] > 1
        rows.append([system, name, *f1, f"{flagged[~faulty].mean():.1%}", f"{flagged[faulty].mean():.1%}"])
    traces = models["tracevae"].trained_on["traces"]
    return rows, [system, traces, training.wall, training.cpu, len(scores), scoring.wall, scoring.cpu]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=ENGINES, default="embedded")
    parser.add_argument("--system", choices=SYSTEMS, help="only this system")
    parser.add_argument("--size", default="default")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    systems = [options.system] if options.system else SYSTEMS
    results = [evaluate(options.engine, system, options.size, options.seed) for system in systems]
    header = ["System", "Detector", "Total F1", "Time F1", "Structure F1", "Normal flagged", "Faulty flagged"]
    print_table(
        "Best F1, and traces flagged at the default threshold", header, (r for rows, _ in results for r in rows)
    )
    header = ["System", "Trained on", "Wall s", "CPU s", "Scored", "Wall s", "CPU s"]
    print_table("Cost of train and score_traces", header, (cost for _, cost in results))


if __name__ == "__main__":
    main()
