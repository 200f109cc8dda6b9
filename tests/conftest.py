import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

pytest_plugins = ["tests.browser_fixtures", "tests.cli.fixtures", "tests.neo4j_fixtures", "tests.store_fixtures"]

FOR_THE_TESTS = {"GRAPHSVC_DATA", "GRAPHSVC_TEST_NEO4J", "GRAPHSVC_MAVEN_REPOSITORY"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A worker takes a file at a time. One takes all that needs Neo4j, as each server takes minutes to warm up."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        needs_neo4j = parameters.get("store") == "neo4j" or {"local_neo4j", "neo4j_login"} & {*item.fixturenames}
        item.add_marker(pytest.mark.xdist_group("neo4j" if needs_neo4j else item.nodeid.partition("::")[0]))


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all that the tests import


@pytest.fixture(scope="session", autouse=True)
def own_surroundings(tmp_path_factory):
    """No test meets the store, login, token, recordings or private Neo4j of whoever runs it."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in os.environ.keys() - FOR_THE_TESTS:
            if name.startswith(("GRAPHSVC_", "NEO4J_")):
                patch.delenv(name)
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        patch.setenv("GRAPHSVC_NEO4J_HOME", str(home / "neo4j"))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of public sample data."""
    folder = Path(os.environ.get("GRAPHSVC_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no sample data at {folder}; set GRAPHSVC_DATA")
    return folder
