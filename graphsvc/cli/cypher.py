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
from graphsvc.cli.pairs import parse_pairs, typed
from graphsvc.model.errors import UsageError


class TableFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def cypher(
    query: Annotated[
        str | None, typer.Argument(metavar="QUERY_OR_NAME", help="Cypher, or a ready-made query's name.")
    ] = None,
    bare_pairs: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Parameters, as with --param.")
    ] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option(
            "--param",
            metavar="NAME=VALUE",
            help="A value for $NAME. Numbers, true, false, null and JSON lists are typed; '\"42\"' is text.",
        ),
    ] = None,
    table_format: Annotated[TableFormat, typer.Option("--format", help="How to print the rows.")] = TableFormat.TABLE,
    as_list: Annotated[bool, typer.Option("--list", help="Describe the ready-made queries.")] = False,
    timeout: TimeoutOption = None,
    max_rows: MaxRowsOption = None,
    max_memory: MaxMemoryOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a read-only Cypher query."""
    from graphsvc.report import documents, terminal
    from graphsvc.store import QueryResult, library

    if as_list:
        rows = [[named.name, named.description, named.usage] for named in library.queries().values()]
        result = QueryResult(["name", "description", "parameters"], rows)
    elif query is None:
        raise UsageError("give a Cypher query, or the name of one that --list shows")
    else:
        if word := next((each for each in bare_pairs or () if "=" not in each), None):
            raise UsageError(f"{word!r} is not NAME=VALUE; a query of several words needs quotes around it")
        given = parse_pairs("--param", [*(bare_pairs or ()), *(pairs or ())])
        parameters = {name: typed(value) for name, value in given.items()}
        with open_existing(store) as graph, progress_bar() as progress:
            progress("Querying", None)
            result = graph.query(query, parameters, limits=query_limits(timeout, max_rows, max_memory))
    if as_json or table_format is TableFormat.JSON:
        show_json({"columns": result.columns, "rows": result.rows})
    elif table_format is TableFormat.CSV:
        documents.write_csv(sys.stdout, result.columns, result.rows)
    else:
        show(terminal.draw_table(result.columns, result.rows))
