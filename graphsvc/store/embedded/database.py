"""One opening of Ladybug's file. Its pool keeps its size until it is closed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ladybug
import pyarrow as pa

from graphsvc.store.base import KEYS
from graphsvc.store.change import Action, Step
from graphsvc.store.cypher_text import inline_bounds
from graphsvc.store.embedded import statements
from graphsvc.store.embedded.budget import Budget
from graphsvc.store.types import conform

VERSION = ladybug.Database.get_version()
MAX_FILE_BYTES = 1 << 40  # it reserves this much address space
MAX_HOPS = 1_000_000  # by default a path silently ends at 30
ARROW_CHUNK_ROWS = 1 << 17
BLOCK_ROWS = 1 << 17  # the engine's node group


class Database:
    """Raises RuntimeError, as Ladybug does."""

    def __init__(self, file: Path, pool_bytes: int, budget: Budget) -> None:
        self.pool_bytes, self._budget, is_new = pool_bytes, budget, not file.exists()
        self._node_counts: dict[str, int] = {}
        self._database = ladybug.Database(
            file, buffer_pool_size=pool_bytes, max_db_size=MAX_FILE_BYTES, auto_checkpoint=False
        )
        if is_new:
            with self._connection() as connection:
                for statement in ("BEGIN TRANSACTION", *statements.ddl(), "COMMIT"):
                    run(connection, statement).close()

    def close(self) -> None:
        self._database.close()

    def read(self, query: str, schema: pa.Schema, parameters: Mapping[str, Any]) -> pa.Table:
        if KEYS in query and parameters["keys"]:  # a table of keys is passed ten times faster than a list
            query = query.replace(KEYS, "LOAD FROM $keys WITH c0 AS wanted")
            parameters = {**parameters, "keys": pa.table({"c0": pa.array(parameters["keys"])})}
        # Not `query_as_arrow`: it is faster, but turns nulls into garbage.
        with self._connection() as connection, run(connection, *inline_bounds(query, parameters)) as result:
            return conform(result.get_as_arrow(ARROW_CHUNK_ROWS), schema)

    def execute(self, statement: str, rows: pa.Table | None = None) -> list[Any]:
        """A part of a write, which can't be tried again. So a lack of memory is noted for the next opening."""
        parameters = None if rows is None else {"rows": statements.scannable(rows)}
        try:
            with self._connection() as connection, run(connection, statement, parameters) as result:
                return result.get_all()
        except RuntimeError as error:
            if is_out_of_memory(error):
                self._budget.ran_out(self.pool_bytes)
            raise

    def store(self, step: Step, rows: pa.Table) -> None:
        statement = statements.write(step, rows.column_names)
        report = str(self.execute(statement, rows))
        if statement.startswith("COPY") and f"'{len(rows)} tuples" not in report:
            raise RuntimeError(f"the engine was given {len(rows)} rows of {step.name}, but reports {report}")
        if step.action == Action.CREATE and step.name in self._node_counts:
            self._node_counts[step.name] += len(rows)

    def node_rows(self, label: str) -> int:
        """Nodes that were deleted since the first call still count, as they still take their rows."""
        if label not in self._node_counts:
            [[self._node_counts[label]]] = self.execute(f"MATCH (n:`{label}`) RETURN count(*)")
        return self._node_counts[label]

    def widest_block_bytes(self, label: str) -> int:
        return int(self.execute(statements.widest_block(label))[0][0] or 0)

    @contextmanager
    def _connection(self) -> Iterator[ladybug.Connection]:
        """A connection keeps every table that it is passed, so each is used once."""
        with ladybug.Connection(self._database) as connection:
            run(connection, f"CALL var_length_extend_max_depth={MAX_HOPS}").close()
            yield connection


def run(connection: ladybug.Connection, query: str, parameters: dict[str, Any] | None = None) -> ladybug.QueryResult:
    result = connection.execute(query, parameters)
    assert not isinstance(result, list), "one statement gives one result"
    return result


def is_out_of_memory(error: RuntimeError) -> bool:
    """A file's first checkpoint hides the lack of memory: undoing it reads pages that were never written."""
    return str(error).startswith(("Buffer manager", "IO exception: Cannot read"))
