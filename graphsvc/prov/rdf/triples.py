"""A parser's quads, sorted by graph and by the part that each plays in PROV-O."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from pyoxigraph import BlankNode, DefaultGraph, Literal, NamedNode, Quad

from graphsvc.model.prov import BLANK, REFERENCE, Value
from graphsvc.prov.rdf.limits import NO_TRIPLE_TERMS
from graphsvc.prov.rdf.vocabulary import PLAIN, QUALIFYING

Attribute: TypeAlias = tuple[str, Value]
Description: TypeAlias = dict[Attribute, None]  # dictionaries serve as sets that keep their order


@dataclass
class Graph:
    plain: dict[tuple[str, str, str], None] = field(default_factory=dict)  # subject, property, object
    # By qualified node, the subjects and properties that lead to it.
    links: defaultdict[str, dict[tuple[str, str], None]] = field(default_factory=lambda: defaultdict(dict))
    descriptions: defaultdict[str, Description] = field(default_factory=lambda: defaultdict(dict))  # all the rest


class Dataset:
    """Blank nodes are numbered as they appear, since a parser labels them at random."""

    def __init__(self, quads: Iterable[Quad]) -> None:
        self.graphs: defaultdict[str | None, Graph] = defaultdict(Graph)
        self._labels: dict[BlankNode, str] = {}
        self._cited: set[str] = set()
        self._add(quads)
        appearances = Counter(node for graph in self.graphs.values() for node in {*graph.links, *graph.descriptions})
        self._cited.update(node for node, count in appearances.items() if count > 1)

    def is_anonymous(self, node: str) -> bool:
        """Whether a qualified node needs no label: it is blank, in one graph, and nothing else refers to it."""
        return node.startswith(BLANK) and node not in self._cited

    def _add(self, quads: Iterable[Any]) -> None:
        last_graph = last_subject = graph = None
        subject = ""
        names: dict[NamedNode, str] = {}  # one string for each property and datatype
        new = tuple.__new__  # three times as fast as Value(...)
        for quad in quads:
            if (term := quad.graph_name) != last_graph or graph is None:
                last_graph, graph = term, self.graphs[None if type(term) is DefaultGraph else self._cite(term)]
            if (term := quad.subject) != last_subject:
                last_subject, subject = term, self._id(term)
            name = names.get(term := quad.predicate) or names.setdefault(term, term.value)
            term = quad.object
            if type(term) is Literal:
                if language := term.language:
                    datatype = f"@{language}--{term.direction}" if term.direction else f"@{language}"
                else:
                    datatype = names.get(iri := term.datatype) or names.setdefault(iri, iri.value)
                graph.descriptions[subject][name, new(Value, (term.value, datatype))] = None
                continue
            if name in QUALIFYING:
                graph.links[self._id(term)][subject, name] = None
            else:
                node = term.value if type(term) is NamedNode else self._cite(term)
                if name not in PLAIN:
                    graph.descriptions[subject][name, new(Value, (node, REFERENCE))] = None
                    continue
                graph.plain[subject, name, node] = None
            if type(last_subject) is BlankNode:
                self._cited.add(subject)

    def _id(self, term: object) -> str:
        if type(term) is NamedNode:
            return term.value
        if type(term) is BlankNode:
            return self._labels.get(term) or self._labels.setdefault(term, f"{BLANK}b{len(self._labels)}")
        raise SyntaxError(NO_TRIPLE_TERMS)

    def _cite(self, term: object) -> str:
        self._cited.add(node := self._id(term))
        return node
