"""Ids and values as N-Quads terms. What RDF's grammar forbids in a name is escaped, so every export parses."""

import re
from collections.abc import Callable
from urllib.parse import quote

from pyoxigraph import NamedNode

from graphsvc.model.prov import BLANK, XSD

CACHE_SIZE = 100_000
STRING = XSD + "string"

_SURELY_VALID = re.compile(r"(?:urn:|https?://[\w.-]+/)[\w.:/~-]*(?:#[\w.:/~-]*)?", re.ASCII).fullmatch
_FORBIDDEN = re.compile(r'[\x00-\x20<>"{}|^`\\\x7f-\x9f\[\]]|%(?![0-9A-Fa-f]{2})|#(?=.*#)')
_NOT_IN_LABEL = re.compile(r"[^A-Za-z0-9]")
_NOT_IN_LANGUAGE = re.compile(r"[^A-Za-z0-9-]+")
_ESCAPED = re.compile(r'["\\\n\r]').search


class Cache(dict[str, str]):
    """A function's recent results, at the price of a dictionary lookup."""

    def __init__(self, function: Callable[[str], str]) -> None:
        self._function = function

    def __missing__(self, key: str) -> str:
        if len(self) >= CACHE_SIZE:
            self.clear()
        result = self[key] = self._function(key)
        return result


def node(id: str) -> str:
    if _SURELY_VALID(id):
        return f"<{id}>"
    if id.startswith(BLANK):
        return "_:n" + _NOT_IN_LABEL.sub(lambda match: f"_{ord(match[0]):x}_", id.removeprefix(BLANK))
    if not is_iri(id):
        escaped = _FORBIDDEN.sub(lambda match: quote(match[0]), id)
        id = escaped if is_iri(escaped) else "urn:graphsvc:name:" + quote(id, safe="", errors="replace")
    return f"<{id}>"


def new_blank(number: int | str) -> str:
    """A label that `node` never gives."""
    return f"_:q{number}"


def is_iri(text: str) -> bool:
    try:
        NamedNode(text)
    except ValueError:
        return False
    return True


def escaped(text: str) -> str:
    """What goes between a literal's quotes."""
    if _ESCAPED(text):
        return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\r", "\\r")
    return text


def suffix(datatype: str) -> str:
    """What follows a literal's quotes."""
    if datatype.startswith("@"):
        language = _NOT_IN_LANGUAGE.sub("-", datatype).strip("-")
        return language and "@" + language
    return "" if datatype == STRING else "^^" + node(datatype)
