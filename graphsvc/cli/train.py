from typing import Annotated

import typer

from graphsvc.cli.options import FromOption, JsonOption, StoreOption, ToOption, open_existing
from graphsvc.cli.output import progress_bar, show, show_json


def train(
    start: FromOption = None,
    end: ToOption = None,
    size: Annotated[
        str, typer.Option("--size", metavar="SIZE", help="default, or paper for the published model widths.")
    ] = "default",
    seed: Annotated[int, typer.Option("--seed", metavar="N", help="The same data and seed give the same models.")] = 0,
    metric_method: Annotated[
        str, typer.Option("--metric-method", metavar="METHOD", help="The metric detector, such as omnianomaly or ctf.")
    ] = "auto",
    cluster: Annotated[
        str | None, typer.Option("--cluster", metavar="ADDRESS", help="A Dask scheduler that trains on the metrics.")
    ] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Learn what is normal from what the store holds.

    The models are kept in the store, in place of earlier ones, and detect and diagnose use them from then on.
    """
    from graphsvc.report import terminal

    options = {"size": size, "seed": seed, "metric_method": metric_method, "cluster": cluster}
    with open_existing(store) as graph, progress_bar() as progress:
        models = [model.to_dict() for model in graph.train(start, end, progress=progress, **options)]
    if as_json:
        show_json({"models": models})
    else:
        show(terminal.draw_models(models))
