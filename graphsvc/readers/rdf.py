"""PROV-O, or any RDF, as Turtle, TriG, N-Triples, N-Quads or RDF/XML."""

import json
import re
from collections.abc import Iterator

from graphsvc.model.errors import InputError
from graphsvc.model.prov import ProvBatch
from graphsvc.readers.source import Source, opening_text

MAX_BYTES = 1 << 30  # a document is read whole, and takes about ten times its size in memory

_GAP = r"(?:\s|#[^\r\n]*+)*+"
_IRI = r"<[^<>\s\"]*+>"
_NAME = r"[\w.-]*+:[\w.:%-]*+"
_NODE = rf"(?:{_IRI}|{_NAME})"
_DIRECTIVE = rf"(?i:@?(?:prefix\s+[\w.-]*:|base)\s*{_IRI}){_GAP}"
_QUERY = r"(?i:select|ask|construct|describe|insert|delete|with|load|clear|drop)(?![\w.:-])"
_GRAPH = rf"(?:(?i:graph\s+)?(?:{_NODE}{_GAP})?\{{{_GAP})?"
_TRIPLE = rf"(?:{_NODE}|\[\s*\]?){_GAP}(?:a\s{_GAP}{_NODE}|{_NODE}{_GAP}(?:{_IRI}|\w*:\w|[\"'\[(]|[-+.\w]+\s*[.;,]\s))"
_FIRST_TERM = r"(?=[<\[]|[\w.-]*:[A-Za-z_])"  # not a time of day, nor `key: value`
_TEXT = re.compile(rf"{_GAP}(?:(?:{_DIRECTIVE})++(?!{_QUERY})|@prefix\s|{_GRAPH}{_FIRST_TERM}{_TRIPLE})")
_XML_PROLOGUE = r"(?>\s+|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+"
_XML = re.compile(rf"{_XML_PROLOGUE}<(?:(?:[\w.-]+:)?RDF\s|[\w.:-]+\s[^<>]*\brdf:about\s*=)", re.DOTALL)


def matches(head: bytes) -> bool:
    text = opening_text(head)
    return bool(_XML.match(text) or _TEXT.match(text))


def read(source: Source) -> Iterator[ProvBatch]:
    from graphsvc.prov.rdf import parsing

    content = source.whole(MAX_BYTES)
    if _XML.match(opening_text(content)):
        yield parsing.read_xml(content, source.name)
        return
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source.name}, line {line}: malformed RDF: the text is not UTF-8") from None
    yield parsing.read_text(text.encode(errors="replace"), source.name)
