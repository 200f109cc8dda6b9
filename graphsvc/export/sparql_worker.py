"""What runs in the worker process: one SPARQL query on the view. It imports little, so that it starts fast."""

import io
import re
import secrets
import tempfile
import threading
from bisect import bisect
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from graphsvc.model.errors import QueryError

_ESCAPE = re.compile(r"\\\\|\\(?:u|U0000)00([0-7][0-9A-Fa-f])")
_SERVICE = re.compile(r"(serv)(ice)", re.IGNORECASE)
_SERVICE_CLAUSE = re.compile(
    r"(?<![?$:<\"'])service(?:\s*silent)?(?=(?:\s|#.*\n)*+(?:<[^<>\s]*+>|[?$:\w-]++)(?:\s|#.*\n)*+\{)", re.IGNORECASE
)
_GAP = r"(?:\s|#.*\n)"
_PROLOGUE = rf"(?:{_GAP}|(?:PREFIX\s*[^\s:]*:|BASE)\s*<[^>]*>)*+"
_UPDATE = re.compile(rf"{_PROLOGUE}(INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|ADD|MOVE|COPY|WITH)\b", re.IGNORECASE)
_SELECT_ALL = re.compile(rf"({_PROLOGUE}SELECT(?:{_GAP}|DISTINCT|REDUCED)*+)\*", re.IGNORECASE)
# Escapes, strings, IRIs, comments and blank nodes are matched only to be skipped.
_TOKEN = re.compile(
    r"""\\.|(["'])\1\1(?:\\.|(?!\1\1\1)[^\\])*+\1\1\1|(["'])(?:\\.|(?!\2)[^\\\n])*+\2|<[^<>"{}|^`\s]*+>|#[^\r\n]*"""
    r"|(?P<open>[({\[])|(?P<close>[)}\]])|[?$](?P<variable>\w+)|_:[\w.-]*+"
    r"|(?P<declares>(?i:PREFIX)(?:\s|#[^\r\n]*+)++)?"
    r"(?<!\w)(?P<prefix>[^\W\d_][\w.-]{0,200}+|):(?:[\w:%-]|\\.|\.(?=\w))*+",
    re.DOTALL,
)
_DATE_TIME = r"""(?:xsd:dateTime|<http://www.w3.org/2001/XMLSchema#dateTime>)"""
_TIME = rf"""(?:["'][-+:.\dTZ]{{19,40}}["']\^\^{_DATE_TIME}|{_DATE_TIME}\(["'][-+:.\dTZ]{{19,40}}["']\))"""
_VARIABLE, _OPERATOR = r"[?$]\w++", r"\s*+([<>]=?|!?=)\s*+"
_TIMES_COMPARED = re.compile(
    rf"(?<=[(&|,])\s*+(?:({_VARIABLE}){_OPERATOR}({_TIME})|({_TIME}){_OPERATOR}({_VARIABLE}))(?=\s*+[)&|,])"
)
_UTC = "'PT0S'^^<http://www.w3.org/2001/XMLSchema#dayTimeDuration>"
MAX_DEPTH = 100
STACK_BYTES = 1 << 30  # the engine recurses once for each term of a chain such as `a || b || c`
IN_MEMORY_BYTES = 100 << 20  # on disk: about a million triples
READ_ONLY = "SPARQL updates are not allowed: a query can only read the graph"


class UndeclaredPrefixError(QueryError):
    """Its arguments are the prefixes. The caller words it, since it can look their IRIs up."""


def answer(view: str, query: str, options: dict[str, list[str]], prefixes: dict[str, str], rows: int) -> Any:
    """A boolean, or the result's form and text (TSV or N-Triples), or None if it has more than `rows` rows."""
    query = _ESCAPE.sub(_letter, query)
    steps = ({"open": 1, "close": -1}.get(match.lastgroup or "", 0) for match in _TOKEN.finditer(query))
    if any(depth > MAX_DEPTH for depth in accumulate(steps)):
        raise QueryError(f"the query's brackets are nested more than {MAX_DEPTH} deep")
    threading.stack_size(STACK_BYTES)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(_run, view, query, options, prefixes, rows).result()


def _run(view: str, query: str, options: dict[str, list[str]], prefixes: dict[str, str], rows: int) -> Any:
    try:
        graphs: dict[str, Any] = {name: list(map(ox.NamedNode, iris)) for name, iris in options.items()}
        _refuse_service(query, prefixes)
        opened = _open(view)
        opened.count_query()
        result = opened.store.query(_in_utc(_with_columns_in_order(query, prefixes)), prefixes=prefixes, **graphs)
        if isinstance(result, ox.QueryBoolean):
            return bool(result)
        if isinstance(result, ox.QuerySolutions):
            result.serialize(out := _Lines(rows + 1), ox.QueryResultsFormat.TSV)
            return "solutions", out.getvalue()
        result.serialize(out := _Lines(rows), ox.RdfFormat.N_TRIPLES)
        return "triples", out.getvalue()
    except _TooManyLines:
        return None
    except SyntaxError as error:
        if _UPDATE.match(query):
            raise QueryError(READ_ONLY) from None
        if missing := _undeclared(query, prefixes):
            raise UndeclaredPrefixError(*missing) from None
        raise QueryError(f"the query is not valid SPARQL: {_brief(error)}") from None
    except (ValueError, RuntimeError) as error:
        raise QueryError(f"the query can't be run: {_brief(error)}") from None
    except OSError as error:
        raise QueryError(f"can't read the SPARQL view: {_brief(error)}; delete {view} to have it rebuilt") from None


def _undeclared(query: str, prefixes: dict[str, str]) -> list[str]:
    names = [match for match in _TOKEN.finditer(query) if match["prefix"] is not None]
    declared = {*prefixes, *(match["prefix"] for match in names if match["declares"])}
    return [name for name in dict.fromkeys(match["prefix"] for match in names) if name not in declared]


def _with_columns_in_order(query: str, prefixes: dict[str, str]) -> str:
    """The engine sorts the columns of `SELECT *` by an order of its own, so they are named as they first appear."""
    if not (star := _SELECT_ALL.match(query)):
        return query
    solutions = ox.Store().query(query, prefixes=prefixes)
    assert isinstance(solutions, ox.QuerySolutions)
    in_scope = {variable.value for variable in solutions.variables}
    written = dict.fromkeys([*(match["variable"] for match in _TOKEN.finditer(query)), *in_scope])
    names = " ".join(f"?{name}" for name in written if name in in_scope)
    return f"{star[1]} {names or '*'} {query[star.end() :]}"


def _in_utc(query: str) -> str:
    """The engine can't order a time that has a zone and a nearby one that has none, and would drop the row."""
    quoted = [match.span() for match in _TOKEN.finditer(query) if match[0][0] in "\"'#"]

    def adjusted(match: re.Match[str]) -> str:
        before = bisect(quoted, (match.start(),))
        if before and quoted[before - 1][1] > match.start():
            return match[0]
        left, operator, right = filter(None, match.groups())
        return f"ADJUST({left}, {_UTC}) {operator} ADJUST({right}, {_UTC})"

    return _TIMES_COMPARED.sub(adjusted, query)


def _refuse_service(query: str, prefixes: dict[str, str]) -> None:
    """Let the engine's own parser tell a keyword from text.

    With "service" respelled everywhere, a query still parses unless the word was the keyword. The respelled query
    can't call anything, and sees an empty store.
    """
    if not _SERVICE.search(query):
        return
    ending = "ice"
    while "serv" + ending in query.lower():
        ending = "".join(secrets.choice("bdfghjkmnpqrstvwxyz") for _ in range(3))

    def respell(match: re.Match[str]) -> str:
        letters = zip(match[2], ending, strict=True)
        return match[1] + "".join(new.upper() if old.isupper() else new for old, new in letters)

    names = {_SERVICE.sub(respell, name): iri for name, iri in prefixes.items()}
    try:
        ox.Store().query(_SERVICE.sub(respell, query), prefixes=names)
    except SyntaxError:
        # Either the keyword or a plain mistake, which stays one when each SERVICE clause is read as GRAPH.
        as_graph = _SERVICE_CLAUSE.sub(lambda match: "GRAPH".ljust(len(match[0])), query)
        ox.Store().query(_SERVICE.sub(respell, as_graph), prefixes=names)
        raise QueryError("SERVICE is not allowed: a query can only read the graph") from None


def _letter(escape: re.Match[str]) -> str:
    """Escaped ASCII letters are written out, so that the text that is checked is the text that runs."""
    letter = chr(int(escape[1] or "0", 16))
    return letter if letter.isalpha() else escape[0]


def _brief(error: Exception) -> str:
    text = " ".join(str(error).split())
    return text if len(text) < 200 else text[:200] + "..."


class _View:
    def __init__(self, folder: str) -> None:
        self.store = ox.Store.read_only(folder)
        self._is_small = sum(file.stat().st_size for file in Path(folder).glob("*.sst")) < IN_MEMORY_BYTES
        self._queries = 0

    def count_query(self) -> None:
        """A small view that is asked twice moves into memory, where paths are followed several times faster."""
        self._queries += 1
        if self._queries == 2 and self._is_small:
            threading.Thread(target=self._move_into_memory, daemon=True).start()

    def _move_into_memory(self) -> None:
        """By way of a file, so that the engine does it without the GIL, while queries go on reading the disk."""
        with suppress(OSError), tempfile.TemporaryFile() as quads:
            self.store.dump(quads, ox.RdfFormat.N_QUADS)
            quads.seek(0)
            in_memory = ox.Store()
            in_memory.bulk_load(quads, ox.RdfFormat.N_QUADS, lenient=True)
            self.store = in_memory


_open = lru_cache(maxsize=1)(_View)


class _TooManyLines(Exception):
    pass


class _Lines(io.BytesIO):
    def __init__(self, allowed: int) -> None:
        super().__init__()
        self._allowed = allowed

    def write(self, data: Any) -> int:
        self._allowed -= data.count(b"\n")
        if self._allowed < 0:
            raise _TooManyLines
        return super().write(data)
