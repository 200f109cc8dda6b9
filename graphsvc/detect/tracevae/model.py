"""A trained TraceVAE."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch

from graphsvc.detect.charges import Charges
from graphsvc.detect.device import best_device
from graphsvc.detect.operations import pool_rare, pool_unknown
from graphsvc.detect.tracevae import explanation, scoring, storage
from graphsvc.detect.tracevae.batches import Batches
from graphsvc.detect.tracevae.config import Config
from graphsvc.detect.tracevae.graphs import TraceGraphs
from graphsvc.detect.tracevae.network import Network
from graphsvc.detect.tracevae.training import Training, in_bursts
from graphsvc.detect.tracevae.vocabulary import Vocabulary
from graphsvc.model.errors import UsageError
from graphsvc.model.forest import Floats, Ints, SpanForest
from graphsvc.model.progress import Progress, silent

MIN_TRACES = 100
HELD_OUT = 0.1
FALSE_ALARMS = 0.002


@dataclass(frozen=True)
class TraceScores:
    """In the order of the forest's trace names. Higher is more anomalous."""

    total: Floats
    structure: Floats
    time: Floats


class TraceVAE:
    def __init__(self, network: Network, vocabulary: Vocabulary, threshold: float) -> None:
        self._network, self._vocabulary = network.to(best_device()), vocabulary
        self.config = network.config
        self.threshold = threshold  # for the total score

    @classmethod
    def fit(
        cls,
        forest: SpanForest,
        config: Config = Config(),  # noqa: B008 (it is frozen)
        *,
        seed: int = 0,
        progress: Progress = silent,
    ) -> TraceVAE:
        if (count := len(forest.trace.names)) < MIN_TRACES:
            raise UsageError(
                f"training needs at least {MIN_TRACES} traces and found {count}; load more or train on a longer window"
            )
        graphs, random = TraceGraphs.of(Charges.of(forest, pooling=pool_rare)), np.random.default_rng(seed)
        graphs = graphs.without(in_bursts(graphs))
        shuffled = random.permutation(count)
        held_out, train = np.split(shuffled, [math.ceil(HELD_OUT * count)])
        vocabulary = graphs.vocabulary()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            model = cls(Network(len(vocabulary), config), vocabulary, math.inf)
        batches = model._batches(graphs)
        Training(model._network, batches, train, held_out, random, progress).run()
        model.threshold = _threshold(model._score(batches, shuffled[:4000]).total)
        return model

    def to_bytes(self) -> bytes:
        return storage.encode(self._network, self._vocabulary, self.threshold)

    @classmethod
    def from_bytes(cls, data: bytes) -> TraceVAE:
        return cls(*storage.decode(data))

    def score(self, forest: SpanForest) -> TraceScores:
        if not len(forest):
            return TraceScores(np.zeros(0), np.zeros(0), np.zeros(0))
        graphs = self._graphs(forest)
        return self._score(self._batches(graphs), np.arange(len(graphs)))

    def explain(self, forest: SpanForest) -> pa.Table:
        """Rows of `explanation.TERMS`, by trace and then most surprising first."""
        if not len(forest):
            return explanation.TERMS.empty_table()
        batches = self._batches(self._graphs(forest))
        traces = np.arange(len(batches.graphs))
        examples, shape = self._network.shapes(batches, traces)
        odd = [
            explanation.odd_calls(batches, terms, examples, shape) for _, terms in self._structure(batches, examples)
        ]
        slow = [explanation.slow_calls(batches, terms) for _, terms in self._time(batches, traces)]
        return pa.concat_tables(odd + slow).sort_by([("trace_id", "ascending"), ("surprise", "descending")])

    def charges(self, forest: SpanForest) -> Charges:
        """With the operations named as `explain` names them."""
        return Charges.of(forest, pooling=pool_unknown(self._vocabulary.knows))

    def _graphs(self, forest: SpanForest) -> TraceGraphs:
        return TraceGraphs.of(self.charges(forest))

    def _batches(self, graphs: TraceGraphs) -> Batches:
        return Batches(graphs, self._vocabulary, self._network.noise.device)

    def _score(self, batches: Batches, traces: Ints) -> TraceScores:
        examples, shape = self._network.shapes(batches, traces)
        structure = np.concatenate([scores for scores, _ in self._structure(batches, examples)])[shape]
        time = np.concatenate([scores for scores, _ in self._time(batches, traces)])
        return TraceScores(np.log(np.exp(structure) + np.expm1(time)), structure, time)  # the odds add up

    def _structure(self, batches: Batches, traces: Ints) -> Iterator[tuple[Floats, scoring.CallTerms]]:
        for run in batches.split(traces, self._network.batch_nodes):
            yield scoring.structure_scores(self._network, batches, run)

    def _time(self, batches: Batches, traces: Ints) -> Iterator[tuple[Floats, scoring.StretchTerms]]:
        runs = list(batches.split(traces, self._network.batch_nodes))
        for run, z in zip(runs, torch.split(self._network.z(batches, traces), [*map(len, runs)]), strict=True):
            yield scoring.time_scores(self._network, batches, run, z)


def _threshold(scores: Floats) -> float:
    """The score that few normal traces reach, when up to 5% of `scores` are anomalies.

    Log odds have an exponential tail with a scale of one nat where the model fits, so the tail is extrapolated from
    below the anomalies. Twice that scale allows for misfit.
    """
    start, observed = np.quantile(scores, [0.95, 1 - FALSE_ALARMS])
    nats = math.log(0.05 / FALSE_ALARMS)
    return float(np.clip(observed, start + nats, start + 2 * nats))
