import sys
from enum import StrEnum
from typing import Annotated

import typer

from graphsvc.cli.options import (
    JsonOption,
    MaxMemoryOption,
    MaxRowsOption,
    StoreOption,
    TimeoutOption,
    open_existing,
    query_limits,
)
from graphsvc.cli.output import progress_bar, show, show_json
from graphsvc.report.text import printable

RDF_SUFFIXES = {"turtle": "ttl", "ntriples": "nt", "rdf-xml": "rdf", "json-ld": "jsonld"}


class ResultFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    TURTLE = "turtle"
    NTRIPLES = "ntriples"
    RDF_XML = "rdf-xml"
    JSON_LD = "json-ld"


def sparql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="A SPARQL 1.1 query, or - for standard input.")],
    format: Annotated[
        ResultFormat | None,
        typer.Option("--format", help="How to print the result. By default a table, or Turtle for triples."),
    ] = None,
    timeout: TimeoutOption = None,
    max_rows: MaxRowsOption = None,
    max_memory: MaxMemoryOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a read-only SPARQL query on the graph as PROV-O."""
    import pyoxigraph as ox

    from graphsvc.export.sparql import run
    from graphsvc.report import documents, terminal

    text = sys.stdin.read() if query == "-" else query
    with open_existing(store) as graph, progress_bar() as progress:
        graph.load_recordings(progress)
        answer = run(graph.store, text, query_limits(timeout, max_rows, max_memory), progress)
    chosen = "json" if as_json else format or ("turtle" if answer.form == "triples" else "table")
    if chosen in RDF_SUFFIXES:
        rdf_format = ox.RdfFormat.from_extension(RDF_SUFFIXES[chosen])
        assert rdf_format
        data = answer.as_rdf(rdf_format)
        if sys.stdout.isatty():
            print("\n".join(printable(line.expandtabs(4)) for line in data.decode().splitlines()))
        else:
            sys.stdout.buffer.write(data)
        return
    result = answer.table()
    if chosen == "json":
        show_json({"columns": result.columns, "rows": result.rows})
    elif chosen == "csv":
        documents.write_csv(sys.stdout, result.columns, result.rows)
    else:
        show(terminal.draw_table(result.columns, result.rows))
