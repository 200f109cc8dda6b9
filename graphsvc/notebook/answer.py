"""Diagnoses runs for a kernel, in a process of its own, and prints the cell's output: answer STORE METHOD RUN..."""

import json
import os
import sys

import graphsvc
from graphsvc.model.errors import GraphsvcError

TEXT_WIDTH = 100


def answer(store: str, method: str, runs: list[str]) -> dict[str, str]:
    """The drawing and its plain text, by media type."""
    from rich.console import Console

    from graphsvc.report import html, terminal

    with graphsvc.open(store) as graph:
        incidents = [incident for run in runs for incident in graph.diagnose(run=run, method=method)]
        drawing = html.fragment([graph.illustrate(incident) for incident in incidents])
    console = Console(width=TEXT_WIDTH, color_system=None, markup=False, emoji=False, highlight=False)
    with console.capture() as text:
        console.print(terminal.draw_incidents(incidents), crop=False)  # the query must stay whole
    return {"text/html": drawing, "text/plain": "\n".join(line.rstrip() for line in text.get().splitlines())}


if __name__ == "__main__":
    # Leave the kernel's process tree, or this work would be recorded as the notebook's. The pipes stay open.
    if os.fork():
        os._exit(0)
    try:
        print(json.dumps(answer(sys.argv[1], sys.argv[2], sys.argv[3:])))
    except (GraphsvcError, OSError) as error:
        sys.exit(str(error))
