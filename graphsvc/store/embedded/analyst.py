"""Analysts' queries on Ladybug. This runs in a worker, and imports nothing that would slow its start."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import ladybug

from graphsvc.model.errors import QueryError, StoreError

BUFFER_SHARE = 0.75  # of the memory limit; the rest is for the process and the result

_PLAIN_TYPES = {"STRING", "INT64", "DOUBLE", "BOOL", "STRING[]"}
_INTERNAL_KEYS = {"_ID", "_SRC", "_DST", "_LABEL"}


def run_query(
    file: str, max_bytes: int, max_hops: int, query: str, parameters: dict[str, Any], max_rows: int, memory_mb: int
) -> tuple[list[str], list[list[Any]]] | None:
    """The columns and rows, or None if there are too many rows."""
    buffer_bytes = min(int(memory_mb * 2**20 * BUFFER_SHARE), max_bytes)
    try:
        database = ladybug.Database(file, read_only=True, buffer_pool_size=buffer_bytes, max_db_size=max_bytes)
    except RuntimeError as error:
        raise StoreError(f"can't open {file}: {_first_line(error)}") from None
    try:
        with database, ladybug.Connection(database) as connection:
            _run(connection, f"CALL var_length_extend_max_depth={max_hops}").close()
            with _run(connection, query, parameters) as result:
                return None if result.get_num_tuples() > max_rows else (result.get_column_names(), _rows(result))
    except (RuntimeError, ValueError, TypeError, OverflowError) as error:
        message = _first_line(error)
        if message.startswith(("Buffer manager", "std::bad_alloc")):
            raise MemoryError from None
        raise QueryError("queries can only read the graph" if "read-only" in message else message) from None


def _run(connection: ladybug.Connection, query: str, parameters: dict[str, Any] | None = None) -> ladybug.QueryResult:
    result = connection.execute(query, parameters)
    assert not isinstance(result, list), "the guard lets one statement through"
    return result


def _rows(result: ladybug.QueryResult) -> list[list[Any]]:
    rows = [list(row) for row in result.get_all()]
    for column, name in enumerate(result.get_column_data_types()):
        for row in () if name in _PLAIN_TYPES else rows:
            row[column] = _plain(row[column])
    return rows


def _first_line(error: Exception) -> str:
    """With the next two where it announces them, as it does a function's given and expected types."""
    first, *others = str(error).split("\n")
    return " ".join(" ".join([first, *others[:2]]).split()) if first.endswith(":") else first


def _plain(value: Any) -> Any:
    """A value as the Neo4j store gives it."""
    if isinstance(value, datetime):
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "_NODES" in value:
        return {"nodes": _plain(value["_NODES"]), "relationships": _plain(value["_RELS"])}
    if "_LABEL" in value:
        properties = {
            key: _plain(item) for key, item in value.items() if item is not None and key not in _INTERNAL_KEYS
        }
        return {"_type" if "_SRC" in value else "_label": value["_LABEL"], **properties}
    return {key: _plain(item) for key, item in value.items()}
