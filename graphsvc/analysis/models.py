"""Trained models in the store, where every process finds them."""

import hashlib
import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import Any, cast

import pyarrow as pa
from safetensors import SafetensorError

from graphsvc.detect.normal import Kind, Model
from graphsvc.model.errors import GraphsvcError, StoreError
from graphsvc.model.iris import iri
from graphsvc.model.window import Window
from graphsvc.store import Change, Reader, Store
from graphsvc.store.schema import HAD_MEMBER, MODEL, WAS_DERIVED_FROM, WEIGHTS
from graphsvc.store.types import NodeType

MODEL_IRI = "urn:graphsvc:model:"
WEIGHTS_IRI = "urn:graphsvc:weights:"
CHUNK_BYTES = 128 * 1024
MOST_CACHED = 16
MOST_SOURCES = 5_000  # nodes of one type that a model is linked to; of more, an even sample

_cache: dict[tuple[str, str], object] = {}  # by name and checksum, least recently used first
_cache_lock = threading.Lock()


@dataclass(frozen=True)
class Fitted:
    """What a trainer hands over."""

    kind: Kind[object]
    data: bytes
    window: Window  # of the data
    trained_on: Mapping[str, int]  # such as the number of traces
    sources: Mapping[NodeType, Sequence[str]]  # the ids of the nodes that it was derived from
    settings: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def checksum(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


class StoredModels:
    """One request's view of the models. Weights are read only when asked for, and decoded once in a process."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._found: dict[str, object] = {}
        self.used: dict[str, str] = {}  # the checksum of each model that was asked for and found, by its id

    def find(self, kind: Kind[Model]) -> Model | None:
        if kind.name not in self._found:
            self._found[kind.name] = self._load(kind)
        return cast("Model | None", self._found[kind.name])

    def _load(self, kind: Kind[object]) -> object:
        with self._store.session():
            if (record := self._record(kind)) is None:
                return None
            if record["format_version"] != kind.format_version:
                raise self._unusable(kind, f"was written in another format, by graphsvc {record['version']}")
            key = (kind.name, record["checksum"])
            self.used[iri(MODEL_IRI, kind.name)] = record["checksum"]
            with _cache_lock:
                if key in _cache:
                    return _cache.setdefault(key, _cache.pop(key))
            chunks = self._store.nodes(WEIGHTS, [record["checksum"]], by="checksum", columns=("part", "data"))
            data = b"".join(chunks.sort_by("part")["data"].drop_null().to_pylist())
            if hashlib.sha256(data).hexdigest() != record["checksum"]:
                if self._record(kind) != record:  # another process trained meanwhile
                    return self._load(kind)
                raise self._unusable(kind, "is damaged")
        try:
            model = kind.decode(data)
        except (GraphsvcError, SafetensorError, ValueError, KeyError, TypeError) as error:
            raise self._unusable(kind, "can't be read") from error
        with _cache_lock:
            _cache[key] = model
            while len(_cache) > MOST_CACHED:
                del _cache[next(iter(_cache))]
        return model

    def _record(self, kind: Kind[object]) -> dict[str, Any] | None:
        found = self._store.nodes(MODEL, [iri(MODEL_IRI, kind.name)], columns=("format_version", "version", "checksum"))
        return next(iter(found.to_pylist()), None)

    def _unusable(self, kind: Kind[object], why: str) -> StoreError:
        return StoreError(f"the {kind.name} model in {self._store.location} {why}; run `graphsvc train` to replace it")


def plan_models(reader: Reader, models: Sequence[Fitted], seed: int) -> Change:
    """Store models with their weights and sources, in place of the earlier ones of their kinds."""
    change = Change()
    names = [model.kind.name for model in models]
    change.delete(MODEL, reader.nodes(MODEL, names, by="name", columns=("id",))["id"])
    change.delete(WEIGHTS, reader.nodes(WEIGHTS, names, by="name", columns=("id",))["id"])
    for model in models:
        id, chunks = iri(MODEL_IRI, model.kind.name), _chunks(model)
        change.create(MODEL, pa.Table.from_pylist([{"id": id, "seed": seed, **_describe(model)}]))
        change.create(WEIGHTS, chunks)
        change.link(HAD_MEMBER, MODEL, WEIGHTS, _edges(id, chunks["id"]))
        for node_type, ids in model.sources.items():
            present = reader.nodes(node_type, ids[:: -(-len(ids) // MOST_SOURCES) or 1], columns=("id",))["id"]
            change.link(WAS_DERIVED_FROM, MODEL, node_type, _edges(id, present))
    return change


def _describe(model: Fitted) -> dict[str, Any]:
    return {
        "name": model.kind.name,
        "method": model.kind.method,
        "format_version": model.kind.format_version,
        "version": version("graphsvc"),
        "settings": json.dumps(model.settings),
        "trained_on": json.dumps(model.trained_on),
        "trained_from": model.window.start,
        "trained_to": model.window.end,
        "size": len(model.data),
        "checksum": model.checksum,
    }


def _chunks(model: Fitted) -> pa.Table:
    shared = {"name": model.kind.name, "checksum": model.checksum}
    rows = [
        {"id": iri(WEIGHTS_IRI, *shared.values(), str(part)), "part": part, "data": model.data[at : at + CHUNK_BYTES]}
        for part, at in enumerate(range(0, len(model.data), CHUNK_BYTES))
    ]
    return pa.Table.from_pylist([row | shared for row in rows])


def _edges(source: str, targets: pa.ChunkedArray) -> pa.Table:
    return pa.table({"source": pa.repeat(source, len(targets)), "target": targets})
