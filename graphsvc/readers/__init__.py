"""Bytes in, table batches out. `read` finds the format from the content."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from graphsvc.model.errors import InputError, UnknownFormatError
from graphsvc.readers import json_documents, registry
from graphsvc.readers.registry import Batch
from graphsvc.readers.source import Source

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

__all__ = ["Batch", "read"]

_LONGEST_MESSAGE = 1500


def read(
    source: str | Path | BinaryIO | pd.DataFrame | pa.Table,
    *,
    name: str | None = None,
    mapping: Mapping[str, str] | None = None,
) -> Iterator[Batch]:
    """The batches in a file, stream or frame. `name` is for messages; `mapping` gives a table's column for a field.

    Raises `UnknownFormatError` for content in no known format, and `InputError` for content that is malformed.
    """
    try:
        yield from _read(source, name, mapping)
    except InputError as error:
        if len(message := str(error)) > _LONGEST_MESSAGE:  # it quotes a huge name or value
            error.args = (f"{message[: _LONGEST_MESSAGE // 2]} ... {message[-_LONGEST_MESSAGE // 10 :]}",)
        raise


def _read(source: Any, name: str | None, mapping: Mapping[str, str] | None) -> Iterator[Batch]:
    if isinstance(source, str | os.PathLike):
        name = name or str(source)
        try:
            with Path(source).open("rb") as stream:
                yield from _read_source(Source(stream, name, Path(source).stat().st_mtime_ns), mapping)
        except OSError as error:
            raise InputError(f"{name}: can't be read: {error.strerror or error}") from None
    elif hasattr(type(source), "read"):
        name = name or str(getattr(source, "name", "the input"))
        yield from _read_source(Source(cast(BinaryIO, source), name), mapping)
    else:
        from graphsvc.readers import table_kinds, tables

        yield from table_kinds.read(tables.frame_tables(source, name or "the table"), mapping)


def _read_source(source: Source, mapping: Mapping[str, str] | None) -> Iterator[Batch]:
    source, name = source.decompressed(), source.name
    if not source.head:
        raise UnknownFormatError(f"{name}: it is empty")
    if byte_format := registry.byte_format(source):
        yield from byte_format.read(source)
        return
    if json_documents.looks_like_json(source):
        documents = (document for document in json_documents.documents(source) if document.value)
        first = next(documents, None)
        if first is None:  # only `[]` or `{}`, as a search that found nothing gives
            return
        if registry.json_format(first):
            source.commit()
            yield from _read_documents(chain([first], documents))
            return
    from graphsvc.readers import table_kinds, tables

    try:
        yield from table_kinds.read(tables.read_tables(source.open(), name), mapping)
    except UnknownFormatError:
        if line := json_documents.late_start(source):
            raise UnknownFormatError(f"{name}: JSON starts on line {line}; remove the text around it") from None
        raise


def _read_documents(documents: Iterator[json_documents.Document]) -> Iterator[Batch]:
    """Each document goes by its own shape, since an exporter may write several kinds to one file."""
    for json_format, run in groupby(documents, registry.json_format):
        if json_format:
            yield from json_format.read(run)
        else:
            raise InputError(f"{next(run).place}: this JSON document is in no format that graphsvc reads")
