"""What a column's header says of its series: `name{labels}`, a row of units, or the levels of a pandas MultiIndex."""

import ast
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from graphsvc.readers.tables.chunk import TableChunk, spelling

NAME_KEYS = [
    "metricname",
    "metric",
    "name",
    "kpiname",
    "kpi",
    "kpiid",
    "seriesname",
    "series",
    "measurement",
    "variable",
    "field",
]
_MAX_LEVELS = 8
_LABEL = re.compile(r'\s*+"?([\w.\-/]++)"?\s*+=\s*+("(?:[^"\\]|\\.)*+"|[^,"]*+)\s*+(?:,|$)')
_LABELS = re.compile(rf"(?:{_LABEL.pattern})*\s*")


@dataclass(frozen=True)
class Header:
    name: str
    labels: dict[str, str] = field(default_factory=dict)
    unit: str | None = None


def selector(text: str) -> Header:
    """`up{job="cart"}` as its name and labels. Any other text is a name."""
    name, brace, rest = text.partition("{")
    if not brace or not rest.endswith("}") or not _LABELS.fullmatch(rest[:-1]):
        return Header(text)
    labels = {key: _unquoted(value.strip()) for key, value in _LABEL.findall(rest[:-1].rstrip())}
    return Header(labels.pop("__name__", name.strip()), labels)


def _unquoted(value: str) -> str:
    with suppress(ValueError):
        return str(json.loads(value)) if value.startswith('"') else value
    return value[1:-1]


def extra_rows(chunk: TableChunk) -> list[list[str]]:
    """The header rows after the first: those with no number, above a first column that holds times."""
    if chunk.typed or not re.search(r"^\D*$", str(chunk.cells(chunk.columns[0])[:1].to_pylist())):
        return []
    top = [cells.to_pylist() for cells in chunk.table[:_MAX_LEVELS].columns]
    rows: list[list[str]] = []
    for cells in zip(*top, strict=True):
        row = [cell or "" for cell in cells]
        if re.match(r"\d{4}-\d\d|\d{9}|\d\d?[./]\d\d?[./]\d\d", row[0]):
            return rows
        if re.search(r"\d", row[0]) or 2 * sum(bool(re.match(r"[-+.\d]+$", cell)) for cell in row) >= len(row) - 1:
            break
        rows.append(row)
    return []


def headers(chunk: TableChunk, extra: list[list[str]], first_is_named: bool) -> dict[str, Header]:
    """`first_is_named` says that the first cell names the time column, as it doesn't in a MultiIndex."""
    written = [column.removesuffix(f" ({position})") for position, column in enumerate(chunk.columns, 1)]
    extra = [row for row in extra if any(row[1:])]  # pandas gives the index's name a row of its own
    if len(extra) == 1 and first_is_named:
        found = [
            replace(selector(name), unit=unit.strip("[]()-")) for name, unit in zip(chunk.columns, *extra, strict=True)
        ]
    elif extra:
        levels = [written[0].replace("column 1", ""), *(row[0] for row in extra)]
        found = [_of_levels(levels, parts) for parts in zip(written, *extra, strict=True)]
    else:
        found = [_of_text(column, chunk.conventions.column_levels) for column in chunk.columns]
    units = chunk.conventions.units
    return {c: replace(header, unit=units.get(c, header.unit)) for c, header in zip(chunk.columns, found, strict=True)}


def _of_text(column: str, levels: list[str]) -> Header:
    if re.fullmatch(r"\(['\"].*,.*\)", column):  # a MultiIndex in a frame or in Parquet
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            parts = tuple(map(str, ast.literal_eval(column)))
            return _of_levels(levels if len(levels) == len(parts) else [""] * len(parts), parts)
    return selector(column)


def _of_levels(levels: list[str], parts: tuple[str, ...]) -> Header:
    """The level called `metric` or the like, and unnamed levels, make the name. Without any, the last level does."""
    naming = [not level or spelling(level) in NAME_KEYS for level in levels]
    naming[-1] |= not any(naming)
    name = ".".join(part for part, names in zip(parts, naming, strict=True) if names and part)
    return Header(name, {level: part for level, part, names in zip(levels, parts, naming, strict=True) if not names})
