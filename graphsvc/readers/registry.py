"""The formats, in the order they are tried. A new format is one module in this package and one line here.

A module is imported when its turn comes, so it should load heavy libraries only in `read`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, cast

from graphsvc.model.dependencies import DependencyBatch
from graphsvc.model.logs import LogBatch
from graphsvc.model.prov import ProvBatch
from graphsvc.model.series import SeriesBatch
from graphsvc.model.spans import SpanBatch
from graphsvc.readers.json_documents import Document
from graphsvc.readers.source import Source

if TYPE_CHECKING:
    from graphsvc.readers.tables import TableChunk

Batch: TypeAlias = SpanBatch | ProvBatch | SeriesBatch | LogBatch | DependencyBatch

JSON_FORMATS = (
    "otlp_json",
    "otlp_metrics",
    "otlp_logs",
    "prometheus_json",
    "zipkin",
    "jaeger",
    "console",
    "prov_json",
    "rdf_json",
)
BYTE_FORMATS = ("prov_n", "prov_xml", "otlp_protobuf", "exposition", "rdf", "text_log")
TABLE_KINDS = ("span_table", "log_table", "edge_list", "metric_table")


class JsonFormat(Protocol):
    """A format known by the shape of a parsed JSON document."""

    def matches(self, value: Any) -> bool: ...

    def read(self, documents: Iterable[Document]) -> Iterator[Batch]: ...


class ByteFormat(Protocol):
    """A format known by its first bytes."""

    def matches(self, head: bytes) -> bool: ...

    def read(self, source: Source) -> Iterator[Batch]: ...


class TableKind(Protocol):
    """What a table holds, known by its columns, whether it comes as text, Parquet, JSON records or a frame."""

    KIND: str
    FIELDS: Collection[str]  # what `--map` may name

    def objection(self, chunk: TableChunk, mapping: Mapping[str, str]) -> str | None:
        """Why the table isn't of this kind. None if it is meant to be, even if it lacks something."""

    def resembles(self, chunk: TableChunk) -> bool:
        """Whether this kind's objection is the one to show, when all kinds have one."""

    def read(self, chunks: Iterator[TableChunk], mapping: Mapping[str, str]) -> Iterator[Batch]: ...


def json_format(document: Document) -> JsonFormat | None:
    return cast(JsonFormat | None, _first_match(JSON_FORMATS, document.value))


def byte_format(source: Source) -> ByteFormat | None:
    return cast(ByteFormat | None, _first_match(BYTE_FORMATS, source.head))


def table_kinds() -> list[TableKind]:
    return [_module(name) for name in TABLE_KINDS]


def _first_match(names: Iterable[str], content: Any) -> Any:
    for name in names:
        if _module(name).matches(content):
            return _module(name)
    return None


@cache
def _module(name: str) -> Any:
    return import_module(f"graphsvc.readers.{name}")
