"""Writes many statements of one shape at once: a writer renders one with holes, and Arrow fills them from columns."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.model.alike import Alike
from graphsvc.model.prov import PROV, Statement

NUMBER_HOLE = "{number}"
# Every syntax already has a prefix for the first, and takes the second as a time or any other text.
_NODE_HOLE, _TEXT_HOLE = PROV + "hole{}", "0000-00-00T00:00:00.{}Z"
_MAY_NEED_ESCAPING = r'["\\\x00-\x1f]'
_TEXT = pa.large_string()


class Syntax(NamedTuple):
    """A syntax whose text for a statement depends on an id or a literal only where that stands."""

    statement: Callable[[Statement], str]
    name: Callable[[str], str]
    escaped: Callable[[str], str]  # what goes between a literal's quotes


def fill(alike: Alike, syntax: Syntax, first_number: int = 0) -> pa.Array:
    """Each statement's text. Where the writer puts NUMBER_HOLE, they are numbered."""
    nodes = [_NODE_HOLE.format(place) for place in range(len(alike.nodes))]
    texts = [_TEXT_HOLE.format(place) for place in range(len(alike.literals))]
    columns = {NUMBER_HOLE: pa.array(np.arange(first_number, first_number + len(alike)))}
    for hole, ids in zip(nodes, alike.nodes, strict=True):
        columns[syntax.name(hole)] = each_distinct(syntax.name, ids)
    for hole, literals in zip(texts, alike.literals, strict=True):
        is_special = pc.match_substring_regex(literals.texts, _MAY_NEED_ESCAPING)
        escaped = each_distinct(syntax.escaped, literals.texts.filter(is_special))
        columns[hole] = pc.replace_with_mask(literals.texts, is_special, escaped) if len(escaped) else literals.texts
    pieces = re.split(f"({'|'.join(map(re.escape, columns))})", syntax.statement(alike.statement(nodes, texts)))
    parts = [columns[piece].cast(_TEXT) if at % 2 else pa.scalar(piece, _TEXT) for at, piece in enumerate(pieces)]
    return pc.binary_join_element_wise(*parts, pa.scalar("", _TEXT))


def each_distinct(function: Callable[[str], str], texts: pa.Array) -> pa.Array:
    encoded = texts.dictionary_encode()
    return pa.array(map(function, encoded.dictionary.to_pylist()), texts.type).take(encoded.indices)


def joined(texts: pa.Array, separator: str = "") -> bytes:
    whole = pa.LargeListArray.from_arrays([0, len(texts)], texts.cast(pa.large_binary()))
    return bytes(pc.binary_join(whole, pa.scalar(separator.encode(), pa.large_binary()))[0].as_py())
