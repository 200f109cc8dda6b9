"""Live intake. A request is decoded, masked and kept in the inbox before it is acknowledged, and stored soon after."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from graphsvc.live.decoders import Decode, Decoders, Prepared
from graphsvc.live.inbox import Inbox, age, inbox_folder
from graphsvc.live.inbox_drain import Drain
from graphsvc.model.errors import InputError, StoreError
from graphsvc.store import Store

RETRY_SECONDS = 2  # exporters give up after about ten
THREADS = 8  # for each protocol; most of them wait for the disk
_COUNTS = ("spans", "log_records", "samples", "statements", "rejected_records", "bad_requests", "refused_requests")


class Intake:
    """Drains its inbox while it is entered."""

    def __init__(self, store: Store, max_queue_bytes: int) -> None:
        self._inbox = Inbox(inbox_folder(store), max_queue_bytes)
        self._store, self._drain, self._running = store, Drain(self._inbox, store), ExitStack()
        self._decoders = Decoders()
        self._counts, self._counting = Counter(dict.fromkeys(_COUNTS, 0)), threading.Lock()

    def __enter__(self) -> Self:
        self._running.enter_context(self._store.lingering())
        self._drain.start()
        self._running.callback(self._drain.stop)
        self._running.callback(self._decoders.close)
        return self

    def __exit__(self, *exception: object) -> None:
        self._running.close()

    def accept(self, source: str, decode: Decode, body: Callable[[], bytes]) -> Prepared:
        """Return once the request is durable. After a `StoreError` it is worth sending again; after others, not."""
        try:
            self._inbox.check_room()  # before the costly parts, so that overload is cheap to refuse
            prepared = self._decoders.prepare(source, decode, body())
            if prepared.entry:
                self._inbox.put(prepared.entry)
                self._drain.arrived.set()
        except (InputError, StoreError) as error:
            self.count("bad_requests" if isinstance(error, InputError) else "refused_requests")
            raise
        for name, amount in (*prepared.counts.items(), ("rejected_records", prepared.rejected)):
            self.count(name, amount)
        return prepared

    def count(self, name: str, amount: int = 1) -> None:
        with self._counting:
            self._counts[name] += amount

    @property
    def ready(self) -> bool:
        """Whether a request would be accepted now."""
        try:
            self._inbox.check_room()
        except StoreError:
            return False
        return self._drain.is_alive()

    def stats(self) -> dict[str, float]:
        """Names that end in `_total` count since the start. The others are levels."""
        entries = self._inbox.entries()
        totals = {f"{name}_total": count for name, count in (*self._counts.items(), *self._drain.counts.items())}
        lag = age(entries[0]) if entries else 0
        return {**totals, "queue_entries": len(entries), "queue_bytes": self._inbox.size(), "lag_seconds": lag}
