"""The PROV terms of our own nodes and relationships, and their values as literals. Both follow from the schema."""

import base64
import json
import math
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa

from graphsvc.model.prov import ELEMENT_KINDS, PROV, XSD, Value
from graphsvc.model.window import format_time
from graphsvc.store.schema import NODE_TYPES
from graphsvc.store.types import BOOLEAN, BYTES, FLOAT, INTEGER, TEXT, TEXTS, TIME, EdgeType, NodeType

GS = "urn:graphsvc:ontology#"
IN_ORDER = GS + "inOrder"  # PROV's attributes are a set, so a list that isn't sorted is repeated here as JSON

_FROM_DOCUMENTS = {*ELEMENT_KINDS, "Document", "Bundle"}
OWN_TYPES = {label: each for label, each in NODE_TYPES.items() if each.kinds and label not in _FROM_DOCUMENTS}

_ACTIVITY_TERMS = {"start_time": PROV + "startedAtTime", "end_time": PROV + "endedAtTime"}
# PROV gives a time to these relations only.
_EVENTS = {"WAS_GENERATED_BY", "USED", "WAS_STARTED_BY", "WAS_ENDED_BY", "WAS_INVALIDATED_BY"}


class Term(NamedTuple):
    iri: str
    datatype: str
    write: Callable[[Any], str]
    read: Callable[[str], Any]
    repeats: bool


def _double(number: float) -> str:
    return repr(number) if math.isfinite(number) else repr(number).upper().replace("NAN", "NaN")


_LITERALS: dict[pa.DataType, tuple[str, Callable[[Any], str], Callable[[str], Any]]] = {
    TEXT: ("string", str, str),
    TEXTS: ("string", str, str),
    INTEGER: ("long", str, int),
    FLOAT: ("double", _double, float),
    BOOLEAN: ("boolean", json.dumps, lambda text: text in ("true", "1")),
    TIME: ("dateTime", format_time, datetime.fromisoformat),
    BYTES: ("base64Binary", lambda data: base64.b64encode(data).decode(), base64.b64decode),
}


@cache
def terms(owner: NodeType | EdgeType) -> dict[str, Term]:
    """By property. Its term is its name in camel case, unless PROV has one."""
    if isinstance(owner, NodeType):
        properties, standard = owner.properties, _ACTIVITY_TERMS if "Activity" in owner.kinds else {}
    else:
        properties = {"time": TIME, **owner.properties}
        standard = {"time": PROV + "atTime"} if owner.name in _EVENTS else {}
    found = {}
    for name, data_type in properties.items():
        # Paths on this machine are private, and an export would change by being loaded.
        if name in ("source", "copies") and "copies" in properties:
            continue
        first, *others = name.split("_")
        iri = standard.get(name, GS + first + "".join(map(str.capitalize, others)))
        datatype, write, read = _LITERALS.get(data_type, ("string", json.dumps, json.loads))
        found[name] = Term(iri, XSD + datatype, write, read, data_type == TEXTS)
    return found


def to_row(
    owner: NodeType | EdgeType, attributes: Iterable[tuple[str, Value]]
) -> tuple[dict[str, Any], list[tuple[str, Value]]]:
    """The properties that an export wrote as these attributes, and the attributes that it wouldn't have written."""
    names = _names(owner)
    row: dict[str, Any] = {}
    unsorted, others = {}, []
    for iri, value in attributes:
        name, term = names.get(iri, ("", None))
        if iri == IN_ORDER:
            unsorted = dict(json.loads(value.text))
        elif term and term.repeats:
            row[name] = sorted([*row.get(name, ()), value.text])
        elif term and row.setdefault(name, read := term.read(value.text)) in (read,):
            continue
        else:
            others.append((iri, value))
    return row | {name: items for name, items in unsorted.items() if name in row}, others


@cache
def _names(owner: NodeType | EdgeType) -> dict[str, tuple[str, Term]]:
    return {term.iri: (name, term) for name, term in terms(owner).items()}
