import pytest

from graphsvc.analysis.neighbours import MOST_PER_RELATION, neighbours
from graphsvc.analysis.waterfall import MOST_BARS, waterfall
from graphsvc.api import web
from graphsvc.model.errors import UsageError
from graphsvc.model.window import SECOND
from tests.span_samples import MILLISECOND, START_NS, shop_spans
from tests.web.samples import EX, pipeline, trace


def names(groups):
    return {group.relation: [node.name for node in group.nodes] for group in groups}


def test_neighbours_step_both_ways_and_page(graph):
    graph.load(pipeline(), shop_spans(seconds=1))
    clean = neighbours(graph.store, EX + "clean")
    assert names(clean.upstream).items() >= {"WAS_DERIVED_FROM": ["Raw sales"], "WAS_GENERATED_BY": ["Wash"]}.items()
    assert names(clean.downstream) == {"WAS_DERIVED_FROM": ["Monthly report"]}
    first, second = (neighbours(graph.store, EX + "raw", offset).downstream[0] for offset in (0, MOST_PER_RELATION))
    assert first.count == len({node.id for node in first.nodes + second.nodes}) == 31
    [[span]] = graph.query("MATCH (s:Span {service: 'payment'}) RETURN s.id LIMIT 1").rows
    assert names(neighbours(graph.store, span).upstream)["WAS_INFORMED_BY"] == ["checkout: Charge"]
    with pytest.raises(UsageError, match="no node"):
        neighbours(graph.store, EX + "missing")


def test_a_normal_duration_allows_for_calls_made_side_by_side(graph):
    def request(slow):
        return [(None, "api", 0, slow + 10, "ok"), (0, "a", 5, slow, "ok"), (0, "b", 5, slow, "ok")]

    usual = [trace(f"usual-{n}", request(20), START_NS + n * SECOND) for n in range(1, 4)]
    graph.load(*usual, trace("slow", [*request(200), (None, "new", 0, 1, "error")]))
    drawn = waterfall(graph.store, "slow")
    normal = {bar.service: bar.normal_ns and bar.normal_ns / MILLISECOND for bar in drawn.bars}
    assert normal == {"api": 30, "a": 20, "b": 20, "new": None}
    assert [bar.service for bar in drawn.bars if bar.delay_ns] == ["a", "b"]
    assert drawn.first_error.service == "new"


def test_a_deep_chain_keeps_its_root_and_its_failure(embedded):
    size = 3000
    chain = [(n - 1 if n else None, f"s{n % 7}", n, 2 * (size - n), "error") for n in range(size)]
    embedded.load(trace("deep", chain))
    bars = waterfall(embedded.store, "deep").bars
    assert (len(bars), bars[0].depth, bars[-1].depth, bars[-1].starts_error) == (MOST_BARS, 0, size - 1, True)
    assert [bar.depth for bar in waterfall(embedded.store, "deep", size - 2).bars] == [size - 2, size - 1]


def test_a_store_is_empty_until_something_is_loaded(graph):
    assert b"The store is empty" in web.trace(graph).body
    graph.load(shop_spans(seconds=1))
    assert b"The store is empty" not in web.trace(graph).body
