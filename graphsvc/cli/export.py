import sys
from typing import Annotated

import typer

from graphsvc.cli.options import FromOption, StoreOption, ToOption, open_existing
from graphsvc.cli.output import progress_bar


def export(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Where to write, or - for standard output.")],
    format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="prov-json, prov-n, prov-xml, prov-jsonld, turtle, trig, ntriples, nquads, rdf-xml or json-ld. "
            "By default it follows the file's suffix, and is prov-json for -.",
        ),
    ] = None,
    document: Annotated[
        str | None, typer.Option("--document", metavar="NAME", help="One loaded PROV document, by file or id.")
    ] = None,
    trace_id: Annotated[str | None, typer.Option("--trace", metavar="ID", help="One trace.")] = None,
    diagnosis: Annotated[
        str | None, typer.Option("--diagnosis", metavar="ID", help="One diagnosis, with what it used.")
    ] = None,
    start: FromOption = None,
    end: ToOption = None,
    store: StoreOption = None,
) -> None:
    """Write the graph, or a part of it, as W3C PROV."""
    target = sys.stdout.buffer if file == "-" else file
    with open_existing(store) as graph, progress_bar() as progress:
        graph.export(
            target,
            format,
            document=document,
            trace_id=trace_id,
            diagnosis=diagnosis,
            start=start,
            end=end,
            progress=progress,
        )
