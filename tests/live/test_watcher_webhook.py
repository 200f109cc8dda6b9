import json
import logging
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from graphsvc.live.watcher import Watcher
from graphsvc.live.webhook import Webhook
from graphsvc.model.diagnosis import Cause, Incident
from graphsvc.model.errors import StoreError, UsageError
from graphsvc.model.window import SECOND
from tests.live.intake_support import wait_for
from tests.span_samples import START_NS, Fault, shop_spans

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)
INCIDENT = Incident("urn:graphsvc:diagnosis:1", NOON, NOON, "<!here> is slow", "auto", [Cause("<!here>", "service", 1)])
SILENCE = None


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append((self.path, self.headers["Idempotency-Key"], body))
        if (status := self.server.answers.pop(0)) is SILENCE:
            self.rfile.read()  # until the sender gives up
            return
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.answers, server.received, server.url = [], [], f"http://127.0.0.1:{server.server_port}/s3cret"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("answers", "is_taken"),
    [
        ([200], True),
        ([503, 429, 204], True),
        ([SILENCE, 200], True),
        ([500] * 3, False),
        ([307], False),
        ([404], False),
    ],
)
def test_what_is_tried_again_and_what_is_logged(answers, is_taken, server, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    server.answers += answers
    webhook = Webhook(server.url, tmp_path, pauses=(0, 0), timeout=2)
    webhook.send(webhook.prepare(INCIDENT))
    wait_for(lambda: any(webhook.stats().values()))
    webhook.close()
    assert list(tmp_path.iterdir()) == []
    body = {"version": 1, "text": "&lt;!here&gt; is slow", "incident": INCIDENT.to_dict()}
    assert server.received == [("/s3cret", INCIDENT.id, body)] * len(answers)
    assert webhook.stats() == {"announced": is_taken, "announcements_failed": not is_taken}
    assert "s3cret" not in caplog.text


def test_a_stop_leaves_it_for_the_next_start_and_a_living_sender_keeps_its_own(server, tmp_path):
    server.answers += [503, 503, 200]
    first, second, third = (Webhook(server.url, tmp_path, pauses=(60, 60)) for _ in range(3))
    first.send(first.prepare(INCIDENT))
    wait_for(lambda: server.received)
    second.resume(lambda ids: pytest.fail("it was taken from its sender"))
    first.close()
    for webhook in (second, third):
        webhook.resume(set)
        webhook.close()
    assert server.received == [server.received[0]] * 3
    assert [each.stats()["announced"] for each in (first, second, third)] == [0, 1, 0]


def test_an_outbox_that_cannot_be_written_silences_nothing(server, tmp_path):
    server.answers += [200]
    (tmp_path / "file").touch()
    webhook = Webhook(server.url, tmp_path / "file" / "outbox")
    webhook.send(webhook.prepare(INCIDENT))
    webhook.close()
    assert len(server.received) == 1


@pytest.mark.parametrize("takes_effect", [True, False])
def test_a_write_of_unknown_outcome_is_announced_once(embedded, server, tmp_path, monkeypatch, takes_effect):
    def write(plan, real=embedded.store.write):
        real(plan) if takes_effect else plan(embedded.store)
        raise StoreError("no answer")

    server.answers += [200, 200]
    embedded.load(shop_spans(seconds=100, traces_per_second=2, faults=[Fault("payment", 80, 100)]))
    watcher = Watcher(embedded, 1, Webhook(server.url, tmp_path / "outbox"), lambda: START_NS + 100 * SECOND)
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(embedded.store, "write", write)
        watcher.look()
    watcher.look()
    watcher.stop()
    assert [key for _, key, _ in server.received] == [each.incident.id for each in embedded.incidents()] != []


@pytest.mark.parametrize("url", ["s3cret", "ftp://localhost/s3cret", "http:///s3cret"])
def test_a_wrong_url_is_refused_without_being_shown(url, tmp_path):
    with pytest.raises(UsageError, match="whole http") as refusal:
        Webhook(url, tmp_path)
    assert "s3cret" not in str(refusal.value)
