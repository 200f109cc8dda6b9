"""An analyst's values as the engines need them. JSON and command lines have no time type, so text stands for one."""

import re
from collections.abc import Mapping, Set
from datetime import date
from typing import Any

from graphsvc.model.window import format_time, to_datetime, to_ns
from graphsvc.store.cypher_text import Token, join, tokenize
from graphsvc.store.schema import EDGE_TYPES, NODE_TYPES
from graphsvc.store.types import TEXT, TIME

_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d(?P<clock>[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?")
_SCHEMAS = [node.schema for node in NODE_TYPES.values()] + [edge.schema for edge in EDGE_TYPES.values()]
_TYPES = {field.name: field.type for schema in _SCHEMAS for field in schema if field.type in (TEXT, TIME)}
# What stands before and after a value, in a text that has a space after each token.
_BEFORE = re.compile(r"(?:\. (?P<compared>\w+) (?:[<>=!] )+|[{,] (?P<key>\w+) : |(?P<function>timestamp) \( )$", re.I)
_AFTER = re.compile(r"(?:[<>=!] )+\w+ \. (?P<compared>\w+) ")
_TEXT_OPERATOR = re.compile(r"(CONTAINS|(STARTS|ENDS) WITH|= ~) $", re.IGNORECASE)
_REACH = 6  # tokens


def prepared(query: str, parameters: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Text that is compared with a time becomes one: Neo4j would match nothing, and Ladybug would drop its offset."""
    tokens, values = tokenize(query), {name: _plain(value) for name, value in parameters.items()}
    places = [at for at, token in enumerate(tokens) if token.kind != "space"]
    words = [tokens[at].text + " " for at in places]
    times = {}
    for number, at in enumerate(places):
        kind, text = tokens[at]
        value = text[1:-1] if kind == "string" else values.get(text[1:]) if kind == "parameter" else None
        if isinstance(value, str | date) and (written := _ISO_DAY.fullmatch(str(value))):
            before, after = words[max(number - _REACH, 0) : number], words[number + 1 : number + 1 + _REACH]
            wanted = _wanted("".join(before), "".join(after))
            if kind == "string" and wanted == TIME:
                tokens[at] = Token("time", f"datetime('{format_time(to_datetime(to_ns(str(value))))}')")
            elif kind == "parameter" and (wanted == TIME or (wanted is None and written["clock"])):
                times[text[1:]] = to_datetime(to_ns(str(value)))
    return join(tokens), values | times


def _wanted(before: str, after: str) -> Any:
    """The type that the tokens around a value ask for, if they do."""
    if _TEXT_OPERATOR.search(before):
        return TEXT
    if found := _BEFORE.search(before) or _AFTER.match(after):
        return TIME if found.lastgroup == "function" else _TYPES.get(found[str(found.lastgroup)])
    return None


def _plain(value: Any) -> Any:
    """Without the types of NumPy and pandas."""
    if type(value).__module__ == "numpy" and value.dtype.kind == "M":
        value = value.astype("datetime64[us]")  # nanoseconds would become numbers
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Set | range) or (isinstance(value, list | tuple) and value and type(value[0]) is not str):
        return [_plain(item) for item in value]
    return {key: _plain(item) for key, item in value.items()} if isinstance(value, dict) else value
