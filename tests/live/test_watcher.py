import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pyarrow.compute as pc
import pytest
from fastapi.testclient import TestClient

import graphsvc
from graphsvc.analysis import history
from graphsvc.api import create_app
from graphsvc.api.settings import Settings
from graphsvc.live import watcher as watching
from graphsvc.live.watcher import Watcher
from graphsvc.model.window import MINUTE, SECOND, format_time, to_datetime, to_ns
from tests.span_samples import START_NS, Fault, shop_spans

PAYMENT = Fault("payment", 300, 400)


class Shop:
    """Plays a recording into a graph, with a clock that follows it. It is the webhook too."""

    def __init__(self, graph, *faults, seconds=480):
        self.graph, self.announced, self.second = graph, [], 0
        self.spans = shop_spans(seconds=seconds, traces_per_second=2, faults=faults)
        self.watcher = self.another_watcher()

    def another_watcher(self, graph=None):
        return Watcher(graph or self.graph, 0.01, self, lambda: START_NS + self.second * SECOND)

    def load(self, start, end):
        times = pc.field("start_ns")
        self.graph.load(self.spans.filter((times >= START_NS + start * SECOND) & (times < START_NS + end * SECOND)))

    def play(self, until):
        self.load(self.second, until)
        self.second = until
        self.watcher.look()
        return [each.incident for each in self.graph.incidents()]

    def prepare(self, incident):
        return Mock(incident=incident)

    def send(self, announcement):
        self.announced.append(announcement.incident)

    def resume(self, stored):
        pass

    def stats(self):
        return {}

    def close(self):
        pass


def seconds(moment):
    return (to_ns(moment) - START_NS) / SECOND


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_growing_incident_keeps_its_id_and_verdict_through_a_restart_and_the_edge_of_the_range(graph):
    shop = Shop(graph, PAYMENT, seconds=1100)
    assert shop.play(290) == []
    (first,) = shop.play(330)
    graph.mark("confirmed", first.id)
    shop.watcher = shop.another_watcher()
    (whole,) = shop.play(450)
    assert (whole.id, whole.causes[0].name) == (first.id, "payment")
    assert (seconds(whole.start), seconds(whole.end)) == pytest.approx((300, 400), abs=3)
    assert graph.status().nodes["Anomaly"] == 1
    assert shop.play(960) == [whole]  # the range begins inside it
    assert shop.play(1100) == [whole]
    assert history.incident(graph.store, first.id.rpartition(":")[2]).verdict == "confirmed"
    assert shop.announced == [first]


def test_an_incident_that_outlasts_the_range_goes_on_growing(graph, monkeypatch):
    monkeypatch.setattr("graphsvc.live.watcher_search.RECENT_NS", MINUTE)
    shop = Shop(graph, PAYMENT)
    (first,) = shop.play(330)
    (later,) = shop.play(385)
    assert (later.id, later.start, later.causes) == (first.id, first.start, first.causes)
    assert seconds(later.end) == pytest.approx(380, abs=2)


def test_late_spans_move_the_start_of_the_same_incident(embedded):
    shop = Shop(embedded, PAYMENT)
    shop.load(0, 290)
    shop.second = 350
    (first,) = shop.play(420)
    shop.load(290, 350)
    (whole,) = shop.play(430)
    assert (seconds(first.start), seconds(whole.start)) == pytest.approx((350, 300), abs=3)
    assert shop.announced == [first]
    assert whole.id == first.id


def test_another_fault_soon_after_is_another_incident(embedded):
    shop = Shop(embedded, Fault("payment", 300, 340), Fault("catalog", 400, 440))
    shop.play(350)
    assert [each.causes[0].name for each in shop.play(460)] == ["catalog", "payment"]
    assert len(shop.announced) == 2


def test_a_fault_that_takes_over_an_incident_is_announced_as_another(embedded):
    shop = Shop(embedded, Fault("shipping", 300, 340), Fault("payment", 335, 440, "error"))
    for second in (330, 360, 400, 470):
        found = shop.play(second)
    assert [each.causes[0].name for each in shop.announced] == ["shipping", "payment"]
    assert {(each.id, each.causes[0].name) for each in found} == {
        (each.id, each.causes[0].name) for each in shop.announced
    }


@pytest.mark.parametrize("outage", [Fault("payment", 380, 440), Fault("payment", 320, 440, "error")])
def test_a_false_alarm_does_not_hide_the_outage_after_it(embedded, outage):
    shop = Shop(embedded, Fault("payment", 300, 320), outage)
    (first,) = shop.play(322)
    embedded.mark("false-alarm", first.id)
    shop.play(410)
    shop.play(470)
    assert len(shop.announced) == 2
    assert {each.incident.id: each.verdict for each in embedded.incidents()} == {
        first.id: "false-alarm",
        shop.announced[1].id: None,
    }


def test_two_services_on_one_store_announce_once(graph, store):
    shop = Shop(graph, PAYMENT)
    shop.load(0, 340)
    shop.second = 340
    with graphsvc.open(store) as other, ThreadPoolExecutor(2) as pool:
        list(pool.map(Watcher.look, [shop.watcher, shop.another_watcher(other)]))
    assert len(shop.announced) == graph.status().nodes["Diagnosis"] == 1


@pytest.mark.parametrize("verdict", ["confirmed", "false-alarm"])
def test_a_diagnosis_by_hand_neither_deletes_nor_repeats_a_watched_incident(embedded, verdict):
    shop = Shop(embedded, PAYMENT)
    (first,) = shop.play(380)
    embedded.mark(verdict, first.id)
    shop.load(380, 420)
    embedded.diagnose()
    shop.play(430)
    assert [(each.incident.id, each.verdict) for each in embedded.incidents()] == [(first.id, verdict)]
    assert len(shop.announced) == 1


def test_old_data_is_diagnosed_but_not_announced_and_then_the_watcher_rests(embedded):
    shop = Shop(embedded, PAYMENT)
    shop.load(0, 480)
    for shop.second in range(86_400, 86_460, 10):
        shop.watcher.look()
    assert (len(embedded.incidents()), shop.announced) == (1, [])
    assert shop.watcher.stats()["rounds"] == 3  # the data, its own write, and that write once settled


def test_spans_from_a_wrong_clock_hide_nothing(embedded):
    embedded.load(shop_spans(seconds=1, start_ns=START_NS + 10**6 * SECOND))
    assert [each.causes[0].name for each in Shop(embedded, PAYMENT).play(330)] == ["payment"]


def test_a_search_stays_behind_what_waits_in_the_inbox_but_not_for_ever(embedded):
    shop = Shop(embedded, PAYMENT)
    shop.watcher = Watcher(embedded, 1, shop, lambda: START_NS + shop.second * SECOND, lambda: shop.second - 295)
    assert shop.play(340) == []
    assert [each.causes[0].name for each in shop.play(400)] == ["payment"]


def test_it_goes_on_after_an_error(embedded, monkeypatch, caplog):
    shop, follow, failed = Shop(embedded, PAYMENT), watching.follow, threading.Event()

    def fail_once(*arguments):
        if not failed.is_set():
            failed.set()
            raise ZeroDivisionError("once")
        return follow(*arguments)

    monkeypatch.setattr(watching, "follow", fail_once)
    shop.load(0, 340)
    shop.second = 340
    with caplog.at_level(logging.ERROR, "graphsvc"):
        shop.watcher.start()
        try:
            wait_for(lambda: shop.announced)
        finally:
            shop.watcher.stop()
    assert shop.watcher.stats()["errors"] == 1


def test_too_many_alerts_are_refused_together(embedded):
    watcher = Watcher(embedded, 1)
    assert not watcher.ask(START_NS + minute * MINUTE for minute in range(watching.MOST_ALERTS + 1))
    assert watcher.ask([START_NS] * 5000)
    assert watcher.stats()["alerts_waiting"] == 1


def test_alertmanager_starts_one_diagnosis_however_often_it_repeats(embedded, tmp_path):
    embedded.load(shop_spans(seconds=480, traces_per_second=2, faults=[PAYMENT]))
    app = create_app(embedded, Settings(token="t" * 32, token_file=tmp_path / "token", watch_seconds=0.01))
    alert = {
        "status": "firing",
        "labels": {"alertname": "SlowCheckout"},
        "annotations": {},
        "startsAt": format_time(to_datetime(START_NS + 360 * SECOND)).replace("Z", ".123456789Z"),
        "endsAt": "0001-01-01T00:00:00Z",
        "generatorURL": "",
        "fingerprint": "c6eadffa33fcdf37",
    }
    body = {"version": "4", "status": "firing", "groupKey": "{}:{}", "alerts": [alert, alert | {"status": "resolved"}]}
    with TestClient(app, "http://localhost", headers={"Authorization": "Bearer " + "t" * 32}) as client:
        assert client.post("/alertmanager", json={"alerts": [{"status": "firing"}]}).status_code == 422
        for count in (1, 2):
            answer = client.post("/alertmanager", json=body)
            assert (answer.status_code, answer.json()) == (202, {"firing": 1})
            wait_for(lambda count=count: app.state.watcher.stats()["alerts"] == count)
    assert [each.incident.causes[0].name for each in embedded.incidents()] == ["payment"]
