"""PROV-Dictionary (https://www.w3.org/TR/prov-dictionary/), as the PROV-DM relations that it refines.

An insertion or removal is a derivation of that `prov:type`, and a dictionary's member is a membership. Keys are
attributes. An inserted key must stay with its entity, so the two are one JSON value.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

from graphsvc.model.prov import PROV, REFERENCE, Value
from graphsvc.prov.dm import terms
from graphsvc.prov.dm.json_values import NESTED
from graphsvc.prov.dm.reading import Builder, RecordError
from graphsvc.prov.dm.writing import Record

MEMBER, INSERTION, REMOVAL = terms.DICTIONARY_KEYWORDS
INSERTED = "urn:graphsvc:dictionary:inserted"
_KEYS = {MEMBER: PROV + "pairKey", INSERTION: INSERTED, REMOVAL: PROV + "removedKey"}
_TYPES = {INSERTION: Value(PROV + "Insertion", REFERENCE), REMOVAL: Value(PROV + "Removal", REFERENCE)}

Entry = tuple[Value, str]  # a key and its entity, which is empty in a removal


class Relation(NamedTuple):
    keyword: str
    id: str | None
    dictionaries: Sequence[str]  # a member's one; otherwise the new, then the old
    entries: Sequence[Entry]
    pairs: Sequence[tuple[str, Value]]  # the other attributes


def add(builder: Builder, relation: Relation, bundle: str | None) -> None:
    keyword, id, dictionaries, entries, others = relation
    if len(dictionaries) != (1 if keyword == MEMBER else 2):
        raise RecordError(f"{keyword} needs {'one dictionary' if keyword == MEMBER else 'a new and an old dictionary'}")
    if any(bool(entity) == (keyword == REMOVAL) for _, entity in entries):
        raise RecordError(f"{keyword} takes {'keys alone' if keyword == REMOVAL else 'an entity with each key'}")
    plain = terms.SHAPES["hadMember" if keyword == MEMBER else "wasDerivedFrom"]
    pairs = [(name, Value(end, REFERENCE)) for name, end in zip(plain.arguments, dictionaries, strict=False)]
    if keyword == MEMBER:
        members = [[(plain.arguments[1], Value(entity, REFERENCE)), (_KEYS[MEMBER], key)] for key, entity in entries]
        for member in members or [[]]:
            builder.add(plain.keyword, id, [*pairs, *member, *others], bundle)
    else:
        keys = [(_KEYS[keyword], _joined(key, entity) if entity else key) for key, entity in entries]
        builder.add(plain.keyword, id, [*pairs, (PROV + "type", _TYPES[keyword]), *keys, *others], bundle)


def of(record: Record) -> Relation | None:
    """The dictionary relation that says just what the record does, if there is one."""
    if record.attributes.keys().isdisjoint(_KEYS.values()):
        return None
    keyword = next(keyword for keyword, name in _KEYS.items() if name in record.attributes)
    if record.arguments.keys() != set(record.shape.arguments[:2]):
        return None
    ends, keys = [record.arguments[name] for name in record.shape.arguments[:2]], record.attributes[_KEYS[keyword]]
    pairs = [(name, value) for name, values in record.attributes.items() if name != _KEYS[keyword] for value in values]
    if keyword == MEMBER:
        is_plain = record.shape.keyword == "hadMember" and len(keys) == 1 and not pairs and not record.id
        return Relation(MEMBER, None, ends[:1], [(keys[0], ends[1])], []) if is_plain else None
    if record.shape.keyword != "wasDerivedFrom" or (PROV + "type", _TYPES[keyword]) not in pairs:
        return None
    pairs.remove((PROV + "type", _TYPES[keyword]))
    entries = [entry for key in keys if (entry := _split(key) if keyword == INSERTION else (key, ""))]
    return Relation(keyword, record.id, ends, entries, pairs) if len(entries) == len(keys) else None


def _joined(key: Value, entity: str) -> Value:
    return Value(json.dumps({"key": key.text, "type": key.type, "entity": entity}, ensure_ascii=False), NESTED)


def _split(value: Value) -> Entry | None:
    try:
        match json.loads(value.text):
            case {"key": str(text), "type": str(type), "entity": str(entity)} if type and entity:
                return Value(text, type), entity
    except (ValueError, RecursionError):
        pass
    return None
