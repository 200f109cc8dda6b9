"""The embedded store: a folder with a journal, and an engine that is open only while it is in use."""

import json
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from graphsvc.model.errors import StoreError
from graphsvc.store import guard
from graphsvc.store.base import Limits, QueryResult, Reader, Store, check_format, unfinished_copy
from graphsvc.store.change import Change
from graphsvc.store.cypher_text import inline_bounds
from graphsvc.store.embedded import lock
from graphsvc.store.embedded.budget import Budget
from graphsvc.store.embedded.database import BLOCK_ROWS, MAX_FILE_BYTES, MAX_HOPS
from graphsvc.store.embedded.engine import Engine
from graphsvc.store.embedded.index import Index
from graphsvc.store.embedded.journal import Journal, flush
from graphsvc.store.schema import FORMAT_VERSION
from graphsvc.store.types import INTEGER, NodeType
from graphsvc.store.worker import Worker

_ANALYST = "graphsvc.store.embedded.analyst:run_query"
_UNFINISHED = "unfinished-copy"
# A thread lets the others finish when another process waits, but not for ever: one of them may be waiting for it.
GIVE_WAY_SECONDS = 10
LINGER_SECONDS, LINGER_POLL_SECONDS = 10, 0.05

Answer = TypeVar("Answer")


class EmbeddedStore(Store):
    engine = "embedded"
    batch_rows = 500_000

    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser().resolve()
        self.location = str(self.folder)
        self._mutex = threading.Condition(threading.RLock())
        self._sessions: Counter[int] = Counter()  # by thread
        self._held: ExitStack | None = None
        self._written_at = float("-inf")
        self._budget, self._worker = Budget(), Worker()

    @contextmanager
    def session(self) -> Iterator[None]:
        own = Counter([threading.get_ident()])
        with self._mutex, self._explaining():
            if not self._sessions & own:
                self._mutex.wait_for(lambda: not (self._sessions and lock.is_wanted(self.folder)), GIVE_WAY_SECONDS)
            self._release_if_due()
            self._held = self._held or self._acquire()
            self._sessions += own
        try:
            yield
        finally:
            with self._mutex:
                self._sessions -= own
                if not self._sessions:
                    self._mutex.notify_all()
                    self._release_if_due()

    @contextmanager
    def lingering(self) -> Iterator[None]:
        def watch() -> None:
            while self._budget.is_frugal:
                time.sleep(LINGER_POLL_SECONDS)
                with self._mutex:
                    self._release_if_due()

        self._budget.is_frugal = True
        threading.Thread(target=watch, name="graphsvc-linger", daemon=True).start()
        try:
            yield
        finally:
            with self._mutex:
                self._budget.is_frugal = False
                self._release_if_due()

    def read(self, query: str, schema: pa.Schema, **parameters: Any) -> pa.Table:
        return self._ask(lambda engine: engine.read(query, schema, parameters))

    def edge_counts(self) -> dict[str, int]:
        return self._ask(Engine.edge_counts)

    def write(self, plan: Callable[[Reader], Change]) -> Change:
        with self._turn():
            if change := plan(self):
                self._commit(change)
                self._written_at = time.monotonic()
                with suppress(OSError):  # the change is safe, and a later write compacts
                    self._journal.compact()
            return change

    def query(self, query: str, parameters: Mapping[str, Any], limits: Limits) -> QueryResult:
        text, rest = inline_bounds(guard.checked(query, parameters), parameters)
        self._worker.start()
        with self._turn():
            asked = (MAX_FILE_BYTES, MAX_HOPS, text, rest, limits.rows, limits.memory_mb)
            try:
                answer = self._worker.call(_ANALYST, str(self._index.closed_file()), *asked, limits=limits)
            except StoreError:  # the file wouldn't open
                self._index.discard()
                answer = self._worker.call(_ANALYST, str(self._index.closed_file()), *asked, limits=limits)
        if answer is None:
            raise limits.too_many_rows()
        return QueryResult(*answer)

    def block_room(self, node_type: NodeType) -> int:
        counted = self.read(f"MATCH (n:`{node_type.label}`) RETURN count(*) AS n", pa.schema({"n": INTEGER}))
        return BLOCK_ROWS - int(counted["n"][0].as_py()) % BLOCK_ROWS

    def revision(self) -> str:
        with self._turn():
            return f"{self._identity}:{self._journal.revision}"

    def reclaim(self) -> None:
        with self._turn():
            if self._journal.has_removals():
                self._index.remove()  # first, so that it can't outlive the removals that call for this
                self._journal.purge()
                self._index.build()

    def mark_unfinished(self, is_unfinished: bool) -> None:
        with self._turn():
            if is_unfinished:
                (self.folder / _UNFINISHED).touch()
            else:
                (self.folder / _UNFINISHED).unlink()
            flush(self.folder)

    def close(self) -> None:
        self._worker.close()

    def _ask(self, question: Callable[[Engine], Answer]) -> Answer:
        with self._turn():
            try:
                return question(self._index.engine)
            except RuntimeError:  # our own queries are sound, so suspect the file
                self._index.discard()
                return question(self._index.engine)

    def _commit(self, change: Change) -> None:
        """The journal takes a change only once the engine has, so it never holds one that can't be replayed."""
        engine = self._index.engine
        self._index.unstamp()
        try:
            with ThreadPoolExecutor(1) as pool:
                staged = pool.submit(self._journal.stage, change)
                engine.apply(change)
                staged.result()
            self._journal.commit()
        except BaseException:
            self._index.discard()
            raise

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self.session(), self._mutex, self._explaining():
            yield

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError) as error:
            reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise StoreError(f"can't use the store in {self.folder}: {reason}") from error

    def _release_if_due(self) -> None:
        if self._held and not self._sessions:
            is_lingering = self._budget.is_frugal and time.monotonic() < self._written_at + LINGER_SECONDS
            with suppress(OSError):
                if is_lingering and not lock.is_wanted(self.folder):
                    return
            held, self._held = self._held, None
            held.close()

    def _acquire(self) -> ExitStack:
        with ExitStack() as stack:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(lock.hold(self.folder))
            self._identity = self._identify()
            if (self.folder / _UNFINISHED).exists():
                raise unfinished_copy(self.location)
            self._journal = Journal(self.folder / "journal")
            self._index = Index(self.folder / "engine", self._journal, self._budget)
            stack.callback(self._index.close)
            return stack.pop_all()

    def _identify(self) -> str:
        file = self.folder / "store.json"
        if not file.exists():
            if any((self.folder / name).exists() for name in ("engine", "journal")):
                raise StoreError(
                    f"{self.folder} has no store.json, so it is not a graphsvc store; choose another folder"
                )
            partial = file.with_suffix(".partial")
            partial.write_text(json.dumps({"format_version": FORMAT_VERSION, "id": uuid.uuid4().hex}), encoding="utf-8")
            flush(partial)
            partial.rename(file)
            flush(self.folder.parent)
        try:
            about = json.loads(file.read_bytes())
            check_format(self.location, about["format_version"])
            return str(about["id"])
        except (ValueError, KeyError, TypeError):
            raise StoreError(f"{file} is damaged; it should hold the store's format_version and id") from None
