"""PROV-XML (https://www.w3.org/TR/prov-xml/). Entities are refused, and nothing is fetched."""

import re
from collections.abc import Iterator
from typing import Any
from xml.sax.saxutils import escape

from lxml import etree

from graphsvc.model.errors import InputError
from graphsvc.model.prov import PROV, REFERENCE, XSD, ProvBatch, Value
from graphsvc.prov.collector import collector_paused
from graphsvc.prov.dm import dictionary, terms
from graphsvc.prov.dm.reading import UNPREFIXED_ATTRIBUTES, Builder, RecordError, Scope, time

XML_SCHEMA = XSD.removesuffix("#")
XSI = XML_SCHEMA + "-instance"
_ID, _REF, _TYPE = f"{{{PROV}}}id", f"{{{PROV}}}ref", f"{{{XSI}}}type"
_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
DICTIONARIES = [PROV + name for name in ("dictionary", "newDictionary", "oldDictionary")]
MARKUP = "markup"
# What an element's name can't hold is written `_x002F_`, as `prov` and SQL/XML do.
_ESCAPED = re.compile("_x([0-9A-F]{4}|000[0-9A-F]{5})_")


def read(content: bytes, name: str) -> ProvBatch:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(content.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{name}, line {error.lineno}: malformed XML: {' '.join(error.msg.split())}") from None
    dtd = root.getroottree().docinfo.internalDTD
    if (dtd is not None and dtd.entities()) or next(root.iter(etree.Entity), None) is not None:
        raise InputError(f"{name}: XML entities are not expanded; write them out, as `xmllint --noent` does")
    builder = Builder(name, content)
    with collector_paused():
        _Reader(builder, name).container(root, None)
    return builder.batch("prov-xml")


class _Reader:
    def __init__(self, builder: Builder, name: str) -> None:
        self._builder = builder
        self._name = name
        self._declared: dict[str | None, str] | None = None
        self._current = builder.scope({})

    def container(self, parent: Any, bundle: str | None) -> None:
        self._builder.scope(_prefixes(parent.nsmap))
        for element in parent:
            try:
                self._statement(element, bundle)
            except RecordError as error:
                raise InputError(f"{self._name}, line {element.sourceline}: {error}") from None

    def _statement(self, element: Any, bundle: str | None) -> None:
        keyword = element.tag.removeprefix(f"{{{PROV}}}")
        id = self._scope(element)[element.get(_ID).strip()] if _ID in element.attrib else None
        if keyword == "bundleContent" or (keyword == "bundle" and any(_ID in child.attrib for child in element)):
            if bundle or not id:
                raise RecordError("a bundle needs a prov:id, and can't be inside another")
            self._builder.bundles[id] = None
            self.container(element, id)
        elif keyword in terms.SHAPES or keyword in terms.SUBTYPES:
            spellings: list[tuple[str, ...]] = []
            pairs = [pair for child in element for pair in self._pairs(child, spellings)]
            if _TYPE in element.attrib:
                pairs.append((PROV + "type", Value(self._scope(element)[element.get(_TYPE)], REFERENCE)))
            self._note_others(element, (_ID, _TYPE))
            self._builder.add(keyword, id, pairs, bundle, spellings)
        elif keyword in terms.DICTIONARY_KEYWORDS:
            dictionary.add(self._builder, self._dictionary_relation(keyword, id, element), bundle)
        elif keyword == "other":
            self._builder.left_out[f"prov:{keyword}"] += 1
        else:
            raise RecordError(f"<{keyword}> is not a kind of PROV record, such as prov:entity or prov:used")

    def _dictionary_relation(self, keyword: str, id: str | None, element: Any) -> dictionary.Relation:
        ends, entries, pairs = {}, [], []
        for child in element:
            if child.tag == f"{{{PROV}}}keyEntityPair":
                parts = dict(pair for part in child for pair in self._pairs(part, []))
                if len(child) != 2 or parts.keys() != {PROV + "key", PROV + "entity"}:
                    raise RecordError("a prov:keyEntityPair needs one prov:key and one prov:entity")
                entries.append((parts[PROV + "key"], parts[PROV + "entity"].text))
                continue
            for name, value in self._pairs(child, []):
                if name in DICTIONARIES:
                    ends[name] = value.text
                elif name == PROV + "key":
                    entries.append((value, ""))
                else:
                    pairs.append((name, value))
        return dictionary.Relation(keyword, id, [ends[name] for name in DICTIONARIES if name in ends], entries, pairs)

    def _pairs(self, element: Any, spellings: list[tuple[str, ...]]) -> Iterator[tuple[str, Value]]:
        """`spellings` gets what a value doesn't say: that it was markup, or the datatype after its language."""
        tag, scope, text = etree.QName(element), self._scope(element), element.text or ""
        namespace = XSD if tag.namespace == XML_SCHEMA else tag.namespace or UNPREFIXED_ATTRIBUTES
        name = namespace + _ESCAPED.sub(lambda match: chr(int(match[1], 16)), tag.localname)
        self._note_others(element, (_REF, _TYPE, _LANG))
        if name in terms.NODE_ARGUMENTS and len(element):  # ProvToolbox nests a collection's members
            for child in element:
                yield name, Value(self._scope(child)[child.get(_REF)], REFERENCE)
        elif name in terms.NODE_ARGUMENTS or _REF in element.attrib:
            yield name, Value(scope[element.get(_REF, text).strip()], REFERENCE)
        elif name in terms.TIME_ARGUMENTS:
            yield name, time(text)
        else:
            if len(element):
                text = escape(text) + "".join(etree.tostring(child, encoding="unicode") for child in element)
            datatype = scope[element.get(_TYPE)] if _TYPE in element.attrib else None
            value = scope.literal(text, datatype, element.get(_LANG))
            if len(element):
                spellings.append((name, *value, MARKUP))
            elif datatype and element.keys() == [_LANG, _TYPE]:
                spellings.append((name, *value, datatype))
            yield name, value

    def _note_others(self, element: Any, known: tuple[str, ...]) -> None:
        for key in element.attrib:
            if key not in known:
                self._builder.left_out[f"XML attribute {etree.QName(key).localname}"] += 1

    def _scope(self, element: Any) -> Scope:
        """Any element may declare namespaces, though few do."""
        if (declared := element.nsmap) != self._declared:
            self._declared = declared
            self._current = self._builder.scope({}, Scope(_prefixes(declared), ""))
        return self._current


def _prefixes(declared: dict[str | None, str]) -> dict[str, str]:
    return {prefix or "": XSD if iri == XML_SCHEMA else iri for prefix, iri in declared.items() if iri and iri != XSI}
