"""Many PROV statements of one shape, as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from graphsvc.model.prov import Statement, Value


class Literals(NamedTuple):
    """One attribute of each statement. Times are valid `xsd:dateTime` texts."""

    name: str
    datatype: str
    texts: pa.Array


@dataclass(frozen=True)
class Alike:
    """Elements, or anonymous relations, outside any bundle. No column has a null."""

    kind: str
    nodes: Sequence[pa.Array]  # an element's id, or a relation's source and target
    shared: Sequence[tuple[str, Value]] = ()  # the attributes that all have
    literals: Sequence[Literals] = ()

    def __len__(self) -> int:
        return len(self.nodes[0])

    def __iter__(self) -> Iterator[Statement]:
        ends = len(self.nodes)
        for row in zip(*(column.to_pylist() for column in self.columns), strict=True):
            yield self.statement(row[:ends], row[ends:])

    @property
    def columns(self) -> list[pa.Array]:
        return [*self.nodes, *(each.texts for each in self.literals)]

    def statement(self, nodes: Sequence[str], texts: Sequence[str]) -> Statement:
        own = [(name, Value(text, datatype)) for (name, datatype, _), text in zip(self.literals, texts, strict=True)]
        id, source, target = (nodes[0], None, None) if len(nodes) == 1 else (None, *nodes)
        return Statement(self.kind, id, source, target, [*self.shared, *own])

    def filter(self, mask: pa.Array) -> "Alike":
        literals = [each._replace(texts=each.texts.filter(mask)) for each in self.literals]
        return replace(self, nodes=[column.filter(mask) for column in self.nodes], literals=literals)
