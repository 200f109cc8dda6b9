"""JSON as PROV needs it: numbers as written, and every value of a repeated key."""

import json
import re
from typing import Any

import orjson

from graphsvc.model.prov import REFERENCE, XSD, Value
from graphsvc.prov.dm import terms
from graphsvc.prov.dm.reading import RecordError, Scope, time

_LONE_SURROGATE = re.compile(rb"\\u(?<!\\\\u)(?:d[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\u)d[c-f]..)", re.IGNORECASE)
NESTED = "http://www.w3.org/1999/02/22-rdf-syntax-ns#JSON"  # the datatype of an object given as a value


def parse(content: bytes) -> Any:
    """Numbers come as `Value`s, and a repeated key as a list."""
    if _LONE_SURROGATE.search(content):
        raise RecordError("a string holds half of a surrogate pair, which is no character")
    return json.loads(
        content,
        object_pairs_hook=_object,
        parse_int=lambda text: Value(text, terms.integer_type(text)),
        parse_float=lambda text: Value(text, XSD + "double"),
        parse_constant=lambda text: Value(text.replace("Infinity", "INF"), XSD + "double"),
    )


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) == len(pairs):
        return members
    groups: dict[str, list[Any]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return {
        key: group[0] if len(group) == 1 else [item for value in group for item in several(value)]
        for key, group in groups.items()
    }


def several(value: Any) -> list[Any]:
    return value if type(value) is list else [] if value is None else [value]


def objects(value: Any) -> list[dict[str, Any]]:
    items = several(value)
    for item in items:
        if type(item) is not dict:
            raise RecordError(f"expected a JSON object, found {_shown(item)}")
    return items


def text(item: Any) -> str:
    if type(item) is not str:
        raise RecordError(f"expected a string, found {_shown(item)}")
    return item


def value(name: str, item: Any, scope: Scope, keys: tuple[str, str, str]) -> Value:
    """One value of the attribute `name`. `keys` are those of a value object's text, datatype and language."""
    if type(item) is str:
        if name in terms.NODE_ARGUMENTS:
            return Value(scope[item], REFERENCE)
        return time(item) if name in terms.TIME_ARGUMENTS else Value(item)
    if type(item) is dict and keys[0] in item and not item.keys() - keys:
        content, datatype, language = map(item.get, keys)
        if name in terms.ARGUMENTS:
            return value(name, text(content), scope, keys)
        plain = value(name, content, scope, keys)
        datatype = plain.type if datatype is None else scope[text(datatype)]
        return scope.literal(plain.text, datatype, None if language is None else text(language))
    if name in terms.ARGUMENTS:
        raise RecordError(f"{_shown(item)} can't be a value of <{name}>")
    if isinstance(item, Value):
        return item
    return Value(_written(item), XSD + "boolean" if isinstance(item, bool) else NESTED)


def escaped(text: str) -> str:
    """What goes between a string's quotes."""
    return orjson.dumps(text)[1:-1].decode()


def _written(item: Any) -> str:
    if isinstance(item, Value):
        return item.text
    if isinstance(item, dict):
        return "{" + ",".join(f"{_written(key)}:{_written(member)}" for key, member in item.items()) + "}"
    if isinstance(item, list):
        return "[" + ",".join(map(_written, item)) + "]"
    return json.dumps(item, ensure_ascii=False)


def _shown(item: Any) -> str:
    return _written(item)[:60]
