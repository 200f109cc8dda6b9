"""A layered layout of a small directed graph, from the top down and of bounded width.

Sugiyama, Tagawa and Toda, "Methods for Visual Understanding of Hierarchical System Structures", 1981.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

Edge = tuple[str, str]
Vertex = str | tuple[Edge, int]  # a node, or the dummy by which a long edge passes a layer

LAYER_WIDTH = 760  # for nodes; those that don't fit move down
NODE_GAP, DUMMY_GAP = 26, 10
SWEEPS = 6


@dataclass(frozen=True)
class Layout:
    width: float
    layer: dict[Vertex, int]
    x: dict[Vertex, float]  # of the middle
    routes: dict[Edge, list[Vertex]]  # always from the top down, even where the edge closes a cycle


def lay_out(widths: Mapping[str, float], edges: Sequence[Edge]) -> Layout:
    """`edges` has no loops from a node to itself. The first nodes of `widths` have the first claim on room."""
    order = {node: place for place, node in enumerate(_nearly_topological(list(widths), edges))}
    downward = {edge: edge if order[edge[0]] < order[edge[1]] else (edge[1], edge[0]) for edge in edges}
    layer = _layers(widths, list(downward.values()))
    routes: dict[Edge, list[Vertex]] = {}
    for edge, (top, bottom) in downward.items():
        dummies: dict[Vertex, int] = {(edge, passed): passed for passed in range(layer[top] + 1, layer[bottom])}
        layer |= dummies
        routes[edge] = [top, *dummies, bottom]
    room = {vertex: widths[vertex] + NODE_GAP if isinstance(vertex, str) else DUMMY_GAP for vertex in layer}
    x = _positions(layer, room, [link for route in routes.values() for link in pairwise(route)])
    left = min(x[vertex] - room[vertex] / 2 for vertex in x)
    right = max(x[vertex] + room[vertex] / 2 for vertex in x)
    return Layout(right - left, layer, {vertex: x[vertex] - left for vertex in x}, routes)


def _nearly_topological(nodes: list[str], edges: Sequence[Edge]) -> list[str]:
    """Reverse postorder, in which only an edge that closes a cycle points backwards."""
    finished: list[str] = []
    seen: set[str] = set()

    def visit(node: str) -> None:
        if node not in seen:
            seen.add(node)
            for source, target in reversed(edges):
                if source == node:
                    visit(target)
            finished.append(node)

    targets = {target for _, target in edges}
    for node in sorted(nodes, key=lambda node: node in targets):
        visit(node)
    return finished[::-1]


def _layers(widths: Mapping[str, float], edges: list[Edge]) -> dict[Vertex, int]:
    layer: dict[Vertex, int] = {}
    filled: dict[int, float] = defaultdict(float)

    def place(node: str) -> int:
        if node not in layer:
            number = max((place(source) + 1 for source, target in edges if target == node), default=0)
            while filled[number] and filled[number] + widths[node] > LAYER_WIDTH:
                number += 1
            layer[node] = number
            filled[number] += widths[node] + NODE_GAP
        return layer[node]

    for node in widths:
        place(node)
    return layer


def _positions(
    layer: dict[Vertex, int], room: dict[Vertex, float], links: list[tuple[Vertex, Vertex]]
) -> dict[Vertex, float]:
    """Sweep up and down, moving each vertex towards the barycentre of its neighbours in the layer before."""
    rows = [[vertex for vertex in layer if layer[vertex] == number] for number in range(max(layer.values()) + 1)]
    width = max(LAYER_WIDTH, *(sum(room[vertex] for vertex in row) for row in rows))
    above, below = defaultdict(list), defaultdict(list)
    for top, bottom in links:
        below[top].append(bottom)
        above[bottom].append(top)
    x = dict.fromkeys(layer, width / 2)
    for sweep in range(SWEEPS):
        neighbours = below if sweep % 2 else above
        for row in reversed(rows) if sweep % 2 else rows:
            wanted = {vertex: fmean(x[other] for other in neighbours[vertex] or [vertex]) for vertex in row}
            row.sort(key=wanted.__getitem__)
            x |= zip(row, _spread([wanted[v] for v in row], [room[v] for v in row], width), strict=True)
    return x


def _spread(wanted: list[float], rooms: list[float], width: float) -> list[float]:
    """The middles nearest to those wanted, in order and without overlap, by pooling adjacent violators."""
    pools: list[list[float]] = []
    packed, filled = [], 0.0
    for middle, room in zip(wanted, rooms, strict=True):
        packed.append(filled + room / 2)
        filled += room
        pool = [middle - packed[-1]]
        while pools and fmean(pools[-1]) > fmean(pool):
            pool += pools.pop()
        pools.append(pool)
    shifts = (min(max(fmean(pool), 0), width - filled) for pool in pools for _ in pool)
    return [middle + shift for middle, shift in zip(packed, shifts, strict=True)]
