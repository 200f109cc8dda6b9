"""Chosen traces as tensors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphsvc.detect.tracevae.graphs import TraceGraphs
from graphsvc.detect.tracevae.vocabulary import PARTS, UNKNOWN, Vocabulary, ranges
from graphsvc.model.forest import Ints

CALLS_PER_NODE = 16  # known calls that a batch allows for each of its nodes; each is a row of `Calls`


@dataclass(frozen=True)
class Nodes:
    """Several graphs side by side."""

    rows: Ints  # in `TraceGraphs`
    sizes: Tensor  # per graph
    graph: Tensor
    position: Tensor  # within the graph
    operation: Tensor
    repeats: Tensor
    parent: Tensor
    edges: Tensor  # both ways, with self-loops


@dataclass(frozen=True)
class Calls:
    """One row for each call that a node's operation is known to make, whether or not it made it."""

    caller: Tensor
    callee: Tensor  # an operation
    made: Tensor
    node: Tensor  # the callee's, where the call was made
    novel: Tensor  # the nodes whose call is in no such row, leaving out those below an unknown operation


@dataclass(frozen=True)
class Latencies:
    """One row for each stretch whose operation and part training saw."""

    rows: Ints  # the stretches of `TraceGraphs`
    node: Tensor
    part: Tensor
    value: Tensor  # the log time less its median
    standard: Tensor  # the same, in units of its spread
    centre: Tensor  # that median
    spread: Tensor
    reach: Tensor  # on the scale of `value`


class Batches:
    def __init__(self, graphs: TraceGraphs, vocabulary: Vocabulary, device: torch.device) -> None:
        self.graphs, self.vocabulary, self.device = graphs, vocabulary, device
        self.operation = graphs.codes(vocabulary)
        self.timing = self.operation[graphs.node] * PARTS + graphs.part
        callees = np.bincount(vocabulary.calls // len(vocabulary), minlength=len(vocabulary))[self.operation]
        calls = np.add.reduceat(callees, graphs.node_bounds[:-1])
        self.sizes = np.maximum(np.diff(graphs.node_bounds), calls // CALLS_PER_NODE)

    def split(self, traces: Ints, nodes: int) -> Iterator[Ints]:
        """Runs of traces with about so many nodes, or fewer where those could make very many calls."""
        run = np.cumsum(self.sizes[traces]) // nodes
        yield from np.split(traces, np.flatnonzero(np.diff(run)) + 1)

    def nodes(self, traces: Ints) -> Nodes:
        graph, rows = ranges(self.graphs.node_bounds, traces)
        own = np.arange(len(rows))
        parent = self.graphs.parent[rows] - rows + own
        child = own[parent != own]
        edges = np.hstack([[own, own], [child, parent[child]], [parent[child], child]])
        position = rows - self.graphs.node_bounds[traces][graph]
        columns = (np.bincount(graph), graph, position, self.operation[rows], self.graphs.repeats[rows], parent, edges)
        return Nodes(rows, *map(self.tensor, columns))

    def calls(self, nodes: Nodes) -> Calls:
        size, operation, parent = len(self.vocabulary), self.operation[nodes.rows], nodes.parent.cpu().numpy()
        caller, call = self.vocabulary.callees(operation)
        callee = self.vocabulary.calls[call] % size
        offered, actual = np.append(caller * size + callee, len(parent) * size), parent * size + operation
        place = np.searchsorted(offered, actual)
        found = offered[place] == actual
        node = np.full(len(caller), -1)
        node[place[found]] = np.flatnonzero(found)
        novel = np.flatnonzero(~found & (parent != np.arange(len(parent))) & (operation[parent] != UNKNOWN))
        return Calls(*map(self.tensor, (caller, callee, node >= 0, node, novel)))

    def latencies(self, traces: Ints) -> Latencies:
        graph, rows = ranges(self.graphs.stretch_bounds, traces)
        known = self.vocabulary.centre[self.timing[rows]] > 0
        graph, rows = graph[known], rows[known]
        node, bounds = self.graphs.node[rows], self.graphs.node_bounds
        timing, sizes = self.timing[rows], bounds[traces + 1] - bounds[traces]
        centre = self.vocabulary.centre[timing]
        value = self.graphs.log_time[rows] - centre
        local = node + (np.cumsum(sizes) - bounds[traces + 1])[graph]
        spread, reach = self.vocabulary.spread[timing], self.vocabulary.reach[timing // PARTS]
        columns = (local, self.graphs.part[rows], value, value / spread, centre, spread, reach - centre)
        return Latencies(rows, *map(self.tensor, columns))

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None, device=self.device)
