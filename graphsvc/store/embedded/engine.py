"""The Ladybug database: its bulk writes, reads and checkpoints."""

import ctypes
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ladybug
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.store.base import KEYS
from graphsvc.store.change import Action, Change, Step
from graphsvc.store.cypher_text import inline_bounds
from graphsvc.store.embedded import statements
from graphsvc.store.embedded.budget import UNPACKED_TIMES, WORKING_BYTES, Budget, most_bytes, saving_bytes
from graphsvc.store.embedded.fold import REMOVALS
from graphsvc.store.embedded.links import Links, is_worth_copying
from graphsvc.store.schema import EDGE_TYPES, NODE_TYPES
from graphsvc.store.types import conform

VERSION = ladybug.Database.get_version()
MAX_FILE_BYTES = 1 << 40  # it reserves this much address space
MAX_HOPS = 1_000_000  # by default a path silently ends at 30
ARROW_CHUNK_ROWS = 1 << 17
BLOCK_ROWS = 1 << 17  # the engine's node group
# A checkpoint packs each table's last block again, so one after every COPY would cost more than the COPY.
CHECKPOINT_ROWS = 1_500_000  # it bounds the memory that unpacked rows take
STEP_ROWS = 2048  # the least that a step counts for
TRIM_SECONDS = 3
_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)  # glibc keeps freed memory until it is told


class Engine:
    """Raises RuntimeError, as Ladybug does."""

    def __init__(self, file: Path, budget: Budget) -> None:
        self._file, self._budget, is_new = file, budget, not file.exists()
        self._trimmed_at, self._is_cut_short = time.monotonic(), False
        self._block_bytes, self._measured = dict[str, int](), set[str]()
        self._open(self._pool_for(0))
        if is_new:
            with self._connection() as connection:
                for statement in ("BEGIN TRANSACTION", *statements.ddl(), "COMMIT"):
                    run(connection, statement).close()

    def close(self) -> None:
        """Closing would checkpoint by itself, but wouldn't tell of a failure."""
        try:
            if self._unsaved_rows:
                self._create_waiting()
                self._write("CHECKPOINT")
        finally:
            self._database.close()

    def read(self, query: str, schema: pa.Schema, parameters: Mapping[str, Any]) -> pa.Table:
        self._create_waiting(query)
        try:
            return self._read(query, schema, parameters)
        except RuntimeError as error:
            if not _is_out_of_memory(error) or self._pool_bytes == most_bytes():
                raise
        self._reopen(most_bytes())
        return self._read(query, schema, parameters)

    def apply(self, change: Change) -> None:
        steps = list(change.steps())
        needed = sum(saving_bytes(step, rows) for step, rows in steps)
        self._make_room({step.name for step, _ in steps} & NODE_TYPES.keys(), needed)
        if any(step.action in REMOVALS for step, _ in steps):
            self._links.forget_removed(change)
        for step, rows in steps:
            self._unsaved_rows += max(len(rows), STEP_ROWS)
            if step.action == Action.LINK:
                self._link(step, conform(rows, EDGE_TYPES[step.name].schema), change)
            else:
                self._store(step, rows if step.action in REMOVALS else conform(rows, NODE_TYPES[step.name].schema))
        if self._unsaved_rows >= CHECKPOINT_ROWS:
            self._reopen(self._pool_for(needed))  # which also empties the engine's cache
        if _TRIM and time.monotonic() > self._trimmed_at + TRIM_SECONDS:
            _TRIM(0)
            self._trimmed_at = time.monotonic()

    def _make_room(self, labels: set[str], needed: int) -> None:
        """The pool's size is fixed while the engine is open, and a checkpoint that it can't hold costs a rebuild."""
        if self._unsaved_rows and self._block_needs(labels) + self._unsaved_bytes + needed > self._pool_bytes:
            self._reopen(self._pool_for(needed))
        if not self._unsaved_rows:
            self._block_needs(labels)
            if (wanted := self._pool_for(needed)) > self._pool_bytes:
                self._reopen(wanted)
        self._unsaved_bytes += needed

    def _block_needs(self, labels: set[str]) -> int:
        for label in labels - self._measured if self._budget.is_frugal else ():
            self._block_bytes[label] = UNPACKED_TIMES * int(self._write(statements.widest_block(label))[0][0] or 0)
            self._measured.add(label)
        return max([WORKING_BYTES, *self._block_bytes.values()])

    def _read(self, query: str, schema: pa.Schema, parameters: Mapping[str, Any]) -> pa.Table:
        if KEYS in query and parameters["keys"]:  # a table of keys is passed ten times faster than a list
            query = query.replace(KEYS, "LOAD FROM $keys WITH c0 AS wanted")
            parameters = {**parameters, "keys": pa.table({"c0": pa.array(parameters["keys"])})}
        # Not `query_as_arrow`: it is faster, but turns nulls into garbage.
        with self._connection() as connection, run(connection, *inline_bounds(query, parameters)) as result:
            return conform(result.get_as_arrow(ARROW_CHUNK_ROWS), schema)

    def _store(self, step: Step, rows: pa.Table) -> None:
        statement = statements.write(step, rows.column_names)
        report = str(self._write(statement, rows))
        if statement.startswith("COPY") and f"'{len(rows)} tuples" not in report:
            raise RuntimeError(f"the engine was given {len(rows)} rows of {step.name}, but reports {report}")
        if step.action == Action.CREATE and step.name in self._node_counts:
            self._node_counts[step.name] += len(rows)

    def _link(self, step: Step, rows: pa.Table, change: Change) -> None:
        if is_worth_copying(rows, self._nodes_at_ends(step)):
            self._links.count_copied(step, rows)
            self._store(step, rows)
            return
        # What waits must not fail later, when the journal already has it.
        for label, ids in ((step.source, rows["source"]), (step.target, rows["target"])):
            if (created := change.rows(Step(Action.CREATE, label))) is not None:
                ids = ids.filter(pc.invert(pc.is_in(ids, created["id"])))
            if len(ids := ids.unique()):
                self._expect(f"{statements.find(label)} RETURN count(*)", pa.table([ids], ["id"]), step)
        self._links.hold(step, rows)

    def _create_waiting(self, query: str | None = None) -> None:
        if self._is_cut_short:
            raise RuntimeError("the writing of relationships was cut short")
        self._is_cut_short = True  # until the end, or a Ctrl-C would leave a file that lacks them and looks whole
        for step, rows in self._links.take(query):
            is_cheap = self._links.count_created(step, rows)
            if is_cheap and (self._budget.is_frugal or not is_worth_copying(rows, self._nodes_at_ends(step))):
                rows = rows.select([name for name in rows.column_names if rows[name].null_count < len(rows)])
                self._expect(statements.link_by_key(step, rows.column_names), rows, step)
            else:
                self._store(step, rows)
        self._is_cut_short = False

    def _expect(self, statement: str, rows: pa.Table, step: Step) -> None:
        if self._write(statement, rows) != [[len(rows)]]:
            raise RuntimeError(f"a relationship {step.name} from {step.source} to {step.target} lacks one of its nodes")

    def _nodes_at_ends(self, step: Step) -> int:
        for label in {step.source, step.target} - self._node_counts.keys():
            [[self._node_counts[label]]] = self._write(f"MATCH (n:`{label}`) RETURN count(*)")
        return max(self._node_counts[step.source], self._node_counts[step.target])

    def _write(self, statement: str, rows: pa.Table | None = None) -> list[Any]:
        parameters = None if rows is None else {"rows": statements.scannable(rows)}
        try:
            with self._connection() as connection, run(connection, statement, parameters) as result:
                return result.get_all()
        except RuntimeError as error:
            if _is_out_of_memory(error):
                self._budget.ran_out(self._pool_bytes)
            raise

    @contextmanager
    def _connection(self) -> Iterator[ladybug.Connection]:
        """A connection keeps every table that it is passed, so each is used once."""
        with ladybug.Connection(self._database) as connection:
            run(connection, f"CALL var_length_extend_max_depth={MAX_HOPS}").close()
            yield connection

    def _pool_for(self, change_bytes: int) -> int:
        file_bytes = self._file.stat().st_size if self._file.exists() else 0
        return self._budget.pool_bytes(file_bytes, self._block_needs(set()), change_bytes)

    def _reopen(self, pool_bytes: int) -> None:
        self.close()
        self._open(pool_bytes)

    def _open(self, pool_bytes: int) -> None:
        self._database = ladybug.Database(
            self._file, buffer_pool_size=pool_bytes, max_db_size=MAX_FILE_BYTES, auto_checkpoint=False
        )
        self._pool_bytes, self._unsaved_rows, self._unsaved_bytes = pool_bytes, 0, 0
        self._links, self._node_counts, self._measured = Links(), dict[str, int](), set[str]()


def run(connection: ladybug.Connection, query: str, parameters: dict[str, Any] | None = None) -> ladybug.QueryResult:
    result = connection.execute(query, parameters)
    assert not isinstance(result, list), "one statement gives one result"
    return result


def _is_out_of_memory(error: RuntimeError) -> bool:
    """A file's first checkpoint hides the lack of memory: undoing it reads pages that were never written."""
    return str(error).startswith(("Buffer manager", "IO exception: Cannot read"))
