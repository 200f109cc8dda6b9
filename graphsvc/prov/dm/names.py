"""Qualified names for IRIs, with a prefix made up wherever none fits."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from string import punctuation
from urllib.parse import quote

from graphsvc.model.prov import BLANK
from graphsvc.prov.dm.terms import RESERVED_PREFIXES

BLANK_NODES = "urn:graphsvc:blank:"
NAME_START = (
    "A-Z_a-z\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0370-\u037d\u037f-\u1fff\u200c\u200d\u2070-\u218f\u2c00-\u2fef"
    "\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\ufffd\U00010000-\U000effff"
)
NAME_PART = NAME_START + "\\-.0-9\xb7\u0300-\u036f\u203f\u2040"
_MARKS = r"/@~&+*?#$!='(),:;\[\]"
# PROV-N's rule for a local part, which `prov` applies to every syntax.
_LOCAL = re.compile(f"(?!//|[\xb7\u0300-\u036f\u203f\u2040])(?:[{NAME_PART}{_MARKS}]++|%[0-9A-Fa-f]{{2}})+")
_PREFIX = re.compile(r"(?!(?i:xml)|(default|xsi|https?|urn)$)[A-Za-z][A-Za-z0-9_-]*")
_NOT_IN_IRI = re.compile(r'[\x00-\x20<>"{}|^`\\]|%(?![0-9A-Fa-f]{2})')
# Short namespaces, since their number must not grow with the number of nodes.
_STEM = re.compile(r"[^#]*/[^#/]*(?<![0-9])#|urn:graphsvc:\w+:|urn:[^:]+:|[^:]+://[^/]*/|[^:]+:(//)?")


class Names:
    def __init__(
        self, prefixes: Mapping[str, str], allows: Callable[[str, str], bool] = lambda *_: True, uris: bool = False
    ) -> None:
        """`allows` says whether the syntax can declare a prefix for a namespace; `uris`, that it must be ASCII."""
        self._uris = uris
        self.declared = dict(RESERVED_PREFIXES)
        self.encoded = False  # whether an IRI had to be changed
        self._prefixes = {namespace: prefix for prefix, namespace in self.declared.items()}
        self._lengths = sorted(map(len, self._prefixes), reverse=True)
        for prefix, namespace in sorted(prefixes.items(), key=lambda item: not item[0]):
            if namespace and namespace not in self._prefixes and not _NOT_IN_IRI.search(namespace):
                usable = _PREFIX.fullmatch(prefix) and prefix not in self.declared and allows(prefix, namespace)
                if usable or allows("ns", namespace):
                    self._declare(namespace, prefix if usable else "")
        self.split = lru_cache(1 << 16)(self._split)
        self.qualified = lru_cache(1 << 16)(lambda iri: ":".join(self._split(iri)))

    def _split(self, iri: str) -> tuple[str, str]:
        if iri.startswith(BLANK):
            iri = BLANK_NODES + quote(iri.removeprefix(BLANK))
        elif _NOT_IN_IRI.search(iri):
            iri, self.encoded = _NOT_IN_IRI.sub(lambda match: quote(match[0]), iri), True
        stem = _STEM.match(iri)
        start = stem.end() if stem and stem.end() < len(iri) else 1
        for length in self._lengths:
            if iri[:length] in self._prefixes and _LOCAL.fullmatch(iri, length):
                return self._prefixes[iri[:length]], iri[length:]
        namespace, local = (iri[:start], iri[start:]) if _LOCAL.fullmatch(iri, start) else (iri, "")
        if self._uris and not namespace.isascii():
            self.encoded = True
            return self._split(quote(namespace, safe=punctuation) + local)
        return self._prefixes.get(namespace) or self._declare(namespace), local

    def _declare(self, namespace: str, prefix: str = "") -> str:
        if not prefix and (own := re.fullmatch(r"urn:graphsvc:([a-z]+):", namespace)):
            prefix = "g" + own[1]
        count = len(self.declared) - len(RESERVED_PREFIXES)
        while not prefix or prefix in self.declared:
            count += 1
            prefix = f"ns{count}"
        self.declared[prefix], self._prefixes[namespace] = namespace, prefix
        self._lengths = sorted({*self._lengths, len(namespace)}, reverse=True)
        return prefix
