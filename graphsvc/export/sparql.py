"""Read-only SPARQL 1.1 on the graph as PROV-O."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import pyoxigraph as ox

from graphsvc.export import documents, scope, view
from graphsvc.export.sparql_worker import UndeclaredPrefixError
from graphsvc.model.errors import QueryError, UsageError
from graphsvc.model.progress import Progress, silent
from graphsvc.model.prov import PROV, RDF_TYPE, RDFS_LABEL, XSD
from graphsvc.store import Limits, QueryResult, Store
from graphsvc.store.worker import Worker

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

PREFIXES = {
    "prov": PROV,
    "xsd": XSD,
    "rdf": RDF_TYPE.removesuffix("type"),
    "rdfs": RDFS_LABEL.removesuffix("label"),
    **scope.PREFIXES,
}
NAMED_PREFIXES = 10

_worker = Worker()

# A spreadsheet strips a literal's quotes and runs it. With its first sign escaped, it is the same literal to a client.
_FORMULA = re.compile(rb'([\t\n]" *)(?!-[\d.]+(?:[eE][-+]?\d+)?")([=+@-])')


@dataclass(frozen=True)
class Answer:
    """An ASK's boolean, a SELECT's solutions as TSV, or the triples of a CONSTRUCT or DESCRIBE as N-Triples."""

    form: str  # boolean, solutions or triples
    text: bytes

    def table(self) -> QueryResult:
        """With numbers, booleans and times as Python's, and other terms as text."""
        if self.form == "triples":
            triples = ox.parse(self.text, ox.RdfFormat.N_TRIPLES, lenient=True)
            return QueryResult(["subject", "predicate", "object"], [list(map(_value, q.triple)) for q in triples])
        result = self._results()
        if isinstance(result, ox.QueryBoolean):
            return QueryResult(["boolean"], [[bool(result)]])
        return QueryResult([each.value for each in result.variables], [list(map(_value, row)) for row in result])

    def iri_columns(self) -> pa.Table | None:
        """Solutions that hold nothing but IRIs, as lineage does, without parsing each term."""
        import pyarrow.compute as pc
        from pyarrow import csv

        names = self.text.partition(b"\n")[0].decode().replace("?", "").split("\t")
        cells = len(names) * (self.text.count(b"\n") - 1)
        if self.form != "solutions" or b'"' in self.text or not 0 < cells == self.text.count(b"<"):
            return None
        layout = csv.ReadOptions(column_names=names, skip_rows=1, block_size=min(len(self.text), 1 << 30))
        table = csv.read_csv(io.BytesIO(self.text), layout, csv.ParseOptions(delimiter="\t"))
        return table.from_arrays([pc.utf8_slice_codeunits(column, 1, -1) for column in table.columns], names)

    def as_results(self, format: ox.QueryResultsFormat) -> bytes:
        text = self._results().serialize(format=format) or b""
        if format == ox.QueryResultsFormat.TSV:
            return _FORMULA.sub(lambda match: b"%s\\u%04X" % (match[1], ord(match[2])), text)
        return text

    def as_rdf(self, format: ox.RdfFormat) -> bytes:
        if self.form != "triples":
            raise UsageError("only CONSTRUCT and DESCRIBE give RDF")
        triples = ox.parse(self.text, ox.RdfFormat.N_TRIPLES, lenient=True)
        used = {name: iri for name, iri in PREFIXES.items() if iri.encode() in self.text}
        return ox.serialize(triples, format=format, prefixes=used) or b""

    def _results(self) -> ox.QuerySolutions | ox.QueryBoolean:
        return ox.parse_query_results(io.BytesIO(self.text), ox.QueryResultsFormat.TSV)


def run(
    store: Store,
    query: str,
    limits: Limits,
    progress: Progress = silent,
    graphs: Mapping[str, list[str]] | None = None,
) -> Answer:
    """`graphs` replaces the dataset, by `default_graph` and `named_graphs`. Building the view is outside the limits."""
    _worker.start()
    try:
        with view.current(store, progress) as folder:
            progress("Querying", None)
            arguments = (str(folder), query.removeprefix("\ufeff"), dict(graphs or {}), PREFIXES, limits.rows)
            result = _worker.call("graphsvc.export.sparql_worker:answer", *arguments, limits=limits)
    except UndeclaredPrefixError as error:
        raise QueryError(_how_to_declare(store, error.args[:NAMED_PREFIXES])) from None
    if result is None:
        raise limits.too_many_rows()
    return Answer("boolean", str(result).lower().encode()) if isinstance(result, bool) else Answer(*result)


def _how_to_declare(store: Store, names: tuple[str, ...]) -> str:
    with store.session():
        loaded = documents.selection(store).prefixes
    lines = " ".join(f"PREFIX {name}: <{loaded.get(name, '...')}>" for name in names)
    which = ("prefix " if len(names) == 1 else "prefixes ") + ", ".join(f"'{name}:'" for name in names)
    return f"the query doesn't declare the {which}; start it with {lines}"


def frame(store: Store, query: str, limits: Limits, progress: Progress = silent) -> pd.DataFrame:
    import pandas as pd

    answer = run(store, query, limits, progress)
    if (columns := answer.iri_columns()) is not None:
        return pd.DataFrame(columns.to_pandas())
    table = answer.table()
    result = pd.DataFrame(table.rows, columns=table.columns)
    for place, name in enumerate(table.columns):
        # An unbound value would turn a column of integers into floats, which can't hold nanoseconds.
        if result[name].dtype.kind == "f" and not any(isinstance(row[place], float) for row in table.rows):
            result[name] = pd.array([row[place] for row in table.rows])
    return result


def _time(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


# The view holds every kind of integer as xsd:integer.
_READERS: dict[str, Callable[[str], Any]] = {
    XSD + "integer": int,
    XSD + "decimal": float,
    XSD + "double": float,
    XSD + "float": float,
    XSD + "boolean": {"true": True, "false": False}.__getitem__,
    XSD + "dateTime": _time,
}


def _value(term: Any) -> Any:
    if type(term) is ox.NamedNode:
        return term.value
    if type(term) is not ox.Literal:
        return None if term is None else str(term)
    try:
        return _READERS.get(term.datatype.value, str)(term.value)
    except (ValueError, KeyError, OverflowError):
        return term.value
