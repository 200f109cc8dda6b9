from pathlib import Path
from typing import Annotated

import typer

from graphsvc.cli.options import FromOption, JsonOption, StoreOption, ToOption, open_existing
from graphsvc.cli.output import note, progress_bar, show, show_json


def diagnose(
    start: FromOption = None,
    end: ToOption = None,
    method: Annotated[
        str, typer.Option("--method", metavar="METHOD", help="The ranker, such as self-time, metrics or last-call.")
    ] = "auto",
    trace_id: Annotated[str | None, typer.Option("--trace", metavar="ID", help="Diagnose this one trace.")] = None,
    run: Annotated[str | None, typer.Option("--run", metavar="RUN", help="Diagnose this one recorded run.")] = None,
    html_file: Annotated[
        Path | None,
        typer.Option("--html", metavar="FILE", dir_okay=False, help="Also draw the diagnosis as one offline page."),
    ] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank the causes of what went wrong.

    With no window given, it finds the anomaly windows itself. Each diagnosis is written back to the graph.
    """
    from graphsvc.report import documents, terminal

    illustrations = []
    with open_existing(store) as graph, progress_bar() as progress:
        incidents = graph.diagnose(start, end, method=method, trace_id=trace_id, run=run, progress=progress)
        for done, incident in enumerate(incidents if html_file else ()):
            progress("Drawing incidents", done / len(incidents))
            illustrations.append(graph.illustrate(incident))
    if as_json:
        show_json(documents.incidents_document(incidents))
    else:
        show(terminal.draw_incidents(incidents))
    if html_file:
        from graphsvc.report.html import page

        html_file.expanduser().write_text(page(illustrations), encoding="utf-8")
        note(f"Wrote {html_file}")
