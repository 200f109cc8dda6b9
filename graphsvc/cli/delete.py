from typing import Annotated

import typer

from graphsvc.cli.options import JsonOption, StoreOption, open_existing
from graphsvc.cli.output import progress_bar, show, show_json
from graphsvc.report.text import tally


def delete(
    document: Annotated[str, typer.Argument(metavar="DOCUMENT", help="A loaded PROV document's file or id.")],
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete what one PROV document says."""
    with open_existing(store) as graph, progress_bar() as progress:
        progress("Deleting", None)
        deleted = graph.delete_document(document)
    if as_json:
        show_json({"deleted": deleted})
    else:
        show(f"Deleted {tally(deleted)}")
