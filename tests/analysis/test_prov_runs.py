import json

import pytest

from graphsvc.model.errors import UsageError
from tests.span_samples import Fault, shop_spans


def at(second):
    return f"2024-05-01T12:{second // 60:02d}:{second % 60:02d}Z"


def pipeline(file, steps, checksum="aaa"):
    """Each step uses what the one before it made. No communication is stated."""
    name, clock = file.stem, 0
    document = {"prefix": {"ex": "urn:example:"}, "activity": {}, "used": {}, "wasGeneratedBy": {}}
    document["entity"] = {f"ex:{name}-data0": {"ex:checksum": checksum}}
    for number, (label, seconds) in enumerate(steps):
        step = f"ex:{name}-step{number}"
        times = {"prov:startTime": at(clock), "prov:endTime": at(clock := clock + seconds)}
        document["activity"][step] = {"prov:label": label} | times
        usage = {"prov:activity": step, "prov:entity": f"ex:{name}-data{number}"}
        document["used"][f"_:u{number}"] = usage | ({} if number else {"prov:role": "source"})
        document["wasGeneratedBy"][f"_:g{number}"] = {
            "prov:activity": step,
            "prov:entity": f"ex:{name}-data{number + 1}",
        }
    file.write_text(json.dumps(document))
    return file


def test_the_last_call_is_derived_from_usage_and_generation(graph, tmp_path):
    graph.load(pipeline(tmp_path / "run.json", [("fetch", 10), ("clean", 10), ("train", 10), ("report", 10)]))
    [incident] = graph.diagnose(at(12), at(28))
    assert [(cause.name, cause.kind) for cause in incident.causes] == [("train", "activity"), ("clean", "activity")]
    assert [cause.name for cause in graph.diagnose(at(2), at(4))[0].causes] == ["fetch"]
    assert graph.diagnose() == []


def test_a_run_far_slower_than_its_like_is_found_with_no_window(graph, tmp_path):
    steps = [
        (f"{name} {day}", 90 if (name, day) == ("train", 4) else 5) for day in range(7) for name in ("fetch", "train")
    ]
    graph.load(pipeline(tmp_path / "week.json", steps))
    [incident] = graph.diagnose()
    assert incident.summary == "The most likely cause is train 4: it took 90.0 s against a normal 5.0 s."


def test_two_documents_are_compared_step_by_step(graph, tmp_path):
    first = pipeline(tmp_path / "1.json", [("fetch 0412", 5), ("clean", 5), ("train", 10)])
    second = pipeline(tmp_path / "2.json", [("fetch 0413", 5), ("train", 40), ("report", 1)], checksum="bbb")
    from_files = graph.compare(str(first), str(second)).differences
    assert [(each.change, each.step) for each in from_files if each.step != "train" or each.change != "input"] == [
        ("missing", "clean"),
        ("added", "report"),
        ("slower", "train"),
        ("input", "fetch 0413"),
    ]
    graph.load(first, second)
    assert graph.compare("1.json", "2.json").differences == from_files
    assert graph.compare("1.json", "1.json").differences == []
    with pytest.raises(UsageError, match="is no file or trace id"):
        graph.compare("1.json", "3.json")


def test_two_traces_differ_in_the_slow_step_and_not_its_callers(embedded, cli):
    spans = shop_spans(seconds=2, faults=[Fault("payment", 1, 2)])
    embedded.load(spans)
    ids = spans["trace_id"][0].as_py(), spans["trace_id"][-1].as_py()
    assert [(each.change, each.step) for each in embedded.compare(*ids).differences] == [
        ("slower", "Charge in payment")
    ]
    assert "slower  Charge in payment" in cli("compare", *ids, "--store", embedded.store.location).out


def test_a_fruitless_search_of_documents_says_what_can_be_diagnosed(embedded, tmp_path, caplog):
    embedded.load(pipeline(tmp_path / "run.json", [("fetch", 10), ("clean", 10)]))
    assert embedded.diagnose() == []
    assert "only PROV documents" in caplog.text
    caplog.clear()
    embedded.load(shop_spans(seconds=5))
    assert embedded.diagnose() == []
    assert "only PROV documents" not in caplog.text
