"""Options that several commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

import graphsvc

if TYPE_CHECKING:
    from graphsvc.graph import Graph
    from graphsvc.store import Limits

StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        envvar="GRAPHSVC_STORE",
        metavar="STORE",
        help="A folder (default ./.graphsvc), or a neo4j://, neo4j+s:// or bolt:// address.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
FromOption = Annotated[
    str | None,
    typer.Option("--from", metavar="TIME", help="Start of the window: ISO 8601 or epoch. No zone means UTC."),
]
ToOption = Annotated[str | None, typer.Option("--to", metavar="TIME", help="End of the window, not included.")]
TimeoutOption = Annotated[
    float | None,
    typer.Option("--timeout", envvar="GRAPHSVC_QUERY_SECONDS", metavar="SECONDS", help="The time limit (default 60)."),
]
MaxRowsOption = Annotated[
    int | None,
    typer.Option("--max-rows", envvar="GRAPHSVC_QUERY_ROWS", metavar="N", help="The row limit (default 1000000)."),
]
MaxMemoryOption = Annotated[
    int | None,
    typer.Option(
        "--max-memory", envvar="GRAPHSVC_QUERY_MEMORY_MB", metavar="MB", help="The memory limit (default 2048)."
    ),
]


def open_existing(store: str | None) -> "Graph":
    """For a command that brings no data, and so should not make a store out of a mistyped name."""
    from graphsvc.store import existing

    return graphsvc.open(existing(store))


def query_limits(timeout: float | None, max_rows: int | None, max_memory: int | None) -> "Limits":
    from graphsvc.store import Limits

    return Limits(
        Limits.seconds if timeout is None else timeout,
        Limits.rows if max_rows is None else max_rows,
        Limits.memory_mb if max_memory is None else max_memory,
    )
