from typing import Annotated

import typer

from graphsvc.cli.options import FromOption, StoreOption, ToOption, open_existing


def mark(
    verdict: Annotated[str, typer.Argument(metavar="VERDICT", help="confirmed or false-alarm.")],
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="An id that detect or diagnose shows.")] = None,
    start: FromOption = None,
    end: ToOption = None,
    store: StoreOption = None,
) -> None:
    """Mark an anomaly, an incident or a window as confirmed or as a false alarm.

    A false alarm isn't reported again. The next training counts it as normal, and leaves confirmed windows out.
    """
    with open_existing(store) as graph:
        graph.mark(verdict, id, start=start, end=end)
    print("Marked. The next `graphsvc train` learns from it.")
