"""Importance-sampled likelihood, the corrections for the entropy gap, and the terms that they leave at each node."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from graphsvc.detect.tracevae.batches import Batches
from graphsvc.detect.tracevae.layers import sum_by
from graphsvc.detect.tracevae.network import Network
from graphsvc.detect.tracevae.vocabulary import LEAD, UNKNOWN
from graphsvc.model.forest import Floats, Ints, Mask

UNLIKELY = math.log(2)  # nats
SCALE = 2.0  # of the surprise of an unlikely edge or class
EXCEPTIONS = 0.01  # how often an operation is taken to have done what it was never seen to do
MAX_SURPRISE = 30.0  # nats, beyond which a term grows by its logarithm
REACH_WIDTH = 0.2  # on the log scale
MAX_DISCOUNT = 5.0  # nats
ALLOWANCE = 10.0  # nats that an uncommon but normal kind of request may cost


@dataclass(frozen=True)
class CallTerms:
    """Calls that the structure VAE found unlikely, in the one trace that stands for each shape."""

    caller: Ints  # a node
    node: Ints  # the callee's, or -1 for a call that wasn't made
    callee: Ints  # an operation of the vocabulary
    missing: Mask  # not made, or made too few times
    surprise: Floats


@dataclass(frozen=True)
class StretchTerms:
    rows: Ints  # the stretches of `TraceGraphs`
    surprise: Floats
    expected: Floats  # the log time less its median


@torch.no_grad()
def structure_scores(network: Network, batches: Batches, traces: Ints) -> tuple[Floats, CallTerms]:
    """The log odds, up to a constant, that some call of each trace is missing or unexpected, or the whole unlikely."""
    nodes = batches.nodes(traces)
    calls = batches.calls(nodes)
    terms = network.structure.forward(nodes, calls, network.noise)
    log_weight = terms.log_weight(nodes, calls)
    surprise = _given_the_rest(log_weight, terms.edge + terms.repeats, nodes.graph[calls.caller])
    unlikely = surprise > UNLIKELY

    missing = ~calls.made | ((terms.edge.mean(0) > -UNLIKELY) & (nodes.repeats[calls.node] < terms.likeliest_repeats))
    known = (calls.caller, calls.node, calls.callee, missing, surprise)
    # The fewer times that training saw a caller, the less it can surprise. A known callee is one of many as well.
    most = batches.tensor(np.log1p(batches.vocabulary.support / EXCEPTIONS))[nodes.operation]
    novel_caller = nodes.parent[calls.novel]
    most[novel_caller[nodes.operation[calls.novel] != UNKNOWN]] += math.log(len(batches.vocabulary))
    always = torch.ones_like(calls.novel, dtype=torch.bool)
    novel = (novel_caller, calls.novel, nodes.operation[calls.novel], ~always, most[novel_caller])
    odd = [torch.cat([a[unlikely], b]) for a, b in zip(known, novel, strict=True)]
    scaled = torch.minimum(odd[-1] * (SCALE if network.config.scaling else 1), most[odd[0]])
    judged = torch.bincount(nodes.graph[nodes.operation[nodes.parent] != UNKNOWN])
    # A request that ends early can have likely calls, given a z that is itself unlikely.
    whole = math.log(len(log_weight)) - log_weight.logsumexp(0) - ALLOWANCE + judged.log()
    whole, graphs = torch.minimum(whole, most[nodes.position == 0]), torch.arange(len(traces), device=whole.device)
    score = _log_odds(network, torch.cat([scaled, whole]), torch.cat([nodes.graph[odd[0]], graphs]), judged)
    caller, node, *rest = (column.cpu().numpy() for column in odd)
    return score, CallTerms(nodes.rows[caller], np.where(node < 0, -1, nodes.rows[node]), *rest)


@torch.no_grad()
def time_scores(network: Network, batches: Batches, traces: Ints, z: Tensor) -> tuple[Floats, StretchTerms]:
    """The log odds, up to a constant, that some span of each trace is slow."""
    nodes, latencies = batches.nodes(traces), batches.latencies(traces)
    terms, graph = network.time_terms(nodes, latencies, z, network.noise), nodes.graph[latencies.node]
    log_weight = terms.log_weight(nodes, latencies)
    surprise = _given_the_rest(log_weight, terms.log_density, graph)
    # A time within the operation's normal range of durations counts for less, and a short one for nothing.
    surprise = surprise + logsigmoid((latencies.value - latencies.reach) / REACH_WIDTH).clamp(min=-MAX_DISCOUNT)
    expected = (log_weight.softmax(0)[:, graph] * terms.mixture.typical()).sum(0)
    surprise = torch.where(latencies.value > expected, surprise, surprise.clamp(max=0))
    score = _log_odds(network, surprise, graph, torch.bincount(graph[latencies.part == LEAD], minlength=len(traces)))
    return score, StretchTerms(latencies.rows, _floats(surprise), _floats(expected))


def _given_the_rest(log_weight: Tensor, log_probability: Tensor, graph: Tensor) -> Tensor:
    """Each term's surprise, given the others of its graph. By importance sampling, 1 / p = E[1 / p(term | latent)]."""
    surprise = (log_weight.double().log_softmax(0)[:, graph] - log_probability).logsumexp(0)
    return surprise.clamp(max=MAX_SURPRISE) + (surprise - MAX_SURPRISE).clamp(min=0).log1p()


def _log_odds(network: Network, surprise: Tensor, graph: Tensor, sizes: Tensor) -> Floats:
    odds = sum_by(surprise.exp(), graph, len(sizes))
    return _floats((odds / sizes.clamp(min=1) if network.config.count_normalisation else odds).log1p())


def _floats(values: Tensor) -> Floats:
    return np.asarray(values.cpu().numpy(), dtype=np.float64)
