"""Announcing incidents to a URL. The URL is often the secret itself, so no message or log holds any part of it.

An announcement is put in the outbox before its incident is stored, and leaves it once the receiver has answered.
Whatever a process that died left there is sent by the next, unless its incident never reached the store.
"""

import html
import json
import logging
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import requests
from filelock import FileLock, Timeout

from graphsvc.model.diagnosis import Incident
from graphsvc.model.errors import UsageError
from graphsvc.private_file import write_private
from graphsvc.report.documents import to_json
from graphsvc.store.embedded.journal import flush

FORMAT_VERSION = 1
TIMEOUT_SECONDS = 10.0
PAUSES = (1, 2, 5, 15, 30, 60, 120, 300)  # seconds before each further try
SENDERS = 4
_PASSING = (408, 429)  # and every 5xx
_THREAD = "graphsvc-webhook"

log = logging.getLogger("graphsvc")

for _name in ("urllib3.connectionpool", "urllib3.connection"):  # these log the URLs that they are asked for
    logging.getLogger(_name).addFilter(lambda record: not (record.threadName or "").startswith(_THREAD))


class Announcement:
    """A file in the outbox, which holds the body to post. Its lock says that a living process has it in hand."""

    def __init__(self, file: Path) -> None:
        self.id = self.body = ""
        self._file = file
        self._lock = FileLock(file.with_suffix(".lock"), timeout=0, mode=0o600, thread_local=False)

    def keep(self, incident: Incident) -> None:
        # Chat services show `text`, and would take <...> in a service's name for a link or a mention.
        text = html.escape(incident.summary, quote=False)
        self.id = incident.id
        self.body = to_json({"version": FORMAT_VERSION, "text": text, "incident": incident.to_dict()})
        try:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock.acquire()
            write_private(self._file, self.body)
            flush(self._file.parent)
        except OSError as error:  # a full disk is no reason to keep quiet about an incident
            log.warning("the announcement of %s won't outlast a restart: %s", self.id, error.strerror)

    def adopt(self) -> bool:
        """Take it in hand, if nobody has."""
        try:
            self._lock.acquire()
            self.body = self._file.read_text(encoding="utf-8")
            document = json.loads(self.body)
            if document["version"] > FORMAT_VERSION:
                log.warning("%s is left for the newer graphsvc that wrote it", self._file)
                self.leave()
                return False
            self.id = document["incident"]["id"]
        except Timeout:
            return False
        except (FileNotFoundError, ValueError, KeyError, TypeError):  # delivered meanwhile, or damaged
            self.remove()
            return False
        return True

    def leave(self) -> None:
        self._lock.release()

    def remove(self) -> None:
        for file in (self._file, self._file.with_suffix(".lock")):
            with suppress(OSError):
                file.unlink()
        self.leave()


class Webhook:
    def __init__(
        self, url: str, outbox: Path, pauses: Sequence[float] = PAUSES, timeout: float = TIMEOUT_SECONDS
    ) -> None:
        try:
            is_http = str(requests.Request("POST", url).prepare().url).startswith(("http://", "https://"))
        except requests.RequestException:
            is_http = False
        if not is_http:
            raise UsageError("the webhook's URL must be a whole http:// or https:// address")
        self._url, self._outbox, self._pauses, self._timeout = url, outbox, pauses, timeout
        self._senders = ThreadPoolExecutor(SENDERS, _THREAD)
        self._closing = threading.Event()
        self._counts = Counter(announced=0, announcements_failed=0)
        self._counts_lock = threading.Lock()

    def prepare(self, incident: Incident) -> Announcement:
        announcement = Announcement(self._outbox / f"{uuid.uuid4().hex}.json")
        announcement.keep(incident)
        return announcement

    def send(self, announcement: Announcement) -> None:
        """Returns at once."""
        self._senders.submit(self._deliver, announcement)

    def resume(self, stored: Callable[[list[str]], Collection[str]]) -> None:
        """Send what was left in the outbox. `stored` picks the ids of the incidents that the store has."""
        with ExitStack() as on_failure:
            left = list(self._adopt(on_failure))
            ids = stored(sorted({each.id for each in left})) if left else ()
            on_failure.pop_all()
        for announcement in left:
            if announcement.id in ids:
                self.send(announcement)
            else:
                announcement.remove()

    def close(self) -> None:
        """What still waits gets one last try, and then stays in the outbox."""
        self._closing.set()
        self._senders.shutdown()

    def stats(self) -> dict[str, float]:
        return dict(self._counts)

    def _adopt(self, on_failure: ExitStack) -> Iterator[Announcement]:
        for announcement in map(Announcement, self._outbox.glob("*.json")):
            on_failure.callback(announcement.leave)
            if announcement.adopt():
                yield announcement

    def _deliver(self, announcement: Announcement) -> None:
        problem, may_pass = self._post(announcement)
        for pause in self._pauses:
            if not may_pass or self._closing.is_set():
                break
            self._closing.wait(pause)
            problem, may_pass = self._post(announcement)
        if may_pass and self._closing.is_set():
            announcement.leave()
            return
        announcement.remove()
        if problem:
            log.error("the webhook didn't take the incident %s: %s", announcement.id, problem)
        with self._counts_lock:
            self._counts["announcements_failed" if problem else "announced"] += 1

    def _post(self, announcement: Announcement) -> tuple[str | None, bool]:
        """What went wrong, if anything, and whether another try may help."""
        body = announcement.body.encode()
        headers = {"Content-Type": "application/json", "Idempotency-Key": announcement.id}
        try:
            with requests.post(
                self._url, body, headers=headers, timeout=self._timeout, allow_redirects=False, stream=True
            ) as response:
                status = response.status_code
        except (OSError, ValueError) as error:
            return type(error).__name__, True  # its text has the URL
        return (None, False) if status < 300 else (f"status {status}", status >= 500 or status in _PASSING)
