"""PROV-JSONLD (https://www.w3.org/submissions/prov-jsonld/). Its context is known, so none is fetched."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import orjson
from prov.serializers.provjsonld import JSONLD_CONTEXT_URL, load_vendored_context

from graphsvc.model.errors import InputError, UsageError
from graphsvc.model.prov import BLANK, PROV, REFERENCE, RELATIONS, ProvBatch, Selection, Value
from graphsvc.prov import stencil
from graphsvc.prov.collector import collector_paused
from graphsvc.prov.dm import json_values, terms, writing
from graphsvc.prov.dm.json_values import objects, several, text
from graphsvc.prov.dm.names import Names
from graphsvc.prov.dm.reading import Builder, RecordError, Scope

_CONTEXT = load_vendored_context()
_CONTEXT_PREFIXES = {prefix: _CONTEXT[prefix] for prefix in ("rdf", "rdfs", "provext")}
_TYPES = {relation.name: relation.influence for relation in RELATIONS.values() if relation.influence} | {
    "entity": "Entity",
    "activity": "Activity",
    "agent": "Agent",
    "specializationOf": "Specialization",
    "alternateOf": "Alternate",
    "hadMember": "Membership",
}
_KEYWORDS = {name: keyword for keyword, name in _TYPES.items()}
_NODE_TERMS = ("type", "role", "location")  # their strings are names
_TERMS = (*_NODE_TERMS, "label", "value")
_VALUE_KEYS = ("@value", "@type", "@language")


def read(content: bytes, place: str) -> ProvBatch:
    builder = Builder(place, content)
    try:
        with collector_paused():
            document = json_values.parse(content)
            _read_graph(document, builder, _scope(document, builder, Scope(_CONTEXT_PREFIXES, "")), None)
    except RecordError as error:
        raise InputError(f"{place}: {error}") from None
    return builder.batch("prov-jsonld")


def _scope(container: dict[str, Any], builder: Builder, outer: Scope) -> Scope:
    declared = {
        "" if prefix == "@vocab" else prefix: namespace
        for context in several(container.get("@context"))
        if isinstance(context, dict)
        for prefix, namespace in context.items()
        if isinstance(namespace, str) and (prefix == "@vocab" or not prefix.startswith("@"))
    }
    return builder.scope(declared, outer)


def _read_graph(container: dict[str, Any], builder: Builder, scope: Scope, bundle: str | None) -> None:
    for number, item in enumerate(objects(container.get("@graph")), 1):
        try:
            if item.get("@type") == "Bundle" and bundle is None:
                inner = _scope(item, builder, scope)
                iri = inner[text(item.get("@id"))]
                builder.bundles[iri] = None
                _read_graph(item, builder, inner, iri)
            else:
                _read_record(item, builder, scope, bundle)
        except RecordError as error:
            raise RecordError(f"item {number} of @graph: {error}") from None


def _read_record(item: dict[str, Any], builder: Builder, scope: Scope, bundle: str | None) -> None:
    type_name, id = text(item.pop("@type", None)), item.pop("@id", None)
    keyword = _KEYWORDS.get(type_name.removeprefix("prov:").removeprefix("provext:"))
    if keyword is None:
        raise RecordError(f"{type_name!r} is not a PROV-JSONLD type that can stand here")
    shape, pairs = terms.SHAPES[keyword], []
    for key, entries in item.items():
        name = PROV + key if key in _TERMS or PROV + key in shape.arguments else scope.attribute(scope[key])
        for entry in several(entries):
            if isinstance(entry, dict) and entry.keys() == {"@id"}:
                pairs.append((name, Value(scope[text(entry["@id"])], REFERENCE)))
            elif isinstance(entry, str) and key in _NODE_TERMS:
                pairs.append((name, Value(scope[entry], REFERENCE)))
            else:
                pairs.append((name, json_values.value(name, entry, scope, _VALUE_KEYS)))
    anonymous = id is None or (shape.is_relation and text(id).startswith(BLANK))
    builder.add(keyword, None if anonymous else scope[text(id)], pairs, bundle)


def write(selection: Selection, out: BinaryIO) -> None:
    names = Names(selection.prefixes, _is_prefix)

    def head() -> str:
        context = orjson.dumps([names.declared, JSONLD_CONTEXT_URL], option=orjson.OPT_INDENT_2).decode()
        return f'{{\n"@context": {context},\n"@graph": ['

    writing.write_head_last(out, head, _body(selection, names))


def _is_prefix(prefix: str, namespace: str) -> bool:
    """JSON-LD expands only a prefix that ends in a delimiter, and the standard context's terms override ours."""
    return namespace[-1] in ":/?#[]@" and _CONTEXT.get(prefix, namespace) == namespace and prefix not in _TERMS


def _body(selection: Selection, names: Names) -> Iterator[str | bytes]:
    def line(record: writing.Record) -> str:
        return "  " + orjson.dumps(_object(record, names)).decode()

    separator, syntax = "\n", writing.syntax(line, names.qualified, json_values.escaped)
    for alike in selection.alike:
        yield from (separator, stencil.joined(stencil.fill(alike, syntax), ",\n"))
        separator = ",\n"
    for bundle, records in writing.bundles(selection, names):
        if bundle:
            yield f'{separator}{{"@type":"Bundle","@id":"{names.qualified(bundle)}","@context":[],"@graph":['
            separator = "\n"
        for record in records:
            yield separator + line(record)
            separator = ",\n"
        if bundle:
            yield "\n]}"
            separator = ",\n"
    yield "\n]\n}\n"


def _object(record: writing.Record, names: Names) -> dict[str, Any]:
    keyword = record.shape.keyword
    if keyword not in _TYPES:
        raise UsageError(f"PROV-JSONLD can't hold {keyword}; export as prov-json, prov-n, prov-xml or trig")
    members: dict[str, Any] = {"@type": _TYPES[keyword]}
    if record.id:
        members["@id"] = names.qualified(record.id)
    for argument, content in record.arguments.items():
        members[argument.removeprefix(PROV)] = content if argument in terms.TIME_ARGUMENTS else names.qualified(content)
    for attribute, values in record.attributes.items():
        key = attribute.removeprefix(PROV)
        if key not in _TERMS or (key == "value" and keyword != "entity"):
            key = names.qualified(attribute)
        members[key] = [_entry(key, value, names) for value in values]
    return members


def _entry(key: str, value: Value, names: Names) -> Any:
    if value.type == REFERENCE:
        return names.qualified(value.text) if key in _NODE_TERMS else {"@id": names.qualified(value.text)}
    if value.type == terms.STRING:
        return {"@value": value.text}
    if value.type.startswith("@"):
        return {"@value": value.text, "@language": value.type[1:]}
    return {"@value": value.text, "@type": names.qualified(value.type)}
