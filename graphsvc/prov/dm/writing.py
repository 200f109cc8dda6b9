"""What the four writers share: statements become PROV-DM records, bundle by bundle."""

import json
import logging
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import BinaryIO, NamedTuple

from graphsvc.model.prov import PROV, REFERENCE, Selection, Statement, Value
from graphsvc.prov import stencil
from graphsvc.prov.dm import terms
from graphsvc.prov.dm.names import Names

log = logging.getLogger("graphsvc")

MISPLACED_ARGUMENTS = "urn:graphsvc:argument:"
SHAPES = {shape.kind: shape for shape in terms.SHAPES.values()} | {"Resource": terms.SHAPES["entity"]}


class Record(NamedTuple):
    shape: terms.Shape
    id: str | None
    arguments: dict[str, str]  # those present, by IRI
    attributes: dict[str, list[Value]]
    xml: Sequence[Sequence[str]]  # how PROV-XML spelled some values: name, text, type and spelling


def bundles(selection: Selection, names: Names) -> Iterator[tuple[str | None, Iterable[Record]]]:
    """Each bundle's records, with None for the top level. Ends by logging what PROV-DM made it change."""
    changes: Counter[str] = Counter()
    empty = dict.fromkeys(selection.bundles)
    for bundle, statements in groupby(selection.statements, attrgetter("bundle")):
        empty.pop(bundle, None)
        yield bundle, (_record(statement, changes) for statement in statements)
    for bundle in empty:
        yield bundle, ()
    for change, count in changes.items():
        log.warning("%s (%d in all); the RDF formats keep them as they are", change, count)
    if names.encoded:
        log.warning("characters that this format can't hold in a name, such as spaces, were percent-encoded")


def syntax(
    written: Callable[[Record], str], name: Callable[[str], str], escaped: Callable[[str], str]
) -> stencil.Syntax:
    return stencil.Syntax(lambda statement: written(_record(statement, Counter())), name, escaped)


def _record(statement: Statement, changes: Counter[str]) -> Record:
    shape = SHAPES[statement.kind]
    if statement.kind == "Resource":
        changes["subjects with no PROV class were written as entities"] += 1
    notes = json.loads(statement.form.removeprefix(terms.NOTES)) if statement.form.startswith(terms.NOTES) else {}
    verbatim = notes.get("verbatim", ())
    ends = zip(shape.arguments, (statement.source, statement.target), strict=False)
    arguments = {name: end for name, end in ends if end is not None}
    attributes: dict[str, list[Value]] = {}
    for name, value in statement.attributes:
        if verbatim and [name, *value] in verbatim:
            verbatim.remove([name, *value])
        elif renamed := shape.from_prov_o.get(name):
            if renamed not in terms.ARGUMENTS:
                name = renamed
            elif renamed not in arguments and _fits(renamed, value):  # a second value keeps its PROV-O name
                arguments[renamed] = value.text
                continue
        elif name in terms.ARGUMENTS and (name in shape.arguments or name in attributes or not _fits(name, value)):
            changes[f"attributes named as PROV-DM arguments were moved to <{MISPLACED_ARGUMENTS}>"] += 1
            name = MISPLACED_ARGUMENTS + name.removeprefix(PROV)
        attributes.setdefault(name, []).append(value)
    return Record(shape, statement.id, arguments, attributes, notes.get("xml", ()))


def _fits(argument: str, value: Value) -> bool:
    if argument in terms.TIME_ARGUMENTS:
        return value.type == terms.DATE_TIME and bool(terms.TIME.fullmatch(value.text))
    return value.type == REFERENCE


def write_head_last(out: BinaryIO, head: Callable[[], str], body: Iterable[str | bytes]) -> None:
    """The head declares the prefixes, which are known only after the body, so that waits on disk."""
    with tempfile.TemporaryFile() as spool:
        spool.writelines(part.encode() if isinstance(part, str) else part for part in body)
        out.write(head().encode())
        spool.seek(0)
        shutil.copyfileobj(spool, out)
