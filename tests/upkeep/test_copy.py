import pytest

import graphsvc
from graphsvc.ingest.loader import write
from graphsvc.model.dependencies import DependencyBatch
from graphsvc.model.errors import StoreError, UsageError
from graphsvc.model.logs import LogBatch
from graphsvc.model.places import recordings_folder
from graphsvc.model.prov import ProvBatch, Statement
from graphsvc.model.spans import SpanBatch
from graphsvc.model.window import SECOND
from graphsvc.store.schema import RUN
from tests.graph_contents import contents
from tests.log_samples import shop_logs
from tests.metric_samples import pod
from tests.recording_samples import early_hog
from tests.span_samples import Fault, shop_spans

FAULT = Fault("cart", 100, 120).window()


def answers(graph):
    """The diagnoses of the fault and of the recorded run, with what their reports show."""
    with graph.store.session():
        [[run]] = graph.store.nodes(RUN, columns=("id",)).to_pydict().values()
        found = [graph.diagnose(FAULT.start, FAULT.end), graph.diagnose(run=run)]
        return [[(incident, repr(graph.illustrate(incident))) for incident in each] for each in found]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A store with every kind of data, and its answers."""
    used = Statement("USED", None, "http://example.org/run", "http://example.org/é")
    batches = [
        SpanBatch(shop_spans(seconds=120, traces_per_second=1, faults=[Fault("cart", 100, 120)])),
        LogBatch(shop_logs(seconds=120)),
        *pod("cart", 120, busy=[(100, 120)], step_ns=SECOND),
        DependencyBatch([("frontend", "cart")]),
        ProvBatch([used, used], "json"),
    ]
    with graphsvc.open(tmp_path_factory.mktemp("original")) as graph, graph.store.session():
        write(graph.store, [("test", batch) for batch in batches])
        early_hog(graph.store.folder / "recordings" / "hog")
        assert len(graph.train(end=FAULT.start)) >= 3
        graph.mark("confirmed", start=FAULT.start, end=FAULT.end)
        said = answers(graph)
        assert said[0][0][0].causes[0].name == "cart"
        assert said[1][0][0].causes[0].kind == "function"
        graph.store.batch_rows = 1000  # several pages
        yield graph, contents(graph.store), said


def recorded(graph):
    folder = recordings_folder(graph.store.location)
    return {file.relative_to(folder): file.read_bytes() for file in folder.glob("*/*")}


def test_a_copy_holds_everything_and_gives_the_same_answers(original, store, tmp_path):
    source, expected, said = original
    assert {"Span", "Log", "Chunk", "CallList", "Document", "Diagnosis", "Verdict", "Run", "Weights"} <= expected.keys()
    assert source.copy(store) == source.status().nodes
    with pytest.raises(UsageError, match="already holds data"):
        source.copy(store)
    with graphsvc.open(store) as there, graphsvc.open(tmp_path / "back") as back:
        copies = [there]
        if there.store.engine == "neo4j":
            there.copy(tmp_path / "back")
            copies.append(back)
        for copy in copies:
            with copy.store.session():
                assert contents(copy.store) == expected
                assert recorded(copy) == recorded(source) != {}
                assert answers(copy) == said


def test_an_interrupted_copy_does_not_open(embedded, store):
    def interrupt(task, share):
        if share:
            raise KeyboardInterrupt

    write(embedded.store, [("test", SpanBatch(shop_spans(seconds=1)))])
    with pytest.raises(KeyboardInterrupt):
        embedded.copy(store, progress=interrupt)
    with graphsvc.open(store) as partial, pytest.raises(StoreError, match="unfinished copy"):
        partial.status()


def test_the_command(cli, embedded, tmp_path):
    write(embedded.store, [("test", SpanBatch(shop_spans(seconds=1)))])
    here = embedded.store.location
    assert "65 " in cli("copy", tmp_path / "backup", "--store", here).out
    assert "itself" in cli("copy", here, "--store", here, status=1).err
    assert "no store" in cli("copy", tmp_path / "other", "--store", tmp_path / "typo", status=1).err
