import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from graphsvc.cli.options import JsonOption, StoreOption, open_existing
from graphsvc.cli.output import progress_bar, show, show_json
from graphsvc.model.errors import UsageError
from graphsvc.report.text import tally

_UNITS = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def prune(
    before: Annotated[
        str | None, typer.Option("--before", metavar="TIME", help="Delete what ended before this time.")
    ] = None,
    older_than: Annotated[
        str | None, typer.Option("--older-than", metavar="AGE", help="The same by age, such as 12h, 30d or 4w.")
    ] = None,
    source: Annotated[
        str | None, typer.Option("--source", metavar="FILE", help="Delete what only this file or run brought.")
    ] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete old data, or what one file brought."""
    if [before, older_than, source].count(None) != 2:
        raise UsageError("say what to delete, with one of --before TIME, --older-than AGE and --source FILE")
    time = before if older_than is None else _ago(older_than)
    with open_existing(store) as graph, progress_bar() as progress:
        deleted = graph.prune(before=time, source=source, progress=progress)
    if as_json:
        show_json({"deleted": deleted})
    else:
        nothing = "nothing" if source is None else "nothing: other sources gave the same data"
        show(f"Deleted {tally(deleted) or nothing}")


def _ago(age: str) -> datetime:
    """A bare `m` is refused: taking months for minutes would delete nearly everything."""
    match = re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?([a-z]+)", age.strip().lower())
    units = _UNITS | {spelled: name for name in _UNITS.values() for spelled in (name, name[:-1])}
    if not match or match[2] not in units:
        raise UsageError(f"{age!r} is not an age; write it like 90min, 12h, 30d or 4w")
    return datetime.now(UTC) - timedelta(**{units[match[2]]: float(match[1])})
