"""PROV-JSON (https://www.w3.org/submissions/prov-json/)."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any, BinaryIO

import orjson

from graphsvc.model.errors import InputError
from graphsvc.model.prov import BLANK, PROV, REFERENCE, ProvBatch, Selection, Value
from graphsvc.prov.collector import collector_paused
from graphsvc.prov.dm import dictionary, json_values, terms, writing
from graphsvc.prov.dm.json_values import objects, several
from graphsvc.prov.dm.names import Names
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


def write(selection: Selection, out: BinaryIO) -> None:
    """Records go by bundle, kind and id, so they are sorted in a temporary database on disk."""
    names = Names(selection.prefixes)
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE records (bundle, keyword, id, json)")
        database.executemany("INSERT INTO records VALUES (?, ?, ?, ?)", _rows(selection, names))
        rows = database.execute("SELECT * FROM records ORDER BY bundle, keyword, id, rowid")
        out.write(b'{\n"prefix": ' + orjson.dumps(names.declared, option=orjson.OPT_INDENT_2))
        opened = False
        for bundle, bundle_rows in groupby(rows, itemgetter(0)):
            if bundle:
                out.write((b",\n" if opened else b',\n"bundle": {\n') + orjson.dumps(bundle) + b": {")
                opened = True
            out.writelines(_groups(bundle_rows, b"\n" if bundle else b",\n"))
            out.write(b"}" if bundle else b"")
        out.write(b"\n}\n}\n" if opened else b"\n}\n")


def _rows(selection: Selection, names: Names) -> Iterator[tuple[str, str, str, bytes]]:
    count = 0
    for bundle, records in writing.bundles(selection, names):
        name = names.qualified(bundle) if bundle else ""
        yield name, "", "", b""  # so that an empty bundle is written too
        for record in records:
            count += record.id is None
            key = f"{BLANK}id{count}" if record.id is None else names.qualified(record.id)
            if relation := dictionary.of(record):
                yield name, relation.keyword, key, orjson.dumps(_dictionary_members(relation, names))
                continue
            members: dict[str, Any] = {
                names.qualified(argument): text if argument in terms.TIME_ARGUMENTS else names.qualified(text)
                for argument, text in record.arguments.items()
            }
            for attribute, values in record.attributes.items():
                items = [_item(attribute, value, names) for value in values]
                members[names.qualified(attribute)] = items if len(items) > 1 else items[0]
            yield name, record.shape.keyword, key, orjson.dumps(members)


def _dictionary_members(relation: dictionary.Relation, names: Names) -> dict[str, Any]:
    roles = ["prov:dictionary"] if relation.keyword == dictionary.MEMBER else ["prov:after", "prov:before"]
    members: dict[str, Any] = dict(zip(roles, map(names.qualified, relation.dictionaries), strict=True))
    if relation.keyword == dictionary.REMOVAL:
        members["prov:key-set"] = [_item("", key, names) for key, _ in relation.entries]
    else:
        members["prov:key-entity-set"] = [
            {"key": _item("", key, names), "$": names.qualified(e)} for key, e in relation.entries
        ]
    for name, value in relation.pairs:
        members.setdefault(names.qualified(name), []).append(_item(name, value, names))
    return members


def _item(attribute: str, value: Value, names: Names) -> Any:
    if value.type == terms.STRING:
        return value.text
    if value.type == REFERENCE:
        name = names.qualified(value.text)
        return name if attribute in terms.NODE_ARGUMENTS else {"$": name, "type": "xsd:QName"}
    if value.type.startswith("@"):
        return {"$": value.text, "lang": value.type[1:]}
    return {"$": value.text, "type": names.qualified(value.type)}


def _groups(rows: Iterator[tuple[str, str, str, bytes]], separator: bytes) -> Iterator[bytes]:
    for keyword, group in groupby(rows, itemgetter(1)):
        if keyword:
            yield separator + orjson.dumps(keyword) + b": {"
            for index, (key, same) in enumerate(groupby(group, itemgetter(2))):
                records = [row[3] for row in same]
                content = records[0] if len(records) == 1 else b"[" + b", ".join(records) + b"]"
                yield (b",\n  " if index else b"\n  ") + orjson.dumps(key) + b": " + content
            yield b"\n}"
            separator = b",\n"
