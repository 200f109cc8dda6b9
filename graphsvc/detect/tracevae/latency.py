"""The time VAE: q(z2 | graph, latencies), a learned prior p(z2 | z), and p(latencies | graph, z, z2)."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from graphsvc.detect.tracevae.batches import Latencies, Nodes
from graphsvc.detect.tracevae.config import Config
from graphsvc.detect.tracevae.layers import Gaussian, GraphLayers, dense, mean_pool, sum_by
from graphsvc.detect.tracevae.vocabulary import PARTS

# Where each operation's mixture starts, on the log scale: a weight's logit, a mean, and a deviation above the least.
COMPONENTS = ((0.0, 0.0, 0.2), (-1.0, 0.2, 0.5), (-3.5, 1.5, 0.7), (-4.5, 4.0, 0.8))
# Pauses (garbage collection, CPU throttling, a resent packet) add the same time to any operation, so all operations
# share these components, and a rare one need not have met a pause in training. They start at 1 ms to 1 s.
PAUSES = tuple((-6.5, math.log(1e6 * 4**step), 0.5) for step in range(6))
OUTPUTS = (len(COMPONENTS) + len(PAUSES), len(COMPONENTS), len(COMPONENTS))  # logits, means and deviations
OWN_STD = 0.1  # of the prior on an operation's own offsets: a rarely seen one stays like the others of its speed
MILLISECOND = math.log(1e6)
MIN_STD = 0.08
CLIP = 2.5  # of the standardised latencies that the encoder sees, so that one slow span can't explain itself
SPEED_WIDTH = 16
POSITIONS = 32  # for the decoder with no dispatching layer


class Mixture(NamedTuple):
    log_weight: Tensor
    mean: Tensor
    std: Tensor

    def log_density(self, value: Tensor) -> Tensor:
        return (self.log_weight + Gaussian(self.mean, self.std.log()).log_density(value[:, None])).logsumexp(-1)

    def typical(self) -> Tensor:
        """The mean of the heaviest component."""
        return self.mean.take_along_dim(self.log_weight.argmax(-1, keepdim=True), dim=-1)[..., 0]


class TimeTerms(NamedTuple):
    """For each sample of z2."""

    latent: Tensor  # per graph: log p(z2 | z) - log q(z2 | graph, latencies)
    mixture: Mixture  # per stretch
    log_density: Tensor  # per stretch

    def log_weight(self, nodes: Nodes, latencies: Latencies) -> Tensor:
        return self.latent + sum_by(self.log_density, nodes.graph[latencies.node], len(nodes.sizes))


class TimeVAE(nn.Module):
    std_limit: Tensor

    def __init__(self, operations: int, config: Config) -> None:
        super().__init__()
        self.config = config
        if config.second_variable:
            self.encoder = GraphLayers(config.embedding + 2, config)
            self.to_z2 = dense(config.width, config.width, 2 * config.latent)
            self.prior = dense(config.latent, config.width, 2 * config.latent)
        if not config.dispatching:
            self.expansion = nn.Linear(2 * config.latent, POSITIONS * 2 * config.latent)
        self.decoder = GraphLayers(config.embedding + 2 * config.latent, config)
        # A mixture's parameters are a sum: what all share, what goes with the usual speed, own, and the trace's.
        logit, mean, std = torch.tensor(COMPONENTS).T
        pause_logit, pause_length, pause_std = torch.tensor(PAUSES).T
        self.shared = nn.Parameter(torch.cat([logit, pause_logit, mean, std.log()]).repeat(PARTS))
        self.by_speed = dense(2, SPEED_WIDTH, sum(OUTPUTS))
        self.own = nn.Parameter(torch.zeros(operations, PARTS * sum(OUTPUTS)))
        self.by_trace = nn.Linear(config.width, PARTS * sum(OUTPUTS))
        for parameter in (*self.by_speed[-1].parameters(), *self.by_trace.parameters()):
            nn.init.zeros_(parameter)
        self.pauses = nn.Parameter(torch.stack([pause_length, pause_std.log()]))
        self.register_buffer("std_limit", torch.tensor(torch.finfo(torch.float32).max))

    def forward(self, nodes: Nodes, latencies: Latencies, embedding: Tensor, z: Tensor, noise: Tensor) -> TimeTerms:
        """`embedding` (per node) and `z` (per graph) come from the structure VAE, and carry no gradient."""
        if self.config.second_variable:
            posterior = self._posterior(nodes, latencies, embedding)
            z2 = posterior.sample(noise)
            latent = (Gaussian.of(self.prior(z)).log_density(z2) - posterior.log_density(z2)).sum(-1)
        else:
            z2, latent = torch.zeros_like(z)[None], z.new_zeros(1, len(z))
        context = self._dispatch(torch.cat([z.expand_as(z2), z2], dim=-1), nodes)
        hidden = self.decoder(torch.cat([embedding.expand(len(z2), -1, -1), context], dim=-1), nodes)
        mixture = self._mixture(hidden, nodes, latencies)
        return TimeTerms(latent, mixture, mixture.log_density(latencies.value))

    def log_prior(self) -> Tensor:
        """Of the parameters, up to a constant."""
        return -0.5 * (self.own / OWN_STD).square().sum()

    def _mixture(self, hidden: Tensor, nodes: Nodes, latencies: Latencies) -> Mixture:
        # Scaled down, so that a step moves the mixture about as far at any width.
        per_node = self.by_trace(hidden) * self.config.width**-0.5 + (self.own + self.shared)[nodes.operation]
        per_part = per_node.view(len(hidden), -1, sum(OUTPUTS)).index_select(1, latencies.node * PARTS + latencies.part)
        speed = torch.stack([latencies.centre - MILLISECOND, latencies.spread.log()], dim=-1)
        logit, mean, raw = (per_part + self.by_speed(speed) * SPEED_WIDTH**-0.5).split(OUTPUTS, dim=-1)
        pause_length, pause_raw = self.pauses
        mean, raw = (
            torch.cat([own, pauses.expand(*own.shape[:2], -1)], dim=-1)
            for own, pauses in ((mean, softplus(pause_length - latencies.centre[:, None])), (raw, pause_raw))
        )
        return Mixture(logit.log_softmax(-1), mean, torch.minimum(MIN_STD + raw.clamp(max=2).exp(), self.std_limit))

    def _posterior(self, nodes: Nodes, latencies: Latencies, embedding: Tensor) -> Gaussian:
        standard, count = latencies.standard.clamp(-CLIP, CLIP), len(nodes.rows)
        total, stretches = sum_by(torch.stack([standard, torch.ones_like(standard)]), latencies.node, count)
        features = torch.cat([embedding, torch.stack([total / stretches.clamp(min=1), stretches.log1p()], 1)], dim=1)
        return Gaussian.of(self.to_z2(mean_pool(self.encoder(features, nodes), nodes)))

    def _dispatch(self, context: Tensor, nodes: Nodes) -> Tensor:
        """The dispatching layer: every node gets its trace's variables."""
        if self.config.dispatching:
            return context.index_select(1, nodes.graph)
        expanded: Tensor = self.expansion(context).unflatten(-1, (POSITIONS, -1))
        return expanded[:, nodes.graph, nodes.position % POSITIONS]
