"""The Neo4j store: connection, set-up and transactions."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import neo4j
import pyarrow as pa

from graphsvc.model.errors import StoreError, UsageError
from graphsvc.neo4j_server import saved_credentials
from graphsvc.store.base import Limits, QueryResult, Reader, Store, check_format, unfinished_copy
from graphsvc.store.change import Change
from graphsvc.store.cypher_text import to_utc
from graphsvc.store.neo4j import statements
from graphsvc.store.neo4j.analyst import run_query
from graphsvc.store.schema import FORMAT_VERSION, STORE_ID

SCHEMES = ("neo4j", "neo4j+s", "neo4j+ssc", "bolt", "bolt+s", "bolt+ssc")
CONNECT_SECONDS = 10
RETRY_SECONDS = 30  # long enough for a cluster to elect a leader
RACE_PAUSE_SECONDS = 0.2

_STORE_NODE = f"(s:Store {{id: '{STORE_ID}'}})"
_ENSURE_STORE_NODE = (
    f"MERGE {_STORE_NODE} ON CREATE SET s.format_version = {FORMAT_VERSION}, s.uuid = $uuid, s.revision = 0"
)
# Setting a property takes the node's write lock, so writers in all processes take turns.
_LOCK = f"{_ENSURE_STORE_NODE} SET s.revision = s.revision"

# The driver logs each retry with a traceback's worth of detail; a failure is reported once, by us.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


class Neo4jStore(Store):
    engine = "neo4j"
    batch_rows = 20_000

    def __init__(self, uri: str) -> None:
        self.location, self._auth = _parse(uri)
        self._database = os.environ.get("NEO4J_DATABASE") or None
        self._bookmarks = neo4j.GraphDatabase.bookmark_manager()  # on a cluster, reads see our own writes
        self._mutex = threading.Lock()
        self._driver: neo4j.Driver | None = None

    @contextmanager
    def session(self) -> Iterator[neo4j.Driver]:
        try:
            with self._mutex:
                driver = self._driver = self._driver or self._connect()
            yield driver
        except neo4j.exceptions.AuthError:
            raise StoreError(
                f"Neo4j at {self.location} refused the login; check NEO4J_USERNAME and NEO4J_PASSWORD"
            ) from None
        except neo4j.exceptions.Neo4jError as error:
            reason = (error.message or "").partition("\n")[0]
            raise StoreError(f"Neo4j at {self.location} reports: {reason}") from None
        except (neo4j.exceptions.DriverError, neo4j.exceptions.GqlError):
            raise StoreError(f"can't reach Neo4j at {self.location}; check the address, and that it runs") from None

    def read(self, query: str, schema: pa.Schema, **parameters: Any) -> pa.Table:
        with self.session() as driver, self._open(driver) as session:
            return session.execute_read(lambda transaction: _Reader(transaction).read(query, schema, **parameters))

    def write(self, plan: Callable[[Reader], Change]) -> Change:
        def work(transaction: neo4j.ManagedTransaction) -> Change:
            transaction.run(_LOCK, uuid=uuid.uuid4().hex).consume()
            if change := plan(_Reader(transaction)):
                for step, rows in change.steps():
                    for statement, values in statements.writes(step, rows):
                        transaction.run(statement, values).consume()
                transaction.run(f"MATCH {_STORE_NODE} SET s.revision = s.revision + 1").consume()
            return change

        with self.session() as driver, self._open(driver) as session:
            return session.execute_write(work)

    def query(self, query: str, parameters: Mapping[str, Any], limits: Limits) -> QueryResult:
        with self.session() as driver, self._open(driver, default_access_mode=neo4j.READ_ACCESS) as session:
            return run_query(session, query, parameters, limits)

    def revision(self) -> str:
        query = f"MATCH {_STORE_NODE} RETURN s.uuid + ':' + s.revision AS revision"
        return "".join(self.read(query, pa.schema({"revision": pa.string()}))["revision"].to_pylist())

    def reclaim(self) -> None:
        """Neo4j reuses the space by itself."""

    def mark_unfinished(self, is_unfinished: bool) -> None:
        statement = f"{_ENSURE_STORE_NODE} SET s.unfinished = $mark"
        with self.session() as driver, self._open(driver) as session:
            session.execute_write(
                lambda tx: tx.run(statement, uuid=uuid.uuid4().hex, mark=is_unfinished or None).consume()
            )

    def close(self) -> None:
        with self._mutex:
            if self._driver is not None:
                self._driver.close()
                self._driver = None

    def _open(self, driver: neo4j.Driver, **options: Any) -> neo4j.Session:
        return driver.session(database=self._database, bookmark_manager=self._bookmarks, **options)

    def _connect(self) -> neo4j.Driver:
        driver = neo4j.GraphDatabase.driver(
            self.location,
            auth=self._auth,
            connection_timeout=CONNECT_SECONDS,
            max_transaction_retry_time=RETRY_SECONDS,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
        )
        try:
            with self._open(driver) as session:
                self._set_up(session)
        except BaseException:
            driver.close()
            raise
        return driver

    def _set_up(self, session: neo4j.Session) -> None:
        """The first statement isn't retried, so a wrong address or password is reported at once."""
        found = session.run(f"MATCH {_STORE_NODE} RETURN s.format_version, s.unfinished").values()
        for version, is_unfinished in found:
            check_format(self.location, version or 0)
            if is_unfinished:
                raise unfinished_copy(self.location)
        _create_indexes(session)
        if not found:
            session.execute_write(lambda tx: tx.run(_ENSURE_STORE_NODE, uuid=uuid.uuid4().hex).consume())


class _Reader(Reader):
    def __init__(self, transaction: neo4j.ManagedTransaction) -> None:
        self._transaction = transaction

    def read(self, query: str, schema: pa.Schema, **parameters: Any) -> pa.Table:
        result = self._transaction.run(statements.as_one_row(query, schema), to_utc(parameters))
        return statements.to_table(result.single(strict=True)[0], schema)


def _create_indexes(session: neo4j.Session) -> None:
    """IF NOT EXISTS doesn't hold against another process that is creating the same index, so we look again."""

    deadline = time.monotonic() + RETRY_SECONDS
    while True:
        present = set(session.run("SHOW INDEXES YIELD name").value())
        if not (missing := [statement for name, statement in statements.ddl().items() if name not in present]):
            return
        try:
            session.execute_write(lambda tx, ddl: [tx.run(each).consume() for each in ddl], missing)
            session.run("CALL db.awaitIndexes()").consume()
            return
        except neo4j.exceptions.ClientError as error:
            if not (error.code or "").endswith("AlreadyExists") or time.monotonic() > deadline:
                raise
            time.sleep(RACE_PAUSE_SECONDS)


def _parse(uri: str) -> tuple[str, tuple[str, str] | None]:
    """The address without any login in it, and the login."""
    try:
        parts = urlsplit(uri)
        is_valid = parts.scheme in SCHEMES and parts.hostname and parts.port != 0 and not parts.path.strip("/")
        is_valid = is_valid and "@" not in parts.query + parts.fragment
    except ValueError:
        is_valid = False
    if not is_valid:  # the address isn't repeated, since a password may be in it
        raise UsageError("a store's address looks like neo4j://HOST:PORT, neo4j+s://HOST:PORT or bolt://HOST:PORT")
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" + (f"?{parts.query}" if parts.query else "")
    username = unquote(parts.username or "") or os.environ.get("NEO4J_USERNAME") or "neo4j"
    password = unquote(parts.password or "") or os.environ.get("NEO4J_PASSWORD")
    if not password and (saved := saved_credentials(address)):
        return address, (saved.username, saved.password)
    return address, (username, password) if password else None
