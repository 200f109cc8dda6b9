"""Which of a table's columns are dimensions, when the user names none."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.model.forest import Ints, combine
from graphsvc.readers.tables.arrays import anywhere, matches

FEW_VALUES = 16  # so few distinct numbers are labels, like bitrates or versions
NEARLY_ALL = 0.9
LONGEST_LIST = 1000  # rows; in a longer table, a column that names each row is an id whatever it is called

_MEASURE = re.compile(r"(^|[\W_])(real|actual|predict(ed|ion)?|forecast|expected|count|cnt|total|sum)($|[\W_])", re.I)
_ID = re.compile(r"(?i:(^|[\W_])(u?uid|guid|id|index|row|unnamed|column \d+)($|[\W_]))|[a-z]I[dD]$")


@dataclass(frozen=True)
class Dimension:
    codes: Ints  # per row
    text: pa.Array  # per code

    def values(self) -> list[str]:
        return list(self.text.to_pylist())


def choose_dimensions(columns: dict[str, Dimension], steps: Ints) -> dict[str, Dimension]:
    """Leave out measures, ids and passing states. A doubtful column stays if it is needed to tell rows apart."""
    numeric = {
        name: pc.all(matches(each.text, r"[-+]?[\d.,]*(e[-+]?\d+)?|nan")).as_py() for name, each in columns.items()
    }
    rows, identity, kept = len(steps), steps, set[str]()
    for name in sorted(columns, key=lambda name: len(columns[name].text)):
        column, needed = columns[name], int(identity.max()) + 1 < rows
        values = len(column.text)
        is_id = values > NEARLY_ALL * rows and (not needed or rows > LONGEST_LIST or _ID.search(name))
        many = values > FEW_VALUES or values > rows / 2
        is_measure = numeric[name] and (_MEASURE.search(name) or (many and (not needed or _has_fractions(column))))
        if not is_measure and not (is_id and kept):
            kept.add(name)
            identity = combine(identity, column.codes) if needed else identity
    chosen = {name: column for name, column in columns.items() if name in kept}
    for name in sorted(chosen, key=lambda name: -len(columns[name].text)) if steps.any() else ():
        if len(chosen) > 1 and _passes(chosen[name], [each for other, each in chosen.items() if other != name], steps):
            del chosen[name]
    return chosen


def _passes(column: Dimension, others: list[Dimension], steps: Ints) -> bool:
    """Whether it tells of a moment, as a weekday or a count of returns does. It would cut each leaf's history up."""
    moments = _distinct(steps)
    if len(column.text) > 1 and len(steps) >= 2 * moments and _distinct(steps, column.codes) == moments:
        return True
    leaf = combine(*(each.codes for each in others))
    return _distinct(leaf, steps) == len(steps) and _distinct(leaf, column.codes) > _distinct(leaf)


def _distinct(*codes: Ints) -> int:
    return int(combine(*codes).max()) + 1


def _has_fractions(column: Dimension) -> bool:
    return anywhere(matches(column.text, r"[-+]?\d*[.,]\d+(e[-+]?\d+)?"))
