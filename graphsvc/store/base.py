"""The protocol that both stores follow, and the reads that follow from the schema alone."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from graphsvc.model.errors import StoreError
from graphsvc.store.change import Change, Ids
from graphsvc.store.limits import Limits as Limits
from graphsvc.store.schema import EDGE_TYPES, FORMAT_VERSION, NODE_TYPES
from graphsvc.store.types import INTEGER, TEXT, NodeType

KEYS = "UNWIND $keys AS wanted"
KEYS_PER_READ = 100_000
COUNTS = pa.schema({"name": TEXT, "n": INTEGER})
EDGE_PATTERNS = {name: f"()-[x:`{name}`]->()" for name in EDGE_TYPES}


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: list[list[Any]]


class Reader(ABC):
    @abstractmethod
    def read(self, query: str, schema: pa.Schema, **parameters: Any) -> pa.Table:
        """Run one of our own queries, which returns the columns of `schema`."""

    def nodes(
        self,
        node_type: NodeType,
        keys: Ids | None = None,
        *,
        by: str = "id",
        within: tuple[str, int, int] | None = None,
        columns: tuple[str, ...] = (),
    ) -> pa.Table:
        """The nodes whose property `by` is one of the distinct `keys`, and `within` a half-open range of another."""
        schema = node_type.columns(*columns) if columns else node_type.schema
        match = f"MATCH (n:`{node_type.label}`)"
        if keys is not None:
            match = f"{KEYS} MATCH (n:`{node_type.label}` {{`{by}`: wanted}})"
        where = f"WHERE n.`{within[0]}` >= {within[1]:d} AND n.`{within[0]}` < {within[2]:d}" if within else ""
        query = f"{match} {where} RETURN " + ", ".join(f"n.`{name}` AS `{name}`" for name in schema.names)
        if keys is None:
            return self.read(query, schema)
        values = keys.to_pylist() if isinstance(keys, pa.Array | pa.ChunkedArray) else list(keys)
        pages = range(0, len(values), KEYS_PER_READ)
        parts = [self.read(query, schema, keys=values[start : start + KEYS_PER_READ]) for start in pages]
        return pa.concat_tables(parts) if parts else schema.empty_table()

    def node_counts(self) -> dict[str, int]:
        return self.counts({label: f"(x:`{label}`)" for label in NODE_TYPES})

    def edge_counts(self) -> dict[str, int]:
        return self.counts(EDGE_PATTERNS)

    def counts(self, patterns: Mapping[str, str]) -> dict[str, int]:
        """By name, how often each pattern matches, unless it never does."""
        return counted(self.read(counting(patterns), COUNTS), patterns)


def counting(patterns: Mapping[str, str]) -> str:
    parts = (f"MATCH {pattern} WITH count(*) AS n RETURN '{name}' AS name, n" for name, pattern in patterns.items())
    return " UNION ALL ".join(parts)


def counted(found: pa.Table, patterns: Mapping[str, str]) -> dict[str, int]:
    counts = dict(zip(found["name"].to_pylist(), found["n"].to_pylist(), strict=True))
    return {name: counts[name] for name in patterns if counts[name]}


class Store(Reader):
    """A graph that any number of threads and processes may share."""

    engine: str
    location: str  # safe to print
    batch_rows: int  # the number of nodes in a change at which the engine does best

    @abstractmethod
    def session(self) -> AbstractContextManager[object]:
        """Keep the store ready between the calls made inside. It can be nested."""

    def block_room(self, node_type: NodeType) -> int:
        """How many more of these nodes make a write of the size that costs least for each."""
        return self.batch_rows

    def lingering(self) -> AbstractContextManager[object]:
        """For a service: stay ready for a while after each write, unless another process needs the store."""
        return nullcontext()

    @abstractmethod
    def write(self, plan: Callable[[Reader], Change]) -> Change:
        """Apply, atomically and durably, the change that `plan` makes from what it reads.

        No other write comes between the two. `plan` may be called more than once.
        """

    @abstractmethod
    def query(self, query: str, parameters: Mapping[str, Any], limits: Limits) -> QueryResult:
        """Run an analyst's query, which can only read the graph."""

    @abstractmethod
    def revision(self) -> str:
        """A text that changes whenever the contents do, and that no other store shares."""

    @abstractmethod
    def reclaim(self) -> None:
        """Drop what is left of deleted data, where the engine lets us."""

    @abstractmethod
    def mark_unfinished(self, is_unfinished: bool) -> None:
        """While a copy into the store is unfinished, only the current session can use it."""

    @abstractmethod
    def close(self) -> None: ...


def unfinished_copy(location: str) -> StoreError:
    return StoreError(f"{location} holds an unfinished copy; unless that still runs, empty the store and copy again")


def check_format(location: str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(f"{location} has format version {version}, which needs a newer graphsvc than this one")
