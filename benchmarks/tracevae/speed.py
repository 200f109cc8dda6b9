"""Throughput on one CPU thread: CUDA_VISIBLE_DEVICES= python -m benchmarks.tracevae.speed"""

from collections import defaultdict
from dataclasses import replace
from time import process_time
from unittest.mock import patch

import numpy as np
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from benchmarks.support.table import print_table
from benchmarks.tracevae.nezha import SYSTEMS, given_split
from graphsvc.detect.tracevae import Config, TraceVAE, training
from graphsvc.detect.tracevae.model import MIN_TRACES
from graphsvc.model.forest import SpanForest


def measure(forest: SpanForest, config: Config) -> list[float]:
    """Traces a second in training (one step of each VAE is a batch) and in scoring, and the seconds to fit."""
    steps = defaultdict(list)
    hook = register_optimizer_step_post_hook(lambda optimiser, *_: steps[optimiser].append(process_time()))
    started = process_time()
    model = TraceVAE.fit(forest, config)
    fitted = process_time()
    model.score(forest)
    scoring = len(forest.trace.names) / (process_time() - fitted)
    hook.remove()
    step = sum(float(np.median(np.diff(times))) for times in steps.values())
    return [training.BATCH_TRACES / step, scoring, fitted - started]


def compare(system: str) -> None:
    torch.set_num_threads(1)
    forest, _ = given_split(system)
    default = measure(forest, Config())
    chosen = np.random.default_rng(0).choice(len(forest.trace.names), MIN_TRACES, replace=False)
    sample = SpanForest.from_table(forest.table.filter(np.isin(forest.trace.codes, chosen)))
    with patch.object(training, "ROUND_STEPS", 2):
        paper = measure(sample, replace(Config.sized("paper"), share_shapes=False, max_rounds=1))[:2]
    rows = [["default", *default], ["paper, no sharing", *paper, None], ["ratio", *np.divide(default[:2], paper), None]]
    print_table(system, ["Size", "Training, traces/s", "Scoring, traces/s", "Fit, CPU s"], rows)


if __name__ == "__main__":
    for name in SYSTEMS:
        compare(name)
