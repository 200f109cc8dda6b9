from dataclasses import asdict
from typing import Annotated

import typer

import graphsvc
from graphsvc.cli.options import JsonOption, StoreOption, open_existing
from graphsvc.cli.output import show, show_json

_RUN = "A trace id, a PROV file, or a loaded document's id or name."


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help=_RUN)],
    second: Annotated[str, typer.Argument(metavar="B", help="The run to hold against it.")],
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how two runs or traces differ.

    It lists the steps that are missing, added, slower or faster in B, and the inputs that changed.
    """
    from graphsvc.graph import are_files
    from graphsvc.report import terminal

    opener = graphsvc.open if are_files(first, second) else open_existing
    with opener(store) as graph:
        comparison = graph.compare(first, second)
    if as_json:
        show_json(asdict(comparison))
    else:
        show(terminal.draw_comparison(comparison))
