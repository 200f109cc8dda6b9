"""Statements to N-Quads text. Building lines directly is several times as fast as building a library's terms."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import count, groupby, islice
from operator import attrgetter
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.model.alike import Alike
from graphsvc.model.prov import BLANK, PROV, RDF_TYPE, REFERENCE, RELATIONS, Selection, Statement, Value
from graphsvc.prov import stencil
from graphsvc.prov.rdf import terms
from graphsvc.prov.rdf.vocabulary import (
    AS_IN_BUNDLE,
    DERIVATIONS,
    IMPLIED,
    INFLUENCES,
    MARK,
    PAIRED_KINDS,
    PLAIN,
    QUALIFYING,
    RDF,
    SUBTYPE_OF,
    TARGET_PROPERTIES,
    TARGET_PROPERTY,
    local,
    typed,
)

# Statements per piece of text. A bare relation is told from a qualified twin within one piece; in a larger bundle
# the two may read back as one, which says the same.
PIECE = 50_000
_SMALL_PIECE = 1_000  # where no twins are sought, statements that die young spare the garbage collector

_TYPE = f"<{RDF_TYPE}>"
_OWN = "urn:graphsvc:"


class _Plan(NamedTuple):
    """The triples that a relation is written as, by their properties."""

    plain: list[str]
    inverse: list[str]
    links: list[str]
    classes: list[str]
    targets: list[str]
    implied: frozenset[str]


def nquads(selection: Selection, both_forms: bool) -> Iterator[bytes]:
    encoder = _Encoder(both_forms)
    empty = dict.fromkeys(selection.bundles)
    for bundle, statements in groupby(selection.statements, attrgetter("bundle")):
        empty.pop(bundle, None)
        while piece := list(islice(statements, _SMALL_PIECE if both_forms else PIECE)):
            yield encoder.encode(piece, bundle)
    for alike in selection.alike:
        yield from encoder.encode_alike(alike)
    # A graph with no triples leaves no trace in RDF, so its name is stated instead.
    yield encoder.encode([Statement("Resource", bundle, attributes=[typed("Bundle")]) for bundle in empty], None)


class _Encoder:
    def __init__(self, both_forms: bool) -> None:
        self._both_forms = both_forms
        self._nodes = terms.Cache(terms.node)
        self._suffixes = terms.Cache(terms.suffix)
        self._blanks: Iterator[str] = map(terms.new_blank, count())
        self._triples: list[str] = []
        self._alike_count = 0
        self._qualified_sources: defaultdict[str, set[str | None]] = defaultdict(set)  # our own nodes, by kind

    def encode(self, statements: Sequence[Statement], bundle: str | None) -> bytes:
        qualified = set() if self._both_forms else {_twins(s) for s in statements if s.source and not _is_bare(s)}
        for kind, source, _ in qualified if bundle is None else ():
            if (source or "").startswith(_OWN):
                self._qualified_sources[kind].add(source)
        for statement in statements:
            self._add(statement, bool(qualified) and _twins(statement) in qualified)
        return self._take(bundle).encode(errors="replace")

    def encode_alike(self, alike: Alike) -> Iterator[bytes]:
        """They come after the other statements, whose qualified relations may be their twins."""
        may_have_twin = pc.is_in(alike.nodes[0], pa.array(self._qualified_sources[alike.kind], alike.nodes[0].type))
        for has_twin, mask in ((False, pc.invert(may_have_twin)), (True, may_have_twin)):
            if mask.true_count:
                syntax = stencil.Syntax(partial(self._stencil, has_twin), self._nodes.__getitem__, terms.escaped)
                part = alike.filter(mask) if mask.false_count else alike
                yield stencil.joined(stencil.fill(part, syntax, self._alike_count))
                self._alike_count += len(part)

    def _stencil(self, has_twin: bool, statement: Statement) -> str:
        blanks, self._blanks = self._blanks, iter([terms.new_blank(f"a{stencil.NUMBER_HOLE}")])
        self._add(statement, has_twin)
        self._blanks = blanks
        return self._take(None)

    def _add(self, statement: Statement, has_twin: bool) -> None:
        if statement.kind in RELATIONS:
            self._relation(statement, has_twin)
        else:
            self._element(statement)

    def _take(self, bundle: str | None) -> str:
        triples, self._triples = self._triples, []
        end = " .\n" if bundle is None else f" {self._nodes[bundle]} .\n"
        return end.join([*triples, ""])

    def _element(self, statement: Statement) -> None:
        kind, subject = statement.kind, self._nodes[statement.id] if statement.id else next(self._blanks)
        if kind != "Resource" and (self._both_forms or not statement.form.startswith(f"{MARK} {IMPLIED}")):
            self._triples.append(f"{subject} {_TYPE} <{PROV}{kind}>")
        self._describe(subject, statement.attributes)

    def _relation(self, statement: Statement, has_twin: bool) -> None:
        kind, id, source, target, attributes, _, form = statement
        nodes, add = self._nodes, self._triples.append
        subtypes = tuple(SUBTYPE_OF[a] for a in attributes if a in SUBTYPE_OF) if kind == "WAS_DERIVED_FROM" else ()
        qualify = has_twin or not _is_bare(statement)
        plain, inverse, links, classes, targets, implied = _plan(kind, form, subtypes, qualify, self._both_forms)
        source, target = source and nodes[source], target and nodes[target]
        if source and target:
            for name in plain:
                add(f"{source} {name} {target}")
            for name in inverse:
                add(f"{target} {name} {source}")
        if implied:
            attributes = [a for a in attributes if SUBTYPE_OF.get(a, a[0].removeprefix(PROV)) not in implied]
        if kind not in TARGET_PROPERTY:
            self._unqualifiable(statement, attributes)
        elif links or classes or targets or attributes:
            node = nodes[id] if id else next(self._blanks)
            if source:
                for name in links:
                    add(f"{source} {name} {node}")
            for name in classes:
                add(f"{node} {_TYPE} {name}")
            if target:
                for name in targets:
                    add(f"{node} {name} {target}")
            self._describe(node, attributes)

    def _unqualifiable(self, statement: Statement, attributes: Sequence[tuple[str, Value]]) -> None:
        """PROV-O has no qualified form of these relations, so what a plain triple can't say goes on its reification."""
        kind, id, source, target = statement[:4]
        if kind == "MENTION_OF" and source:
            self._describe(self._nodes[source], [a for a in attributes if a[0] == AS_IN_BUNDLE])
            attributes = [a for a in attributes if a[0] != AS_IN_BUNDLE]
        if attributes or (id and not id.startswith(BLANK)) or not (source and target):
            name = PROV + RELATIONS[kind].name
            parts = {"type": RDF + "Statement", "subject": source, "predicate": name, "object": target}
            reification = [(RDF + part, Value(iri, REFERENCE)) for part, iri in parts.items() if iri]
            self._describe(self._nodes[id] if id else next(self._blanks), [*reification, *attributes])

    def _describe(self, subject: str, attributes: Iterable[tuple[str, Value]]) -> None:
        nodes, suffixes, add, escaped = self._nodes, self._suffixes, self._triples.append, terms.escaped
        for name, (text, datatype) in attributes:
            if datatype == REFERENCE:
                add(f"{subject} {nodes[name]} {nodes[text]}")
            else:
                add(f'{subject} {nodes[name]} "{escaped(text)}"{suffixes[datatype]}')


def _is_bare(relation: Statement) -> bool:
    """Whether a plain triple says it all."""
    return bool(relation.source and relation.target and not relation.id and not relation.attributes)


def _twins(relation: Statement) -> tuple[str, str | None, str | None]:
    """What a plain triple shares with the qualified nodes that a reader would take it to repeat."""
    return relation.kind, relation.source, None if relation.kind in PAIRED_KINDS else relation.target


@cache
def _plan(kind: str, form: str, subtypes: tuple[str, ...], qualify: bool, both_forms: bool) -> _Plan:
    relation = RELATIONS[kind]
    mark, *words = form.split(" ")
    as_written = mark == MARK
    if not as_written:
        words = []
    if both_forms:
        words = [word for word in words if not word.startswith(IMPLIED)]
        words += [relation.name, *(DERIVATIONS[subtype] for subtype in subtypes)]
    if relation.influence and (both_forms or (qualify and not as_written)):
        classes = [relation.influence, *subtypes]
        words += [f"qualified{name}" for name in (classes if both_forms else classes[-1:])]
        words += [relation.influence, local(TARGET_PROPERTY[kind])]
        if kind in PAIRED_KINDS:
            words.append(relation.name)
    elif not as_written:
        words.append(relation.name)
    names = [PROV + word for word in dict.fromkeys(words)]
    return _Plan(
        plain=[f"<{name}>" for name in names if name in PLAIN and not PLAIN[name].inverse],
        inverse=[f"<{name}>" for name in names if name in PLAIN and PLAIN[name].inverse],
        links=[f"<{name}>" for name in names if name in QUALIFYING],
        classes=[f"<{name}>" for name in names if name in INFLUENCES],
        targets=[f"<{name}>" for name in names if name in TARGET_PROPERTIES],
        implied=frozenset(word.removeprefix(IMPLIED) for word in words if word.startswith(IMPLIED)),
    )
