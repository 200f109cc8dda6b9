"""The Ladybug database: its DDL, bulk writes and reads."""

import ctypes
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ladybug
import psutil
import pyarrow as pa

from graphsvc.store.base import KEYS
from graphsvc.store.change import Action, Change, Step
from graphsvc.store.cypher_text import inline_bounds
from graphsvc.store.schema import EDGE_TYPES, FORMAT_VERSION, NODE_TYPES, STORE_ID
from graphsvc.store.types import BOOLEAN, BYTES, FLOAT, INTEGER, TEXT, TEXTS, TIME, conform

VERSION = ladybug.Database.get_version()
MEMORY_SHARE = 0.25  # the engine's default is most of the machine
MAX_FILE_BYTES = 1 << 40  # it reserves this much address space
MAX_HOPS = 1_000_000  # by default a path silently ends at 30
ARROW_CHUNK_ROWS = 1 << 17
BLOCK_ROWS = 1 << 17  # the engine's node group
# A checkpoint packs each table's last block again, so one after every COPY would cost more than the COPY.
CHECKPOINT_ROWS = 1_500_000  # it bounds the memory that unpacked rows take
STEP_ROWS = 2048  # the least that a step counts for
TRIM_SECONDS = 3
_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)  # glibc keeps freed memory until it is told

_TYPES = {
    TEXT: "STRING",
    INTEGER: "INT64",
    FLOAT: "DOUBLE",
    BOOLEAN: "BOOLEAN",
    BYTES: "BLOB",
    TIME: "TIMESTAMP",
    TEXTS: "STRING[]",
}


def ddl() -> list[str]:
    def columns(fields: list[pa.Field]) -> list[str]:
        return [f"`{field.name}` {_TYPES[field.type]}" for field in fields]

    nodes = {label: [*columns(list(node.schema)), "PRIMARY KEY (id)"] for label, node in NODE_TYPES.items()}
    edges = {
        name: [*(f"FROM `{a.label}` TO `{b.label}`" for a, b in edge.ends), *columns(list(edge.schema)[2:])]
        for name, edge in EDGE_TYPES.items()
    }
    return [
        *(f"CREATE NODE TABLE `{label}` ({', '.join(parts)})" for label, parts in nodes.items()),
        *(f"CREATE REL TABLE `{name}` ({', '.join(parts)})" for name, parts in edges.items()),
        # Functions that Neo4j has and that queries on a provenance graph can't do without.
        "CREATE MACRO type(x) AS label(x)",
        "CREATE MACRO datetime(x) AS CAST(CAST(CAST(x AS STRING) AS TIMESTAMP_TZ) AS TIMESTAMP)",  # keeps an offset
        "CREATE MACRO toString(x) AS CAST(x AS STRING)",
        f"CREATE (:Store {{id: '{STORE_ID}', format_version: {FORMAT_VERSION}}})",
    ]


class Engine:
    """Raises RuntimeError, as Ladybug does."""

    def __init__(self, file: Path) -> None:
        self._file, is_new = file, not file.exists()
        self._trimmed_at = time.monotonic()
        self._open()
        if is_new:
            with self.connection() as connection:
                for statement in ("BEGIN TRANSACTION", *ddl(), "COMMIT"):
                    run(connection, statement).close()

    def close(self) -> None:
        """Closing would checkpoint by itself, but wouldn't tell of a failure."""
        try:
            if self._unsaved_rows:
                with self.connection() as connection:
                    run(connection, "CHECKPOINT").close()
        finally:
            self._database.close()

    @contextmanager
    def connection(self) -> Iterator[ladybug.Connection]:
        """A connection keeps every table that it is passed, so each is used once."""
        with ladybug.Connection(self._database) as connection:
            run(connection, f"CALL var_length_extend_max_depth={MAX_HOPS}").close()
            yield connection

    def read(self, query: str, schema: pa.Schema, parameters: Mapping[str, Any]) -> pa.Table:
        if KEYS in query and parameters["keys"]:  # a table of keys is passed ten times faster than a list
            query = query.replace(KEYS, "LOAD FROM $keys WITH c0 AS wanted")
            parameters = {**parameters, "keys": pa.table({"c0": pa.array(parameters["keys"])})}
        # Not `query_as_arrow`: it is faster, but turns nulls into garbage.
        with self.connection() as connection, run(connection, *inline_bounds(query, parameters)) as result:
            return conform(result.get_as_arrow(ARROW_CHUNK_ROWS), schema)

    def apply(self, change: Change) -> None:
        for step, rows in change.steps():
            if step.action in (Action.CREATE, Action.UPDATE):
                rows = conform(rows, NODE_TYPES[step.name].schema)
            elif step.action == Action.LINK:
                rows = conform(rows, EDGE_TYPES[step.name].schema)
            statement = _statement(step, rows.column_names)
            self._unsaved_rows += max(len(rows), STEP_ROWS)
            with self.connection() as connection, run(connection, statement, {"rows": _scannable(rows)}) as result:
                if statement.startswith("COPY") and f"'{len(rows)} tuples" not in (report := str(result.get_all())):
                    raise RuntimeError(f"the engine was given {len(rows)} rows of {step.name}, but reports {report}")
        if self._unsaved_rows >= CHECKPOINT_ROWS:
            self.close()  # which also empties the engine's cache
            self._open()
        if _TRIM and time.monotonic() > self._trimmed_at + TRIM_SECONDS:
            _TRIM(0)
            self._trimmed_at = time.monotonic()

    def _open(self) -> None:
        memory = int(psutil.virtual_memory().total * MEMORY_SHARE)
        self._database = ladybug.Database(
            self._file, buffer_pool_size=memory, max_db_size=MAX_FILE_BYTES, auto_checkpoint=False
        )
        self._unsaved_rows = 0


def run(connection: ladybug.Connection, query: str, parameters: dict[str, Any] | None = None) -> ladybug.QueryResult:
    result = connection.execute(query, parameters)
    assert not isinstance(result, list), "one statement gives one result"
    return result


def _statement(step: Step, columns: list[str]) -> str:
    node = f"LOAD FROM $rows MATCH (n:`{step.source or step.name}` {{id: c0}})"
    match step.action:
        case Action.DELETE:
            return f"{node} DETACH DELETE n"
        case Action.UNLINK:
            return f"{node}-[r:`{step.name}`]->() DELETE r"
        case Action.CREATE:
            return f"COPY `{step.name}` FROM $rows"
        case Action.UPDATE:
            return f"{node} SET " + ", ".join(f"n.`{name}` = c{i}" for i, name in enumerate(columns) if i)
        case Action.LINK:
            return f"COPY `{step.name}` FROM $rows (from='{step.source}', to='{step.target}')"


def _scannable(rows: pa.Table) -> pa.Table:
    """The rows with plain times and no keyword as a name.

    It is a new table of one batch: the engine crashes on a table it has seen, and drops rows after an empty batch.
    """
    columns = [column.cast(pa.timestamp("us")) if column.type == TIME else column for column in rows.columns]
    return pa.table(columns, names=[f"c{i}" for i in range(len(columns))]).combine_chunks()
