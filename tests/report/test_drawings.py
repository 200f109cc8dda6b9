from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.model.diagnosis import Cause, Incident
from graphsvc.model.illustration import Call, Curve
from graphsvc.model.window import SECOND, Window, to_datetime
from graphsvc.report import words
from graphsvc.report.call_graph import MOST_BRANCHES, draw_call_graph, neighbourhood
from graphsvc.report.layers import lay_out
from graphsvc.report.scales import Unit, time_ticks
from graphsvc.report.timeline import draw_timelines, extremes

NAMES = st.sampled_from("abcdefghijklmn")


@settings(max_examples=50)
@given(st.lists(st.tuples(NAMES, NAMES).filter(lambda edge: edge[0] != edge[1]), min_size=1, max_size=30, unique=True))
def test_no_nodes_overlap_and_each_edge_passes_one_layer_at_a_time(edges):
    widths = {name: 30 + 15 * (ord(name) - ord("a")) for edge in edges for name in edge}
    layout = lay_out(widths, edges)
    for one, other in combinations(layout.x, 2):
        if layout.layer[one] == layout.layer[other]:
            assert abs(layout.x[one] - layout.x[other]) > (widths.get(one, 0) + widths.get(other, 0)) / 2
    for edge in edges:
        route = layout.routes[edge]
        assert {route[0], route[-1]} == set(edge)
        assert all(layout.layer[top] + 1 == layout.layer[bottom] for top, bottom in pairwise(route))


def test_without_a_cycle_every_edge_points_down():
    edges = [("c", "d"), ("b", "c"), ("a", "c"), ("a", "b"), ("e", "b")]
    routes = lay_out(dict.fromkeys("dcbae", 50), edges).routes
    assert [(routes[edge][0], routes[edge][-1]) for edge in edges] == edges


def test_a_large_graph_keeps_the_informant_and_the_busiest_neighbours():
    counts = Counter({("cause", f"callee{n}"): n for n in range(2, 500)} | {("informant", "cause"): 1, ("x", "y"): 999})
    near, edges = neighbourhood(["cause", "informant", "x", "y", *(f"callee{n}" for n in range(2, 500))], 2, counts)
    assert near == ["cause", "informant", *(f"callee{n}" for n in range(499, 499 - MOST_BRANCHES, -1))]
    assert ("informant", "cause") in edges


def test_the_first_nodes_stay_next_to_their_callers_in_a_crowd():
    edges = [("hub", name) for name in "abcdefgh"]
    assert lay_out(dict.fromkeys(["h", "hub", *"abcdefg"], 300), edges).layer["h"] == 1


def test_a_brief_curve_is_not_squeezed_by_a_long_one():
    brief, long = (Curve("load", "", [0, seconds * SECOND], [1, 2]) for seconds in (60, 7200))
    window = Window(0, SECOND)
    assert draw_timelines([brief, long], window) == draw_timelines([brief], window) + draw_timelines([long], window)


def test_a_long_path_keeps_its_ends():
    causes, path = [Cause("s39", "activity", 1)], [f"s{n}" for n in range(40)]
    incident = Incident("id", to_datetime(0), to_datetime(SECOND), "", "auto", causes, path=path)
    assert words.facts(incident)["Path"] == "s0 → (36 more) → s37 → s38 → s39"


def test_a_cause_that_is_in_no_call_marks_nothing():
    drawn = draw_call_graph([Call("a", "b", 1)], "another process", None)
    assert drawn.count("gs-node-other") == 2
    assert draw_call_graph([Call(None, "a", 1)], "a", None) == ""


def test_a_million_points_keep_their_peaks():
    values = np.random.default_rng(0).random(1_000_000)
    values[[123_457, 654_321]], values[700_000:710_000] = (50, -50), np.nan
    kept = extremes(np.arange(len(values)) // 2500, values)
    assert {123_457, 654_321, 700_000} <= set(kept.tolist())
    [drawn] = draw_timelines([Curve("load", "ms", np.arange(len(values)) * SECOND, values)], Window(0, SECOND))
    assert "peak 50 ms" in drawn
    assert len(drawn) < 25_000


@settings(max_examples=50)
@given(st.lists(st.floats(width=32), max_size=8), st.none() | st.floats(width=32), st.integers(0, 10**17))
def test_any_values_give_finite_coordinates(values, normal, step):
    curve = Curve("load", "bytes", [n * step for n in range(len(values))], values, normal)
    drawn = draw_timelines([curve], Window(step, 2 * step))
    assert len(drawn) == np.isfinite(values).any()
    assert not any("nan" in each or "inf" in each for each in drawn)


@pytest.mark.parametrize(
    ("unit", "value", "text"),
    [("bytes", 2.1e9, "2.1 GB"), ("By/s", 5e3, "5 kB/s"), ("ms", 1500, "1.5 s"), ("%", 12, "12%"), ("1", 3, "3")],
)
def test_quantities_read_as_people_write_them(unit, value, text):
    assert Unit.fitting(unit, value).quantity(value) == text


def test_times_are_marked_at_round_values():
    assert list(time_ticks(Window(7 * SECOND, 50 * SECOND)).values()) == [f"00:00:{n}0" for n in range(1, 6)]
