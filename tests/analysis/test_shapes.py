"""Awkward shapes of data hide no fault. `benchmarks/shapes` times them."""

from dataclasses import replace

import pyarrow as pa

from benchmarks.shapes import SHAPES
from graphsvc.detect.baseline import Baseline
from graphsvc.detect.charges import Charges
from graphsvc.detect.deviations import Deviations
from graphsvc.detect.operations import MOST_NAMES, MOST_RARE, OTHER, pool_rare
from graphsvc.detect.profile import Profile
from graphsvc.model.forest import SpanForest
from tests.span_samples import Fault, shop_spans


def with_made_up_names(spans, mark):
    rows = enumerate(zip(spans["service"].to_pylist(), spans["operation"].to_pylist(), strict=True))
    names = [f"{name}/{mark}{row}" if service == "payment" else name for row, (service, name) in rows]
    return spans.set_column(spans.column_names.index("operation"), "operation", pa.array(names))


def test_a_fault_is_found_where_no_name_comes_twice(embedded):
    embedded.load(with_made_up_names(shop_spans(faults=[Fault("payment", 80, 100)]), "user"))
    (incident,) = embedded.diagnose()
    assert incident.causes[0].name == "payment"
    assert incident.causes[0].evidence[0].description.startswith("{other} in payment took")


def test_models_know_new_made_up_names_in_any_number_of_traces():
    normal = with_made_up_names(shop_spans(), "user")
    baseline, profile = Baseline.fit(normal), Profile.fit(SpanForest.from_table(normal))
    assert {step.operation for step in baseline.rows if step.service == "payment"} == {OTHER}
    few = SpanForest.from_table(with_made_up_names(shop_spans(seconds=1, seed=1), "guest"))
    for known in (baseline, replace(Baseline.fit(normal.slice(0, 0)), fallback=lambda: baseline)):
        assert set(Deviations.of(few, known).charges.steps) == set(baseline.rows)
    assert profile.score(few).structure.max() < 0.1


def test_some_rare_names_stay_as_they_are():
    forest = SpanForest.from_table(with_made_up_names(shop_spans(seconds=MOST_RARE, traces_per_second=1), "user"))
    assert Charges.of(forest, pooling=pool_rare).steps == Charges.of(forest).steps


def test_a_service_keeps_only_its_commonest_names():
    spans = {("shop", f"page{number}"): 100 + number for number in range(MOST_NAMES + 2)} | {("cart", "Get"): 1}
    assert pool_rare(spans) == {("shop", "page0"), ("shop", "page1")}


def test_one_huge_trace_does_not_outvote_a_fault(embedded, tmp_path):
    (folder := tmp_path / "input").mkdir()
    SHAPES["bushy-trace"].write(folder, 40_000)
    embedded.load(folder)
    assert [incident.causes[0].name for incident in embedded.diagnose()] == ["payment"]
