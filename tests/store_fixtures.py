import json
import os
from pathlib import Path

import neo4j
import pytest

import graphsvc
from graphsvc.neo4j_server import Credentials


@pytest.fixture(scope="session")
def neo4j_login(request):
    """This run's own Neo4j, or the disposable one whose `graphsvc neo4j start --json` is in GRAPHSVC_TEST_NEO4J."""
    if file := os.environ.get("GRAPHSVC_TEST_NEO4J"):
        return Credentials(**json.loads(Path(file).read_text()))
    return request.getfixturevalue("neo4j_server")


@pytest.fixture(scope="session")
def empty_neo4j(neo4j_login):
    """Call to delete everything in the tests' Neo4j."""
    with neo4j.GraphDatabase.driver(neo4j_login.uri, auth=(neo4j_login.username, neo4j_login.password)) as driver:

        def empty():
            with driver.session() as session:
                session.run("MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS OF 20000 ROWS").consume()

        yield empty


@pytest.fixture
def neo4j_store(neo4j_login, empty_neo4j, monkeypatch, tmp_path):
    """The address of an empty Neo4j, with its login in the environment."""
    empty_neo4j()
    # Its recordings and its inbox are kept here by address, and a later test would load them.
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("NEO4J_USERNAME", neo4j_login.username)
    monkeypatch.setenv("NEO4J_PASSWORD", neo4j_login.password)
    return neo4j_login.uri


@pytest.fixture(params=["embedded", "neo4j"])
def store(request, tmp_path):
    """The location of an empty store of each engine."""
    return str(tmp_path / "store") if request.param == "embedded" else request.getfixturevalue("neo4j_store")


@pytest.fixture
def graph(store):
    with graphsvc.open(store) as graph:
        yield graph


@pytest.fixture
def embedded(tmp_path):
    """An empty embedded graph, for tests of what doesn't depend on the engine."""
    with graphsvc.open(tmp_path / "embedded") as graph:
        yield graph
