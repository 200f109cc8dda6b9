from __future__ import annotations

import os
import random
import shlex
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import graphsvc
from graphsvc.cli.options import JsonOption
from graphsvc.cli.output import note, progress_bar, show, show_json
from graphsvc.model.places import DEFAULT_FOLDER
from graphsvc.model.window import format_time

if TYPE_CHECKING:
    from graphsvc.demo import Injection
    from graphsvc.model.diagnosis import Incident

SIMULATED = timedelta(minutes=6)
LIVE_VISITS, SIMULATED_VISITS = 40, 4  # a second
SAMPLE_QUERY = "MATCH (s:Span) RETURN s.service AS service, count(s) AS spans"


def demo(
    fault: Annotated[
        str, typer.Option("--fault", metavar="KIND", help="What goes wrong, such as memory-leak, bad-pod or silence.")
    ] = "slowdown",
    seed: Annotated[int | None, typer.Option("--seed", metavar="N", help="Fix which service is struck.")] = None,
    seconds: Annotated[
        float | None,
        typer.Option("--seconds", metavar="N", min=12, max=3600, help="Run this long in real time, not simulated."),
    ] = None,
    # Not the shared option: GRAPHSVC_STORE names the user's real store, which is no place for demo data.
    store: Annotated[
        str | None, typer.Option("--store", metavar="STORE", help="Load into this store, not a new temporary one.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run an example with a real fault, and diagnose it.

    A small shop runs under the OpenTelemetry SDK, and a fault strikes one of its services. The diagnosis sees only the
    traces, metrics and logs.
    """
    from graphsvc.demo import SERVICES, random_faults, run_shop
    from graphsvc.report.documents import incidents_document

    length = seconds or SIMULATED.total_seconds()
    faults = random_faults(fault, random.Random(seed), length * 2 / 3, length)
    folder = Path(tempfile.mkdtemp(prefix="graphsvc-demo-"))
    store = store or str(folder / "store")
    how_long = f"{seconds:g} s" if seconds else f"{length / 60:g} simulated minutes"
    note(f"Running a shop of {len(SERVICES)} services for {how_long}. A fault will strike in the last third.")
    with graphsvc.open(store) as graph, progress_bar() as progress:
        run = run_shop(
            folder,
            seconds=length,
            faults=faults,
            seed=seed,
            visits_per_second=LIVE_VISITS if seconds else SIMULATED_VISITS,
            simulate_from=None if seconds else datetime.now(UTC).replace(second=0, microsecond=0) - SIMULATED,
            progress=progress,
        )
        note(f"It served {run.requests:,} requests. Loading and diagnosing the files in {folder}")
        graph.load(*run.files, progress=progress)
        incidents = graph.diagnose(progress=progress)
        location = graph.status().store  # as it may be printed: without a password
    if as_json:
        injected = [injection.to_dict() for injection in run.injections]
        show_json(incidents_document(incidents) | {"injected": injected, "store": location})
    else:
        _tell(run.injections, incidents, location)


def _tell(injections: list[Injection], incidents: list[Incident], store: str) -> None:
    from graphsvc.report.terminal import draw_facts, draw_incidents

    window = injections[0].window
    during = [i for i in incidents if i.causes and i.start < window.end and window.start < i.end]
    places = len(injections) if len(during) == 1 else 1  # faults at the same time may share an incident
    found = "; ".join(_since([cause.name for cause in i.causes[:places]], i.start) for i in during)
    injected = _since([str(injection.fault) for injection in injections], window.start)
    show("", draw_incidents(incidents), "", draw_facts({"Injected": injected, "Found": found or "nothing"}))
    print("\nTry next:\n")
    if not _is_default(store):
        print(f"    export GRAPHSVC_STORE={shlex.quote(store)}")
    for command in ("status", "detect", "diagnose --html incident.html", f"cypher {shlex.quote(SAMPLE_QUERY)}"):
        print(f"    graphsvc {command}")


def _is_default(store: str) -> bool:
    """Whether commands with no --store already use it."""
    default = os.environ.get("GRAPHSVC_STORE") or DEFAULT_FOLDER
    return Path(store).resolve() == Path(default).resolve()


def _since(what: list[str], start: datetime) -> str:
    return f"{' and '.join(what)}, from {format_time(start.replace(microsecond=0))}"
