"""Services that only a column's or a file's name gives."""

import numpy as np
import pytest

from graphsvc.analysis.metrics.owners import Owners
from graphsvc.model.window import SECOND
from tests.metric_samples import put, series
from tests.span_samples import Fault, shop_spans


def slow_payment():
    return shop_spans(seconds=600, traces_per_second=1, faults=[Fault("payment", 360, 420)])


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("pay_cpu", ("pay", "cpu")),
        ("cpu.Pay", ("pay", "cpu")),
        ("pay_api_cpu", ("pay-api", "cpu")),
        ("payload_size", (None, "payload_size")),
        ("cpu_pay_total", (None, "cpu_pay_total")),
        ("pay", (None, "pay")),
    ],
)
def test_the_longest_service_at_either_end_owns_a_series(name, parts):
    assert Owners(["pay", "pay-api"]).split(name) == parts


def test_a_column_named_after_a_service_is_its_evidence(graph):
    graph.load(slow_payment())
    cpu = np.random.default_rng(0).normal(20, 1.5, 60)
    cpu[36:42] += 70
    put(graph, series("payment_cpu", cpu, step_ns=10 * SECOND, service=None, instance=None))
    [incident] = graph.diagnose()
    assert [(cause.name, cause.fault) for cause in incident.causes] == [("payment", "cpu")]
    assert "payment: cpu" in [curve.title for curve in graph.illustrate(incident).curves]


@pytest.mark.parametrize(("prefix", "is_rival"), [("", False), ("vault-1  | ", True)])
def test_a_file_name_alone_is_no_rival_to_a_traced_cause(graph, tmp_path, prefix, is_rival):
    messages = {True: "ERROR pool exhausted", False: "INFO charged"}
    lines = (f"{prefix}2024-05-01 12:{s // 60:02d}:{s % 60:02d} {messages[360 <= s < 420]}\n" for s in range(600))
    (tmp_path / "app.log").write_text("".join(lines))
    graph.load(slow_payment())
    graph.load(tmp_path / "app.log")
    [incident] = graph.diagnose()
    first, second = incident.causes
    assert (first.name, second.name) == ("payment", "vault" if is_rival else "app")
    assert (second.score > 0.3) == is_rival


def test_logs_that_are_pruned_and_loaded_with_other_words_are_judged_afresh(graph, tmp_path):
    file = tmp_path / "app.log"
    for usual, rare, is_incident in (("charged", "charged", False), ("refunded", "exhausted", True)):
        messages = {True: f"ERROR pool {rare}", False: f"ERROR pool {usual}"}
        file.write_text(
            "".join(f"2024-05-01 12:{s // 60:02d}:{s % 60:02d} {messages[360 <= s < 420]}\n" for s in range(600))
        )
        graph.load(file)
        windows = [(each.start.minute, each.end.minute) for each in graph.diagnose()]
        assert [start == 6 and end <= 7 for start, end in windows] == [True] * is_incident
        graph.prune(source=str(file))
