"""Statements written as PROV-N (https://www.w3.org/TR/prov-n/)."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from graphsvc.model.prov import REFERENCE, Selection, Value
from graphsvc.prov import stencil
from graphsvc.prov.dm import dictionary, terms, writing
from graphsvc.prov.dm.names import Names

_LOCAL_ESCAPES = re.compile(r"[='(),:;\[\]]|^[-.]|\.$")
_STRING_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


def write(selection: Selection, out: BinaryIO) -> None:
    names = Names(selection.prefixes)

    def head() -> str:
        declared = (item for item in names.declared.items() if item[0] not in terms.RESERVED_PREFIXES)
        return "document\n" + "".join(f"  prefix {prefix} <{namespace}>\n" for prefix, namespace in declared) + "\n"

    writing.write_head_last(out, head, _body(selection, names))


def _body(selection: Selection, names: Names) -> Iterator[str | bytes]:
    syntax = writing.syntax(lambda record: f"  {_expression(record, names)}\n", lambda iri: _name(iri, names), _escaped)
    for alike in selection.alike:
        yield stencil.joined(stencil.fill(alike, syntax))
    for bundle, records in writing.bundles(selection, names):
        if bundle:
            yield f"  bundle {_name(bundle, names)}\n"
        for record in records:
            yield f"{'    ' if bundle else '  '}{_expression(record, names)}\n"
        if bundle:
            yield "  endBundle\n"
    yield "endDocument\n"


def _expression(record: writing.Record, names: Names) -> str:
    if relation := dictionary.of(record):
        return _dictionary_expression(relation, names)
    parts = []
    for argument in record.shape.arguments:
        text = record.arguments.get(argument)
        parts.append("-" if text is None else text if argument in terms.TIME_ARGUMENTS else _name(text, names))
    if record.id and record.shape.is_relation:
        parts[0] = f"{_name(record.id, names)}; {parts[0]}"
    elif record.id:
        parts.insert(0, _name(record.id, names))
    pairs = [
        f"{_name(name, names)}={_literal(value, names)}"
        for name, values in record.attributes.items()
        for value in values
    ]
    if pairs:
        parts.append(f"[{', '.join(pairs)}]")
    keyword = "prov:mentionOf" if record.shape.keyword == "mentionOf" else record.shape.keyword
    return f"{keyword}({', '.join(parts)})"


def _dictionary_expression(relation: dictionary.Relation, names: Names) -> str:
    parts = [_name(end, names) for end in relation.dictionaries]
    entries = [(_literal(key, names), entity and _name(entity, names)) for key, entity in relation.entries]
    if relation.keyword == dictionary.MEMBER:
        parts += reversed(entries[0])
    else:
        parts.append("{" + ", ".join(f"({key}, {entity})" if entity else key for key, entity in entries) + "}")
    if pairs := [f"{_name(name, names)}={_literal(value, names)}" for name, value in relation.pairs]:
        parts.append(f"[{', '.join(pairs)}]")
    id = f"{_name(relation.id, names)}; " if relation.id else ""
    return f"prov:{relation.keyword}({id}{', '.join(parts)})"


def _name(iri: str, names: Names) -> str:
    prefix, local = names.split(iri)
    return prefix + ":" + (local if local.isalnum() else _LOCAL_ESCAPES.sub(r"\\\g<0>", local))


def _escaped(text: str) -> str:
    return text.translate(_STRING_ESCAPES)


def _literal(value: Value, names: Names) -> str:
    if value.type == REFERENCE:
        return f"'{_name(value.text, names)}'"
    quoted = f'"{_escaped(value.text)}"'
    if value.type == terms.STRING:
        return quoted
    return quoted + value.type if value.type.startswith("@") else f"{quoted} %% {_name(value.type, names)}"
