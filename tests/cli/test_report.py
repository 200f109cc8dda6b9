import csv
import io
import json
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from graphsvc.model.diagnosis import Anomaly, Cause, Evidence, Incident
from graphsvc.model.window import Window
from graphsvc.report import terminal
from graphsvc.report.documents import to_json, write_csv

NAME = "[bold]a[/b]:smile:\x1b[2J\x9b\u202e\n"
SHOWN = r"[bold]a[/b]:smile:\x1b[2J\x9b\u202e\n"
WINDOW = Window(0, 10**9)


def render(view, width=300):
    console = Console(file=io.StringIO(), width=width)
    console.print(view, crop=False)
    return console.file.getvalue()


def as_csv(*cells):
    out = io.StringIO()
    write_csv(out, ["c"] * len(cells), [cells])
    return list(csv.reader(io.StringIO(out.getvalue(), newline="")))[1]


def incident(*causes, summary="Something was slow.", **fields):
    return Incident("urn:x", WINDOW.start, WINDOW.end, summary, "auto", list(causes), **fields)


@pytest.mark.parametrize(
    ("view", "times"),
    [
        (
            terminal.draw_incidents(
                [incident(Cause(NAME, "service", 1, [Evidence("s", NAME, trace_ids=[NAME])]), summary=NAME)]
            ),
            4,
        ),
        (
            terminal.draw_incidents(
                [incident(*[Cause("a", "service", 1, [], NAME, NAME)] * 2, path=[NAME, NAME], query=NAME)]
            ),
            6,
        ),
        (terminal.draw_anomalies([Anomaly(WINDOW, 1, "d", NAME)]), 1),
        (terminal.draw_table([NAME], [[NAME]]), 2),
        (terminal.draw_facts({NAME: NAME}), 2),
    ],
)
def test_users_text_stays_text(view, times):
    text = render(view)
    assert text.count(SHOWN) == times
    assert "\x1b" not in text


def test_causes_left_out_are_counted():
    text = render(terminal.draw_incidents([incident(*(Cause(f"service{n}", "service", 0.5) for n in range(8)))]))
    assert "service4" in text
    assert "service5" not in text
    assert "and 3 more" in text


def test_an_incident_says_its_fault_pod_and_path_and_its_query_is_never_wrapped():
    query = f"MATCH (s:Span {{service: '{'a long name ' * 9}'}})\nRETURN s"
    cause = Cause("cart", "service", 1, fault="cpu", instance="cart-2")
    view = terminal.draw_incidents([incident(cause, confidence=0.9, path=["frontend", "cart"], query=query)])
    text = render(view, width=60)
    lines = {" ".join(line.split()) for line in text.splitlines()}
    assert {"Fault CPU", "Pod cart-2", "Path frontend → cart", "Confidence high (0.90)"} <= lines
    assert query in text


@pytest.mark.parametrize(("rival", "reason"), [(0.38, "payment scores nearly as high"), (0.05, "the evidence is weak")])
def test_a_low_confidence_is_said_with_its_reason(rival, reason):
    causes = Cause("cart", "service", 0.4), Cause("payment", "service", rival)
    assert f"low (0.20): {reason}" in render(terminal.draw_incidents([incident(*causes, confidence=0.2)]))


def test_a_table_is_aligned_and_never_cut():
    text = render(terminal.draw_table(["name", "n"], [["支付", 5], ["x" * 12, 1200], [None, None]]), width=10)
    assert text.splitlines() == ["name             n", "支付             5", "xxxxxxxxxxxx  1200", "", "(3 rows)"]


def test_formulas_are_disarmed_and_numbers_are_not():
    assert as_csv("=1+1", " @a", "-b", "+c", -1, -0.5, None) == ["'=1+1", "' @a", "'-b", "'+c", "-1", "-0.5", ""]
    assert as_csv("-5", "a;=1+1", "a\t@b") == ["-5", "a;'=1+1", "a\t'@b"]


@given(st.text(st.sampled_from('ab=+-@,"\n\r\t é')))
def test_any_text_survives_csv_and_is_no_formula(text):
    [cell] = as_csv(text)
    assert cell.replace("'", "") == text
    assert not cell.lstrip().startswith(tuple("=+-@"))


def test_every_kind_of_cell_becomes_valid_json():
    time = datetime(2024, 5, 1, 8, tzinfo=timezone(timedelta(hours=8)))
    text = to_json([{"at": [time]}, b"\x00", float("nan"), 2**63 - 1])
    assert json.loads(text) == [{"at": ["2024-05-01T00:00:00Z"]}, "AA==", None, 2**63 - 1]
