"""Fitting the two VAEs to traces that are mostly normal."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from graphsvc.detect.quantiles import quantiles
from graphsvc.detect.tracevae.batches import Batches
from graphsvc.detect.tracevae.graphs import TraceGraphs
from graphsvc.detect.tracevae.network import Network
from graphsvc.detect.tracevae.vocabulary import PARTS
from graphsvc.model.forest import Floats, Ints, Mask, combine
from graphsvc.model.progress import Progress

BATCH_TRACES = 64
BATCH_NODES = 8192
ROUND_STEPS = 30
PATIENCE = 4  # rounds that may fail to improve; each halves the learning rate
MIN_GAIN = 0.02  # nats per trace
GRADIENT_CLIP = 10
BURST_SPANS = 8
BURST_SPREADS = 5
MAX_BURSTS = 0.15  # of the traces; slow spells more common than this are how the system works

# The negative ELBO of each of the traces, given the noise to sample with.
Loss = Callable[[Ints, Tensor], Tensor]


def in_bursts(graphs: TraceGraphs) -> Mask:
    """The stretches of a spell in which an operation was slow call after call.

    The model would learn such an incident as one more mode of normal latency. Scattered anomalies do no such harm.
    """
    vocabulary = graphs.vocabulary()
    timing, trace = graphs.codes(vocabulary)[graphs.node] * PARTS + graphs.part, graphs.trace[graphs.node]
    standard = (graphs.log_time - vocabulary.centre[timing]) / vocabulary.spread[timing]
    call = combine(timing, trace)  # traces are numbered in time order
    block = combine(timing, call // BURST_SPANS)
    [median] = quantiles(block, standard, 0.4, upper=True)
    near = np.convolve(median > BURST_SPREADS, np.ones(3))[1:-1] > 0  # a spell starts and ends inside a block
    slow: Mask = near[block] & (standard > BURST_SPREADS)
    return slow & (len(np.unique(trace[slow])) <= MAX_BURSTS * len(graphs))


@dataclass(frozen=True)
class Training:
    network: Network
    batches: Batches
    train: Ints
    held_out: Ints
    random: np.random.Generator
    progress: Progress

    def run(self) -> None:
        """No gradient flows from the time VAE to the structure VAE, so they are fitted one after the other."""
        network, batches = self.network, self.batches

        def structure_loss(traces: Ints, noise: Tensor) -> Tensor:
            nodes = batches.nodes(traces)
            calls = batches.calls(nodes)
            return -network.structure.forward(nodes, calls, noise).log_weight(nodes, calls).mean(0)

        def time_loss(traces: Ints, noise: Tensor) -> Tensor:
            nodes, latencies = batches.nodes(traces), batches.latencies(traces)
            elbo = network.time_terms(nodes, latencies, z[traces], noise).log_weight(nodes, latencies).mean(0)
            return -elbo - network.time.log_prior() / len(self.train)

        # Each shape stands once, weighted by the root of its count, so that rare requests are learned too.
        traces = np.concatenate([self.train, self.held_out])
        examples, shape = network.shapes(batches, traces)
        weights = np.bincount(shape) / np.sqrt(
            np.bincount(batches.graphs.shape[traces])[batches.graphs.shape[examples]]
        )
        self._optimise("Learning call structure", network.structure, structure_loss, examples, weights, examples)
        z = network.z(batches, np.arange(len(batches.graphs)))
        self._optimise(
            "Learning latencies", network.time, time_loss, self.train, np.ones(len(self.train)), self.held_out
        )
        if network.config.std_limit:
            self._limit_std(z)

    def _optimise(self, task: str, module: nn.Module, loss: Loss, traces: Ints, weights: Floats, checked: Ints) -> None:
        """Adam, until the loss on the `checked` traces stops falling. The best parameters are kept."""
        config = self.network.config
        optimiser = torch.optim.Adam(module.parameters(), config.learning_rate, fused=True)
        best, best_state, failures = np.inf, deepcopy(module.state_dict()), 0
        for done in range(config.max_rounds):
            self.progress(task, done / config.max_rounds)
            for _ in range(ROUND_STEPS):
                chosen = self.random.choice(len(traces), min(BATCH_TRACES, len(traces)), replace=False)
                run = next(self.batches.split(traces[chosen], BATCH_NODES))
                # A trace larger than a batch gets fewer steps, so that it costs no more than a batch on average.
                if (size := self.batches.sizes[run[0]]) > BATCH_NODES and self.random.random() * size > BATCH_NODES:
                    continue
                weight = self.batches.tensor(weights[chosen[: len(run)]] / weights.mean())
                noise = self.batches.tensor(self.random.standard_normal((1, len(run), config.latent)))
                optimiser.zero_grad()
                torch.autograd.backward((weight * loss(run, noise)).mean())
                nn.utils.clip_grad_norm_(module.parameters(), GRADIENT_CLIP)
                optimiser.step()
            with torch.no_grad():
                runs = self.batches.split(checked[: 8 * BATCH_TRACES], self.network.batch_nodes)
                current = float(torch.cat([loss(run, self.network.noise[:2]) for run in runs]).mean())
            if not current < best - MIN_GAIN:
                failures += 1
                optimiser.param_groups[0]["lr"] /= 2
            if current < best:
                best, best_state = current, deepcopy(module.state_dict())
            if failures == PATIENCE:
                break
        module.load_state_dict(best_state)
        self.progress(task, 1.0)

    @torch.no_grad()
    def _limit_std(self, z: Tensor) -> None:
        """Cap the predicted deviations at their 99th percentile on held-out traces."""
        deviations = []
        for run in self.batches.split(self.held_out[: 8 * BATCH_TRACES], self.network.batch_nodes):
            nodes, latencies = self.batches.nodes(run), self.batches.latencies(run)
            mixture = self.network.time_terms(nodes, latencies, z[run], self.network.noise[:1]).mixture
            deviations.append(mixture.std.flatten().cpu().numpy())
        if len(pooled := np.concatenate(deviations)):
            self.network.time.std_limit.fill_(float(np.quantile(pooled, 0.99)))
