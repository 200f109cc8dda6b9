"""Text to a document. pyoxigraph's parser keeps literals as written, and fetches nothing."""

import io
import re
from contextlib import suppress
from typing import Any

import orjson
from pyoxigraph import RdfFormat, parse

from graphsvc.model.errors import InputError
from graphsvc.model.prov import ProvBatch
from graphsvc.prov.collector import collector_paused
from graphsvc.prov.rdf import limits, relative
from graphsvc.prov.rdf.decoding import statements
from graphsvc.prov.rdf.triples import Dataset
from graphsvc.prov.rdf.vocabulary import WELL_KNOWN_PREFIXES

# On one line with the document's first, so that line numbers hold. Its own declarations come later, and win.
_PROLOGUE = "".join(f"@prefix {prefix}: <{iri}> . " for prefix, iri in WELL_KNOWN_PREFIXES.items()).encode()
_POSITION = re.compile(r"^Parser error (at|between) line [^:]*: ")
_WITHOUT_BUNDLES = {"trig": "turtle", "nquads": "ntriples"}


def read_text(text: bytes, name: str) -> ProvBatch:
    """Turtle, TriG, N-Triples or N-Quads. Only the last graph name of a long file may tell them apart."""
    limits.check_text(text, name)
    errors = []
    for syntax, format, prologue in ((RdfFormat.N_QUADS, "nquads", b""), (RdfFormat.TRIG, "trig", _PROLOGUE)):
        try:
            return _read(prologue + text, syntax, format)
        except SyntaxError as error:
            errors.append(error)
        except MemoryError as error:  # how the parser refuses a term that outgrows its buffer
            raise InputError(f"{name}: a term is unclosed or too long ({error})") from None
    furthest = max(reversed(errors), key=lambda error: error.lineno or len(text))
    place = f"{name}, line {furthest.lineno}" if furthest.lineno else name
    raise InputError(f"{place}: malformed RDF: {_reason(furthest)}")


def read_xml(content: bytes, name: str) -> ProvBatch:
    """libxml2 goes first, for its encodings, line numbers and limit on entity expansion."""
    from lxml import etree

    parser = etree.XMLParser(resolve_entities="internal", no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        note = "; entities that are external or expand without bound are refused" if b"<!ENTITY" in content else ""
        raise InputError(f"{name}, line {error.lineno}: malformed XML: {_reason(error)}{note}") from None
    text = etree.tostring(root, encoding="utf-8")
    try:
        return _read(text, RdfFormat.RDF_XML, "rdf-xml")
    except SyntaxError as error:
        element = list(root.iter())[_elements_before_error(text)]
        raise InputError(f"{name}, line {element.sourceline}: malformed RDF/XML: {_reason(error)}") from None


def read_json(value: Any, place: str) -> ProvBatch:
    limits.check_contexts(value, place)
    try:
        return _read(orjson.dumps(value), RdfFormat.JSON_LD, "json-ld")
    except (SyntaxError, MemoryError, orjson.JSONEncodeError) as error:
        raise InputError(f"{place}: malformed JSON-LD: {_reason(error)}") from None


def _read(text: bytes, syntax: RdfFormat, format: str) -> ProvBatch:
    base = relative.find_base(text, syntax)
    # Lenient, as real files have IRIs with spaces or bars in them.
    parser = parse(text, syntax, base_iri=base, lenient=True)
    with collector_paused():
        dataset = Dataset(parser)
        found = list(statements(dataset))
    bundles = [bundle for bundle in dataset.graphs if bundle is not None]
    prefixes = parser.prefixes | ({relative.PREFIX: base} if base else {})
    return ProvBatch(found, format if bundles else _WITHOUT_BUNDLES.get(format, format), prefixes, bundles)


def _reason(error: Exception) -> str:
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    return " ".join(_POSITION.sub("", message).split())[:200]


class _TagByTag(io.BytesIO):
    """Ends each read at a tag's end, so that the position shows how far a parser got."""

    def read(self, size: int | None = -1, /) -> bytes:
        start = self.tell()
        piece = super().read(size)
        piece = piece[: piece.find(b">") + 1] or piece
        self.seek(start + len(piece))
        return piece


def _elements_before_error(text: bytes) -> int:
    """The RDF/XML parser's errors have no position."""
    stream = _TagByTag(text)
    with suppress(SyntaxError):
        Dataset(parse(stream, RdfFormat.RDF_XML, base_iri=relative.SCHEME, lenient=True))
    return max(text.count(b"<", 0, stream.tell()) - text.count(b"</", 0, stream.tell()) - 1, 0)
