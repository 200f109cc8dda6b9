"""PROV-JSON (https://www.w3.org/submissions/prov-json/)."""

from typing import Any

from graphsvc.model.errors import InputError
from graphsvc.model.prov import BLANK, PROV, ProvBatch, Value
from graphsvc.prov.collector import collector_paused
from graphsvc.prov.dm import dictionary, json_values, terms
from graphsvc.prov.dm.json_values import objects, several
from graphsvc.prov.dm.reading import Builder, RecordError, Scope

_VALUE_KEYS = ("$", "type", "lang")
_KEY_DATATYPE = "$key-datatype"


def read(content: bytes, place: str) -> ProvBatch:
    builder = Builder(place, content)
    try:
        with collector_paused():
            _read_container(json_values.parse(content), builder, None, None)
    except RecordError as error:
        raise InputError(f"{place}: {error}") from None
    return builder.batch("prov-json")


def _read_container(container: dict[str, Any], builder: Builder, outer: Scope | None, name: str | None) -> None:
    declared = {
        "" if prefix == "default" else prefix: _namespace(prefix, namespaces)
        for prefixes in objects(container.pop("prefix", None))
        for prefix, namespaces in prefixes.items()
    }
    scope = builder.scope(declared, outer)
    bundle = None if name is None else scope[name]
    if bundle:
        builder.bundles[bundle] = None
    inner = objects(container.pop("bundle", None))
    if inner and bundle:
        raise RecordError(f"the bundle {name!r} holds another bundle, which PROV does not allow")
    labelled: list[tuple[int, str]] = []
    for keyword, groups in container.items():
        for group in objects(groups):
            if keyword in terms.DICTIONARY_KEYWORDS:
                for key, records in group.items():
                    for record in objects(records):
                        dictionary.add(builder, _dictionary_relation(keyword, key, record, scope), bundle)
            elif keyword in terms.SHAPES or keyword in terms.SUBTYPES:
                _read_group(keyword, group, builder, scope, bundle, labelled)
            else:
                raise RecordError(f"{keyword!r} is not a kind of PROV record, such as 'entity' or 'used'")
    for index, label in labelled:
        if label in scope:  # another record refers to it
            builder.statements[index] = builder.statements[index]._replace(id=label)
    for group in inner:
        for inner_name, contents in group.items():
            for content in objects(contents):
                _read_container(content, builder, scope, inner_name)


def _namespace(prefix: str, namespaces: Any) -> str:
    distinct = set(map(json_values.text, several(namespaces)))
    if len(distinct) != 1:
        raise RecordError(f"the prefix {prefix!r} must have one namespace, and has {len(distinct)}")
    return distinct.pop()


def _read_group(
    keyword: str,
    group: dict[str, Any],
    builder: Builder,
    scope: Scope,
    bundle: str | None,
    labelled: list[tuple[int, str]],
) -> None:
    """`labelled` gets the index and blank label of each anonymous relation."""
    is_relation = terms.SHAPES[terms.SUBTYPES.get(keyword, (keyword,))[0]].is_relation
    attribute_names: dict[str, str] = {}
    for key, records in group.items():
        try:
            anonymous = is_relation and key.startswith(BLANK)
            for record in objects(records):
                pairs = []
                for written, items in record.items():
                    name = attribute_names.get(written)
                    if name is None:
                        name = attribute_names[written] = scope.attribute(scope[written])
                    for item in several(items):
                        pairs.append((name, json_values.value(name, item, scope, _VALUE_KEYS)))
                if anonymous:
                    labelled.append((len(builder.statements), key))
                builder.add(keyword, None if anonymous else scope[key], pairs, bundle)
        except RecordError as error:
            raise RecordError(f"{keyword} {key!r}: {error}") from None


def _dictionary_relation(keyword: str, key: str, record: dict[str, Any], scope: Scope) -> dictionary.Relation:
    members = {scope.attribute(scope[name]): items for name, items in record.items()}
    ends = [members.pop(PROV + name) for name in ("dictionary", "after", "before") if PROV + name in members]
    datatype = members.pop(PROV + "key-datatype", None)

    def value(item: Any, name: str = "") -> Value:
        return json_values.value(name, item, scope, _VALUE_KEYS)

    def node(item: Any) -> str:
        return value(item, PROV + "entity").text

    entries = [(value(item), "") for item in several(members.pop(PROV + "key-set", None))]
    listed = members.pop(PROV + "key-entity-set", None)
    if isinstance(listed, dict):  # keys of one datatype, as the names of an object
        datatype = listed.pop(_KEY_DATATYPE, datatype)
        listed = [{"key": {"$": text, "type": datatype}, "$": entity} for text, entity in listed.items()]
    for pair in objects(listed):
        if pair.keys() != {"key", "$"}:
            raise RecordError(f"{keyword} {key!r}: each item of prov:key-entity-set needs 'key' and '$'")
        entries.append((value(pair["key"]), node(pair["$"])))
    pairs = [(name, value(item, name)) for name, items in members.items() for item in several(items)]
    id = None if key.startswith(BLANK) else scope[key]
    return dictionary.Relation(keyword, id, list(map(node, ends)), entries, pairs)
