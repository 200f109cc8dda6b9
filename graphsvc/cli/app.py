"""The registry of commands, and how errors end the program."""

import atexit
import gc
import io
import logging
import sys
from typing import Annotated

import typer

from graphsvc.cli import (
    compare,
    copy,
    cypher,
    delete,
    demo,
    detect,
    diagnose,
    export,
    load,
    localize,
    mark,
    neo4j,
    prune,
    run,
    serve,
    sparql,
    status,
    train,
)
from graphsvc.cli.output import NoteHandler, note
from graphsvc.model.errors import GraphsvcError

# In the order that --help lists them.
COMMANDS = (
    demo.demo,
    load.load,
    run.run,
    train.train,
    detect.detect,
    diagnose.diagnose,
    localize.localize,
    mark.mark,
    cypher.cypher,
    sparql.sparql,
    compare.compare,
    export.export,
    status.status,
    delete.delete,
    prune.prune,
    copy.copy,
    serve.serve,
)
GROUPS = (neo4j.group,)
OBJECTS_PER_COLLECTION = 50_000

app = typer.Typer(
    name="graphsvc",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command(context_settings=run.CONTEXT_SETTINGS if command is run.run else None)(command)
for group in GROUPS:
    app.add_typer(group)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"graphsvc {version('graphsvc')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Name the cause of an anomaly, and show the graph that proves it."""


def main() -> None:
    """Run one command. Typer itself keeps Ctrl-C and a closed pipe quiet."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # By line, so that what is reported survives a kill, and a closed pipe shows before the program ends.
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    # Searching what the imports made for garbage, again and again and then at exit, took a fifth of a short command.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    logger, handler = logging.getLogger("graphsvc"), NoteHandler()
    logger.addHandler(handler)
    try:
        app(prog_name="graphsvc")
    except (GraphsvcError, OSError) as error:
        note(f"error: {error}")
        sys.exit(1)
    finally:
        logger.removeHandler(handler)
