"""The queries in `cypher/`.

A file opens with comment lines: a description, then one line per parameter, as `$name (type) = default: meaning`.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from graphsvc.model.errors import QueryError
from graphsvc.model.window import EARLIEST, LATEST, to_datetime, to_ns

_PARAMETER = re.compile(r"\$(?P<name>\w+) \((?P<type>\w+)\)(?: = (?P<default>\S*))?: (?P<meaning>.+)")
_OPEN_ENDS = {"earliest": EARLIEST, "latest": LATEST}
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "text": str,
    "integer": int,
    "time": lambda value: to_datetime(to_ns(_OPEN_ENDS.get(value, value))),
    "nanoseconds": lambda value: to_ns(_OPEN_ENDS.get(value, value)),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    default: str | None
    meaning: str


@dataclass(frozen=True)
class NamedQuery:
    name: str
    description: str
    parameters: list[Parameter]
    text: str

    @property
    def usage(self) -> str:
        """The parameters' names, with the optional ones in brackets."""
        return " ".join(each.name if each.default is None else f"[{each.name}]" for each in self.parameters)

    def bind(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters' values, with defaults filled in and text converted."""
        names = [parameter.name for parameter in self.parameters]
        if unknown := sorted(given.keys() - set(names)):
            raise QueryError(f"{self.name} has no parameter {unknown[0]}; it takes: {', '.join(names) or 'none'}")
        values = {}
        for parameter in self.parameters:
            value = given.get(parameter.name, parameter.default)
            if value is None:
                raise QueryError(f"{self.name} needs the parameter {parameter.name}: {parameter.meaning}")
            try:
                values[parameter.name] = _CONVERSIONS[parameter.type](value)
            except (ValueError, TypeError):
                raise QueryError(f"the parameter {parameter.name} takes {parameter.type}, not {value!r}") from None
        return values


@cache
def queries(folder: str = "") -> dict[str, NamedQuery]:
    """The analysts' queries by name, or those in a folder of `cypher/`."""
    found = (file for file in files("graphsvc.cypher").joinpath(folder).iterdir() if file.name.endswith(".cypher"))
    parsed = (_parse(file.name.removesuffix(".cypher"), file.read_text(encoding="utf-8")) for file in found)
    return {query.name: query for query in sorted(parsed, key=lambda query: query.name)}


def internal(name: str) -> str:
    return queries("internal")[name].text


def _parse(name: str, text: str) -> NamedQuery:
    comments = [line.removeprefix("//").strip() for line in text.splitlines() if line.startswith("//")]
    parameters = [Parameter(**match.groupdict()) for line in comments if (match := _PARAMETER.fullmatch(line))]
    return NamedQuery(name, comments[0], parameters, text)
