"""What the four readers share: names become IRIs, and records become statements."""

import hashlib
import json
import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime

from graphsvc.model.prov import BLANK, PROV, REFERENCE, ProvBatch, Statement, Value
from graphsvc.prov.dm import terms

log = logging.getLogger("graphsvc")

UNPREFIXED_ATTRIBUTES = "urn:graphsvc:name:"
_FULL_IRI = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://|(urn|mailto|file|tag|doi):")
_LANGUAGE = re.compile(r"[a-zA-Z]+(-[a-zA-Z0-9]+)*")
_TYPED_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d)[ Tt](\d\d:\d\d)(:\d\d(?:\.\d+)?)? ?(?:([Zz]|UTC)|([+-]\d\d):?(\d\d))?", re.ASCII
)


class RecordError(Exception):
    """A fault in a record. The reader adds the place."""


class Scope(dict[str, str]):
    """The IRI of each name, under the prefixes of a document or bundle."""

    def __init__(self, prefixes: Mapping[str, str], own_namespace: str) -> None:
        self.prefixes = prefixes
        self._own_namespace = own_namespace

    def __missing__(self, name: str) -> str:
        if not isinstance(name, str) or not name:
            raise RecordError(f"expected a name, found {name!r}")
        prefix, colon, local = name.partition(":")
        if name.startswith(BLANK) or (prefix not in self.prefixes and _FULL_IRI.match(name)):
            iri = name
        else:
            iri = self.join(prefix, local) if colon else self.join("", name)
        self[name] = iri
        return iri

    def join(self, prefix: str, local: str) -> str:
        if prefix and prefix not in self.prefixes:
            raise RecordError(f"the prefix of {prefix + ':' + local!r} is not declared")
        return self.prefixes.get(prefix, self._own_namespace) + local

    def attribute(self, iri: str) -> str:
        """With no default namespace a node belongs to its document, but an attribute is the same in all."""
        return iri.replace(self._own_namespace, UNPREFIXED_ATTRIBUTES)

    def literal(self, text: str, datatype: str | None, language: str | None) -> Value:
        if language:
            if not _LANGUAGE.fullmatch(language):
                raise RecordError(f"{language!r} is not a language tag")
            return Value(text, "@" + language)
        if datatype in terms.NAME_TYPES:
            return Value(self[text.strip()], REFERENCE)
        return Value(text, datatype or terms.STRING)


def time(text: str) -> Value:
    """As written if it is an xsd:dateTime, and respelled as one if it is nearly so."""
    if terms.TIME.fullmatch(text := text.strip()):
        try:
            datetime.fromisoformat(text.replace("T24:00:00", "T00:00:00"))
        except ValueError:
            raise RecordError(f"{text!r} is not a time in the calendar") from None
        return Value(text, terms.DATE_TIME)
    if not (match := _TYPED_TIME.fullmatch(text)):
        raise RecordError(f"{text!r} is not a time such as 2024-05-17T09:30:00Z")
    day, minute, second, utc, hours, minutes = match.groups()
    zone = "Z" if utc else f"{hours}:{minutes}" if hours else ""
    return time(f"{day}T{minute}{second or ':00'}{zone}")


class Builder:
    """Collects one document."""

    def __init__(self, name: str, content: bytes) -> None:
        self.statements: list[Statement] = []
        self.bundles: dict[str, None] = {}
        self.left_out: Counter[str] = Counter()
        self._name = name
        self._prefixes: dict[str, str] = {}
        self._own_namespace = f"urn:graphsvc:local:{hashlib.sha256(content).hexdigest()[:16]}:"

    def scope(self, declared: Mapping[str, str], outer: Scope | None = None) -> Scope:
        """`prov` and `xsd` keep their meaning: files that redeclare them misspell the same namespaces."""
        for prefix, namespace in declared.items():
            if prefix not in terms.RESERVED_PREFIXES:
                self._prefixes.setdefault(prefix, namespace)
        inherited = {} if outer is None else outer.prefixes
        return Scope({**inherited, **declared, **terms.RESERVED_PREFIXES}, self._own_namespace)

    def add(
        self,
        keyword: str,
        id: str | None,
        pairs: list[tuple[str, Value]],
        bundle: str | None,
        xml: Sequence[tuple[str, ...]] = (),
    ) -> None:
        """`pairs` are arguments and attributes, by their PROV-DM names. `xml` is that syntax's own notes."""
        if keyword in terms.SUBTYPES:
            keyword, subtype = terms.SUBTYPES[keyword]
            pairs = list(dict.fromkeys([*pairs, (PROV + "type", Value(PROV + subtype, REFERENCE))]))
        _, kind, is_relation, arguments, to_prov_o, from_prov_o = terms.SHAPES[keyword]
        if id is None and not is_relation:
            raise RecordError(f"an {keyword} needs an identifier")
        source_name, target_name = arguments[:2] if is_relation else (None, None)
        source = None
        targets: list[str | None] = []
        attributes, verbatim = [], []
        for pair in pairs:
            name, value = pair
            if name == source_name:
                if source not in (None, value.text):
                    raise RecordError(f"{keyword} has more than one prov:{name.removeprefix(PROV)}")
                source = value.text
            elif name == target_name:
                targets.append(value.text)
            elif name in to_prov_o:
                attributes.append((to_prov_o[name], value))
            else:
                attributes.append(pair)
                if name in from_prov_o:  # such as `rdfs:label`, which must not come back as `prov:label`
                    verbatim.append((name, *value))
        form = terms.NOTES + json.dumps({"verbatim": verbatim, "xml": xml}) if verbatim or xml else ""
        for target in targets or (None,):
            self.statements.append(Statement(kind, id, source, target, attributes, bundle, form))

    def batch(self, format: str) -> ProvBatch:
        if self.left_out:
            counts = ", ".join(f"{count} {what}" for what, count in self.left_out.items())
            log.warning("%s: left out what is no part of PROV-DM: %s", self._name, counts)
        return ProvBatch(self.statements, format, self._prefixes, list(self.bundles))
