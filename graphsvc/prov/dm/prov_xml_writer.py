"""Statements written as PROV-XML (https://www.w3.org/TR/prov-xml/)."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import BinaryIO
from xml.sax.saxutils import escape, quoteattr

from graphsvc.model.errors import UsageError
from graphsvc.model.prov import PROV, REFERENCE, Selection, Value
from graphsvc.prov.dm import dictionary, terms, writing
from graphsvc.prov.dm.names import NAME_PART, NAME_START, Names
from graphsvc.prov.dm.prov_xml import DICTIONARIES, MARKUP, XML_SCHEMA, XSI

_NAME = re.compile(f"[{NAME_START}][{NAME_PART}]*")
_NAME_BACKWARDS = re.compile(f"[{NAME_PART}]*[{NAME_START}](?![0-9A-Fa-f]?%)")
# What an element's name can't hold is written `_x002F_`, which the reader undoes.
_TO_ESCAPE = re.compile(f"^[^{NAME_START}]|[^{NAME_PART}]|_(?=x[0-9A-F]{{4}})")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SCHEMA_ORDER = {PROV + name: rank for rank, name in enumerate(("label", "location", "role", "type", "value"))}


def write(selection: Selection, out: BinaryIO) -> None:
    names = Names(selection.prefixes, lambda _, namespace: namespace != XML_SCHEMA and namespace.isascii(), uris=True)

    def head() -> str:
        declarations = _declarations(names.declared | {"xsd": XML_SCHEMA, "xsi": XSI}, "\n    ")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n<prov:document{declarations}>\n'

    writing.write_head_last(out, head, _body(selection, names))


def _body(selection: Selection, names: Names) -> Iterator[str]:
    elements = _Elements(names)
    # No stencil fits, as the namespaces that a record declares depend on its ids.
    for bundle, records in writing.bundles(replace(selection, statements=selection.one_by_one()), names):
        if bundle:
            yield f"  <prov:bundleContent prov:id={quoteattr(names.qualified(bundle))}>\n"
        for record in records:
            yield elements.of(record)
        if bundle:
            yield "  </prov:bundleContent>\n"
    yield "</prov:document>\n"


def _declarations(prefixes: dict[str, str], separator: str) -> str:
    return "".join(f"{separator}xmlns:{prefix}={quoteattr(iri)}" for prefix, iri in prefixes.items())


class _Elements:
    """Writes one record at a time. Each declares the namespaces that make its names valid XML names."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._own: dict[str, str] = {}
        self._parts = lru_cache(1 << 16)(self._split)

    def of(self, record: writing.Record) -> str:
        relation, self._own = dictionary.of(record), {}
        tag = "prov:" + (relation or record.shape).keyword
        id = f" prov:id={quoteattr(self._name(record.id))}" if record.id else ""
        if relation:
            lines, pairs = list(self._dictionary_children(relation)), relation.pairs
        else:
            lines = [
                self._child(name, Value(text, terms.STRING if name in terms.TIME_ARGUMENTS else REFERENCE), "")
                for name in record.shape.arguments
                if (text := record.arguments.get(name)) is not None
            ]
            pairs = [(name, value) for name, values in record.attributes.items() for value in values]
        spellings = {(name, text, datatype): spelling for name, text, datatype, spelling in record.xml}
        for name, value in sorted(pairs, key=lambda pair: _SCHEMA_ORDER.get(pair[0], len(_SCHEMA_ORDER))):
            lines.append(self._child(name, value, spellings.get((name, *value), "")))
        children = "".join(f"    {line}\n" for line in lines)
        if bad := _NOT_XML.search(children):
            raise UsageError(
                f"PROV-XML can't hold the character U+{ord(bad[0]):04X} in {record.id or tag}; "
                "export as prov-json or prov-n"
            )
        start = f"  <{tag}{id}{_declarations(self._own, ' ')}"
        return f"{start}>\n{children}  </{tag}>\n" if children else f"{start}/>\n"

    def _dictionary_children(self, relation: dictionary.Relation) -> Iterator[str]:
        roles = DICTIONARIES[:1] if relation.keyword == dictionary.MEMBER else DICTIONARIES[1:]
        for role, end in zip(roles, relation.dictionaries, strict=True):
            yield f"<{self._name(role)} prov:ref={quoteattr(self._name(end))}/>"
        for key, entity in relation.entries:
            line = self._child(PROV + "key", key, "")
            if entity:
                line += self._child(PROV + "entity", Value(entity, REFERENCE), "")
            yield f"<prov:keyEntityPair>{line}</prov:keyEntityPair>" if entity else line

    def _child(self, name: str, value: Value, spelling: str) -> str:
        if not (tag := _tag(self._name(name))):
            raise UsageError(f"PROV-XML has no name for the attribute <{name}>; export as prov-json or prov-n")
        text, datatype = value
        if datatype == REFERENCE:
            text, marks = self._name(text), ' xsi:type="xsd:QName"'
            if name in terms.NODE_ARGUMENTS:
                return f"<{tag} prov:ref={quoteattr(text)}/>"
        elif datatype.startswith("@"):
            marks = f" xml:lang={quoteattr(datatype[1:])}" + ("" if spelling in ("", MARKUP) else self._typed(spelling))
        else:
            marks = "" if datatype == terms.STRING else self._typed(datatype)
        content = text if spelling == MARKUP else escape(text, {"\r": "&#13;"})
        return f"<{tag}{marks}>{content}</{tag}>"

    def _typed(self, datatype: str) -> str:
        return _type_mark(self._name(datatype))

    def _name(self, iri: str) -> str:
        prefix, local, namespace = self._parts(iri)
        if namespace:
            prefix = f"{prefix}.{len(self._own) + 1}"
            self._own[prefix] = namespace
        return f"{prefix}:{local}"

    def _split(self, iri: str) -> tuple[str, str, str | None]:
        """A prefix, a local name, and a longer namespace if that must be declared for it.

        An IRI that ends in no XML name, as one that ends in a number does, keeps its PROV-N name.
        """
        prefix, local = self._names.split(iri)
        if not _NAME.fullmatch(local) and (ending := _NAME_BACKWARDS.match(local[::-1])):
            start = local[: -ending.end()]
            if start.isascii() and not {*"[]#"} & {*start}:  # a valid namespace
                return prefix, local[len(start) :], self._names.declared[prefix] + start
        return prefix, local, None


@lru_cache(1 << 12)
def _tag(name: str) -> str:
    prefix, _, local = name.partition(":")
    return local and prefix + ":" + _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", local)


@lru_cache(1 << 12)
def _type_mark(datatype: str) -> str:
    return f" xsi:type={quoteattr(datatype)}"
