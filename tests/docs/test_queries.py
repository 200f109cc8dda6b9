"""The manual's Cypher and SPARQL blocks find something, and its Cypher finds the same on both engines."""

import pytest

import graphsvc
from tests.docs.pages import in_language


@pytest.fixture(scope="module")
def shop(shared_folder):
    with graphsvc.open(shared_folder / ".graphsvc") as graph:
        yield graph


@pytest.mark.parametrize("block", in_language("cypher"), ids=lambda block: block.place)
def test_cypher_finds_rows(shop, block):
    assert any(any(row) for row in shop.query(block.text).rows)


@pytest.mark.parametrize("block", in_language("sparql"), ids=lambda block: block.place)
def test_sparql_finds_rows(shop, block):
    rows = shop.sparql(block.text)
    assert len(rows)
    assert rows.notna().all(axis=None)


def test_cypher_finds_the_same_on_neo4j(shop, neo4j_store):
    def answers(graph):
        return {block.place: graph.query(block.text).rows for block in in_language("cypher")}

    shop.copy(neo4j_store)
    with graphsvc.open(neo4j_store) as neo4j:
        assert answers(neo4j) == answers(shop)
