"""The calls around a cause as SVG: the cause in red and its informant in orange, each labelled in words too."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from markupsafe import Markup
from rich.cells import cell_len, chop_cells

from graphsvc.model.illustration import Call
from graphsvc.report.layers import Edge, Layout, Vertex, lay_out
from graphsvc.report.markup import render
from graphsvc.report.text import printable

MOST_NODES, MOST_EDGES = 20, 32
MOST_BRANCHES, REACH = 6, 2  # from one node, and from the cause's path, in a graph too large to show whole
LAST_STEPS = 3  # of the path to the cause, which always show
NAME_CELLS = 28
CELL_WIDTH, NOTE_CELL_WIDTH = 7.3, 6.1  # of the monospaced fonts in report.css
NODE_HEIGHT, NODE_PADDING, LAYER_HEIGHT = 38, 10, 72
MARGIN, ARROW, PORT_GAP = 6, 7, 12


@dataclass(frozen=True)
class Node:
    name: str
    role: str  # cause, informant or other
    calls: int

    @property
    def label(self) -> str:
        """A long name keeps both ends, since either can be what tells it from the others."""
        name = printable(self.name)
        if cell_len(name) <= NAME_CELLS:
            return name
        head, tail = name[:NAME_CELLS], name[-NAME_CELLS:]
        return f"{chop_cells(head, NAME_CELLS // 2 - 1)[0]}…{chop_cells(tail[::-1], NAME_CELLS // 2)[0][::-1]}"

    @property
    def note(self) -> str:
        parts = (self.role != "other" and self.role.upper(), self.calls and _counted(self.calls, "call"))
        return " · ".join(part for part in parts if part)

    @property
    def label_width(self) -> float:
        return cell_len(self.label) * CELL_WIDTH

    @property
    def width(self) -> float:
        return max(self.label_width, len(self.note) * NOTE_CELL_WIDTH) + 2 * NODE_PADDING


def draw_call_graph(
    calls: Sequence[Call], cause: str | None, informant: str | None, path: Sequence[str] = ()
) -> Markup:
    """Empty if no call has a caller. The calls along `path`, or else the informant's, are red."""
    counts, received = Counter[Edge](), Counter[str]()
    for call in calls:
        received[call.callee] += call.count
        if call.caller is not None:
            counts[call.caller, call.callee] += call.count
    if not counts:
        return Markup()
    names = list(dict.fromkeys([*(name for edge in counts for name in edge), *received]))
    roles = {name: role for name, role in ((informant, "informant"), (cause, "cause")) if name in names}
    centres = [name for name in dict.fromkeys([cause, informant, *path[::-1][:LAST_STEPS]]) if name and name in names]
    near, edges = neighbourhood(list(dict.fromkeys([*centres, *names])), len(centres), counts)
    traced = set(pairwise(path)).intersection(edges)
    red = traced or {edge for edge in edges if edge == (informant, cause)}
    nodes = {name: Node(name, roles.get(name, "other"), received[name]) for name in near}
    layout = lay_out({name: node.width for name, node in nodes.items()}, [e for e in edges if e[0] != e[1]])
    hidden = {"node": len(names) - len(near), "edge": len(counts) - len(edges)}
    return render(
        "call_graph.html",
        size=(layout.width + 2 * MARGIN, max(_top(layout, name) for name in near) + NODE_HEIGHT + MARGIN),
        node_height=NODE_HEIGHT,
        nodes=[(node, layout.x[name], _top(layout, name)) for name, node in nodes.items()],
        edges=[
            (*edge, _counted(counts[edge], "call"), edge in red, *_arrow(edge, nodes, layout))
            for edge in sorted(edges, key=lambda edge: edge in red)
        ],
        has_path=bool(traced),
        roles=set(roles.values()),
        left_out=" and ".join(_counted(count, what) for what, count in hidden.items() if count),
    )


def neighbourhood(names: list[str], centres: int, counts: Counter[Edge]) -> tuple[list[str], list[Edge]]:
    """The nodes nearest to the first `centres` names, and the edges that join them. Busier edges come first.

    A graph that doesn't fit shows only a few branches of each node, or one hub's callees would fill the drawing.
    """
    is_cut = centres > 0 and len(names) > MOST_NODES
    touching = defaultdict(list)
    for edge in counts:
        for name in edge:
            touching[name].append(edge)
    near: list[str] = []
    joining: set[Edge | None] = set()
    frontier: list[tuple[int, int, str, Edge | None]] = [
        (0, place, name, None) if place < centres else (len(names) * (place + 1), 0, name, None)
        for place, name in enumerate(names[:centres] if is_cut else names)
    ]
    while frontier and len(near) < MOST_NODES:
        distance, _, name, reached_by = heapq.heappop(frontier)
        if name in near:
            continue
        near.append(name)
        joining.add(reached_by)
        if is_cut and distance == REACH:
            continue
        onward = sorted((-counts[edge], edge[edge[0] == name], edge) for edge in touching[name])
        for step in [step for step in onward if step[1] not in near][: MOST_BRANCHES if is_cut else None]:
            heapq.heappush(frontier, (distance + 1, *step))
    marked, shown = set(names[:centres]), set(near)
    among = (edge for edge in counts if shown.issuperset(edge))
    joining.update(edge for edge in counts if marked.issuperset(edge))
    if is_cut:  # calls between bystanders would only tangle the drawing
        among = (edge for edge in among if edge in joining or names[0] in edge)
    ranked = sorted(among, key=lambda edge: (edge not in joining, -len(marked.intersection(edge)), -counts[edge], edge))
    return near, ranked[:MOST_EDGES]


def _arrow(edge: Edge, nodes: dict[str, Node], layout: Layout) -> tuple[str, str]:
    """The paths of an edge's line and of its head."""
    if edge[0] == edge[1]:
        x, y = layout.x[edge[0]] + nodes[edge[0]].width / 2, _top(layout, edge[0]) + 10
        return f"M{x:.1f} {y}c20 0 20 18 {ARROW} 18", f"M{x:.1f} {y + 18}l{ARROW} -4v8z"
    route = layout.routes[edge]
    goes_down = route[0] == edge[0]
    upper, lower = edge if goes_down else edge[::-1]
    points = [(_port(edge, nodes[upper], layout, is_top=False), _top(layout, upper) + NODE_HEIGHT)]
    points += [(layout.x[dummy], _top(layout, dummy) + side) for dummy in route[1:-1] for side in (0, NODE_HEIGHT)]
    points += [(_port(edge, nodes[lower], layout, is_top=True), _top(layout, lower))]
    *points, (tip_x, tip_y) = points if goes_down else points[::-1]
    back = -ARROW if goes_down else ARROW
    curves = (
        f"C{x0:.1f} {(y0 + y1) / 2} {x1:.1f} {(y0 + y1) / 2} {x1:.1f} {y1}"
        for (x0, y0), (x1, y1) in pairwise([*points, (tip_x, tip_y + back)])
    )
    return f"M{points[0][0]:.1f} {points[0][1]}{''.join(curves)}", f"M{tip_x:.1f} {tip_y}l-4 {back}h8z"


def _port(edge: Edge, node: Node, layout: Layout, is_top: bool) -> float:
    """Edges meet a node's side at separate places, in the order of where they lead."""
    end, onward = (-1, -2) if is_top else (0, 1)
    routes = layout.routes
    meeting = sorted((layout.x[route[onward]], each) for each, route in routes.items() if route[end] == node.name)
    place = [each for _, each in meeting].index(edge) - (len(meeting) - 1) / 2
    return layout.x[node.name] + place * min(PORT_GAP, (node.width - NODE_PADDING) / len(meeting))


def _top(layout: Layout, vertex: Vertex) -> int:
    return MARGIN + layout.layer[vertex] * LAYER_HEIGHT


def _counted(count: int, what: str) -> str:
    return f"{count:,} {what}{'' if count == 1 else 's'}"
