"""What must not reach the RDF parser. It recurses without a limit, and an overflow of its stack ends the process."""

import re
from collections.abc import Iterator
from typing import Any

from graphsvc.model.errors import InputError

MAX_CHAIN = 100  # triple terms inside each other, or JSON-LD terms that are defined by each other
NO_TRIPLE_TERMS = "triple terms (RDF 1.2, RDF-star) have no place in PROV; use a qualified relation"

# Strings, IRIs, comments and escapes are matched only to be skipped.
_TRIPLE_TERM = re.compile(
    rb"""(?P<opening><<)|<[^>]*+|\#[^\r\n]*+|\\.
    |(?P<long>"{3}|'{3})(?:\\.|(?!(?P=long)).)*+(?P=long)?|"(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?""",
    re.DOTALL | re.VERBOSE,
)


def check_text(text: bytes, name: str) -> None:
    """A few triple terms are safe to parse, and are refused afterwards."""
    if text.count(b"<<") > MAX_CHAIN and (found := next((m for m in _TRIPLE_TERM.finditer(text) if m[1]), None)):
        line = text.count(b"\n", 0, found.start()) + 1
        raise InputError(f"{name}, line {line}: {NO_TRIPLE_TERMS}")


def check_contexts(document: Any, place: str) -> None:
    for context in _contexts(document):
        if isinstance(context, str):
            raise InputError(
                f"{place}: the JSON-LD context {context[:200]!r} is remote, and loading fetches nothing; "
                "put its content in the document"
            )
        if _links_of_chains(context) > MAX_CHAIN:
            raise InputError(f"{place}: over {MAX_CHAIN} terms of a JSON-LD context are defined through each other")


def _contexts(value: Any, in_context: bool = False) -> Iterator[str | dict[str, Any]]:
    if in_context and isinstance(value, str | dict):
        yield value
    if isinstance(value, dict):
        for key, item in value.items():
            if key != "@value":
                yield from _contexts(item, key in ("@context", "@import"))
    elif isinstance(value, list):
        for item in value:
            yield from _contexts(item, in_context)


def _links_of_chains(context: dict[str, Any]) -> int:
    """How many terms both need another and are needed. No chain of definitions is much longer."""
    needs = {}
    for term, definition in context.items():
        written = [term, *(definition.values() if isinstance(definition, dict) else [definition])]
        names = {name for text in written if isinstance(text, str) for name in (text, text.partition(":")[0])}
        needs[term] = {name for name in names if name in context and name != term}
    return sum(bool(needs[term]) for term in set().union(*needs.values()))
