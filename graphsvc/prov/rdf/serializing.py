"""A selection to bytes. The other syntaxes are converted from N-Quads, a piece at a time."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO, cast

from pyoxigraph import Quad, RdfFormat, parse, serialize

from graphsvc.model.errors import UsageError
from graphsvc.model.prov import REFERENCE, Selection
from graphsvc.prov.rdf import relative, terms
from graphsvc.prov.rdf.encoding import nquads
from graphsvc.prov.rdf.vocabulary import WELL_KNOWN_PREFIXES

FORMATS = {
    "turtle": RdfFormat.TURTLE,
    "trig": RdfFormat.TRIG,
    "ntriples": RdfFormat.N_TRIPLES,
    "nquads": RdfFormat.N_QUADS,
    "rdf-xml": RdfFormat.RDF_XML,
    "json-ld": RdfFormat.JSON_LD,
}

# Telling whether a selection is one whole document takes memory. A larger one is streamed, with absolute IRIs.
MAX_RELATIVE_TRIPLES = 1_000_000

_PREFIX = re.compile(r"(?!(?i:xml))([A-Za-z]([\w.-]*[\w-])?)?", re.ASCII)
_ENDS_IN_XML_NAME = re.compile(r"[^\W\d][\w.-]*$")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write(selection: Selection, format: str, out: BinaryIO, *, both_forms: bool = False) -> None:
    """Statements that came from RDF are written as they came, and the others as PROV-O.

    `both_forms` is for queries: it adds the plain and the qualified form of every relation, and each element's class.
    """
    syntax = FORMATS[format]
    if selection.bundles and not syntax.supports_datasets:
        raise UsageError(f"{format} can't hold bundles, and this selection has some; use trig or nquads")
    if format == "rdf-xml":
        _check_fits_xml(selection)
    if format in ("ntriples", "nquads"):
        for piece in nquads(selection, both_forms):
            out.write(piece)
        return

    def quads() -> Iterator[Quad]:
        for piece in nquads(selection, both_forms):
            yield from parse(piece, RdfFormat.N_QUADS, lenient=True)

    prefixes = _prefixes(selection, format)
    sink = cast(BinaryIO, _XmlSink(out)) if format == "rdf-xml" else out
    base = selection.prefixes.get(relative.PREFIX)
    if base and base == relative.base_of(islice(quads(), MAX_RELATIVE_TRIPLES)):
        sink.write(relative.serialize_relative(quads(), syntax, prefixes, base))
    else:
        serialize(quads(), sink, syntax, prefixes=prefixes)


class _XmlSink:
    """XML parsers turn a carriage return into a line feed, unless it is escaped."""

    def __init__(self, out: BinaryIO) -> None:
        self._out = out
        self.flush = out.flush

    def write(self, data: bytes) -> int:
        self._out.write(data.replace(b"\r", b"&#13;"))
        return len(data)


def _prefixes(selection: Selection, format: str) -> dict[str, str]:
    if format == "json-ld":
        return {}  # expanded, so that no reader takes it for PROV-JSONLD
    declared = {name: iri for name, iri in selection.prefixes.items() if _PREFIX.fullmatch(name) and terms.is_iri(iri)}
    declared.pop(relative.PREFIX, None)
    return declared | {name: iri for name, iri in WELL_KNOWN_PREFIXES.items() if name != "owl"}


def _check_fits_xml(selection: Selection) -> None:
    for statement in selection.one_by_one():
        for name, value in statement.attributes:
            if not _ENDS_IN_XML_NAME.search(name):
                raise UsageError(f"rdf-xml can't hold the attribute {name!r}, which ends in no XML name; use turtle")
            if value.type != REFERENCE and _NOT_IN_XML.search(value.text):
                raise UsageError(f"rdf-xml can't hold the control characters in a value of {name!r}; use turtle")
