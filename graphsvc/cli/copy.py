from typing import Annotated

import typer

from graphsvc.cli.options import JsonOption, StoreOption, open_existing
from graphsvc.cli.output import progress_bar, show, show_json
from graphsvc.report.text import tally


def copy(
    target: Annotated[str, typer.Argument(metavar="TARGET", help="An empty store: a folder, or a Neo4j address.")],
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy the whole store into an empty one, of either engine."""
    with open_existing(store) as graph, progress_bar() as progress:
        copied = graph.copy(target, progress=progress)
    if as_json:
        show_json({"copied": copied})
    else:
        show(f"Copied {tally(copied) or 'nothing'}")
