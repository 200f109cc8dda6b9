"""Statements written as PROV-JSON (https://www.w3.org/submissions/prov-json/)."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any, BinaryIO

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.model.alike import Alike
from graphsvc.model.prov import BLANK, REFERENCE, Selection, Value
from graphsvc.prov import stencil
from graphsvc.prov.dm import dictionary, json_values, terms, writing
from graphsvc.prov.dm.names import Names

Row = tuple[str, str, str | None, bytes]  # a bundle, a keyword, and either an id and its record or many of both
_INSERT = "INSERT INTO records VALUES (?, ?, ?, ?)"
_NEXT = ",\n  "


def write(selection: Selection, out: BinaryIO) -> None:
    """Records go by bundle, kind and id, so they are sorted in a temporary database on disk."""
    names = Names(selection.prefixes)
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE records (bundle, keyword, id, json)")
        database.executemany(_INSERT, _rows(selection, names))
        query = f"SELECT DISTINCT id FROM records WHERE bundle = '' AND id NOT GLOB '{BLANK}*'"
        taken = pa.array((id for (id,) in database.execute(query)), pa.string())
        database.executemany(_INSERT, _alike_rows(selection.alike, names, taken))
        database.execute("CREATE INDEX in_order ON records (bundle, keyword, id)")  # a sort would copy the records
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


def _rows(selection: Selection, names: Names) -> Iterator[Row]:
    count = 0
    for bundle, records in writing.bundles(selection, names):
        name = names.qualified(bundle) if bundle else ""
        yield name, "", "", b""  # so that an empty bundle is written too
        for record in records:
            count += record.id is None
            key = f"{BLANK}id{count}" if record.id is None else names.qualified(record.id)
            if relation := dictionary.of(record):
                yield name, relation.keyword, key, orjson.dumps(_dictionary_members(relation, names))
            else:
                yield name, record.shape.keyword, key, _members(record, names)


def _alike_rows(many: Iterable[Alike], names: Names, taken: pa.Array) -> Iterator[Row]:
    """An element whose name is `taken` by other records must be listed with them, so it gets a row of its own."""

    def keyed(record: writing.Record) -> str:
        key = names.qualified(record.id) if record.id else f"{BLANK}r{stencil.NUMBER_HOLE}"
        return f'"{key}": {_members(record, names).decode()}'

    syntax, count = writing.syntax(keyed, names.qualified, json_values.escaped), 0
    for alike in many:
        keyword, texts = writing.SHAPES[alike.kind].keyword, stencil.fill(alike, syntax, count)
        count += len(alike)
        if len(alike.nodes) == 1 and len(taken):
            keys = stencil.each_distinct(names.qualified, alike.nodes[0])
            is_taken = pc.is_in(keys, taken)
            for key, text in zip(keys.filter(is_taken).to_pylist(), texts.filter(is_taken).to_pylist(), strict=True):
                yield "", keyword, key, text.removeprefix(f'"{key}": ').encode()
            texts = texts.filter(pc.invert(is_taken))
        if len(texts):
            yield "", keyword, None, stencil.joined(texts, _NEXT)


def _members(record: writing.Record, names: Names) -> bytes:
    members: dict[str, Any] = {
        names.qualified(argument): text if argument in terms.TIME_ARGUMENTS else names.qualified(text)
        for argument, text in record.arguments.items()
    }
    for attribute, values in record.attributes.items():
        items = [_item(attribute, value, names) for value in values]
        members[names.qualified(attribute)] = items if len(items) > 1 else items[0]
    return orjson.dumps(members)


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


def _groups(rows: Iterator[Row], separator: bytes) -> Iterator[bytes]:
    for keyword, group in groupby(rows, itemgetter(1)):
        if keyword:
            yield separator + orjson.dumps(keyword) + b": {"
            for index, members in enumerate(_keyed(group)):
                yield from (_NEXT.encode() if index else b"\n  ", members)
            yield b"\n}"
            separator = b",\n"


def _keyed(rows: Iterator[Row]) -> Iterator[bytes]:
    for key, same in groupby(rows, itemgetter(2)):
        if key is None:
            yield from (row[3] for row in same)
        else:
            records = [row[3] for row in same]
            yield orjson.dumps(key) + b": " + (records[0] if len(records) == 1 else b"[" + b", ".join(records) + b"]")
