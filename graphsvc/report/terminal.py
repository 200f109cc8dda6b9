"""Incidents, anomalies and tables for a terminal. Users' text enters only through `_text`, so it stays text."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.segment import Segment
from rich.table import Column, Table
from rich.text import Text

from graphsvc.model.comparison import Comparison
from graphsvc.model.diagnosis import Anomaly, Cause, Incident
from graphsvc.model.slices import Localization
from graphsvc.report import words
from graphsvc.report.documents import cell_text
from graphsvc.report.text import printable

CAUSES_SHOWN = 5
GAP = "  "


def draw_incidents(incidents: Sequence[Incident]) -> RenderableType:
    if not incidents:
        return Text("No incidents found.")
    views: list[RenderableType] = []
    for number, incident in enumerate(incidents, 1):
        title = f"Incident {number} of {len(incidents)}" if len(incidents) > 1 else "Incident"
        views += [
            _text(f"{title}: {_to_millisecond(incident.start)} to {_to_millisecond(incident.end)}", "bold"),
            _text(incident.summary),
            _short_id(incident.id),
            Text(),
        ]
        if incident.causes:
            styles = {"Confidence": "yellow"} if words.is_doubtful(incident) else None
            views += [draw_facts(words.facts(incident), styles), Text(), _draw_causes(incident.causes), Text()]
            if incident.query:
                views += [
                    Text("The query that shows it, for `graphsvc cypher`:"),
                    _Query(incident.query),
                    Text(),
                ]
    return Group(*views[:-1])


class _Query:
    """Never wrapped, so that a copy of it runs."""

    def __init__(self, query: str) -> None:
        self.query = query

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in self.query.split("\n"):
            yield Segment(printable(line), console.get_style("dim"))
            yield Segment.line()


def _draw_causes(causes: Sequence[Cause]) -> RenderableType:
    table = _table("#", "Cause", "Score", "Evidence", wrapped={"Cause", "Evidence"})
    for rank, cause in enumerate(causes[:CAUSES_SHOWN], 1):
        points = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 1))
        for evidence in cause.evidence:
            points.add_row("•", _text(evidence.description))
        example = next((trace for evidence in cause.evidence for trace in evidence.trace_ids), None)
        if example and rank == 1:
            points.add_row("", _text(f"for example in trace {example}", "dim"))
        name = _text(cause.name, "bold red" if rank == 1 else "")
        if rank > 1:  # the first one's stand above the table
            name = Text("\n").join(
                [name, *(_text(each, "dim") for each in (words.fault(cause), words.pod(cause)) if each)]
            )
        table.add_row(str(rank), name, f"{cause.score:.2f}", points)
    hidden = len(causes) - CAUSES_SHOWN
    return Group(table, Text(f"and {hidden} more, which --json lists", "dim")) if hidden > 0 else table


def draw_anomalies(anomalies: Sequence[Anomaly]) -> RenderableType:
    if not anomalies:
        return Text("No anomalies found.")
    table = _table("From", "To", "Score", "What", wrapped={"What"})
    for anomaly in anomalies:
        times = _to_millisecond(anomaly.window.start), _to_millisecond(anomaly.window.end)
        table.add_row(
            *times, f"{anomaly.score:.2f}", Text("\n").join([_text(anomaly.description), _short_id(anomaly.id)])
        )
    return table


def draw_models(models: Sequence[Mapping[str, Any]]) -> RenderableType:
    """`models` as `train --json` lists them."""
    table = _table("Model", "Trained on", "From", "To", wrapped={"Trained on"})
    for model in models:
        counts = ", ".join(f"{count:,} {what}" for what, count in model["trained_on"].items())
        times = (_to_millisecond(datetime.fromisoformat(model[end]).replace(microsecond=0)) for end in ("start", "end"))
        table.add_row(_text(model["name"]), _text(counts), *times)
    return table


def draw_comparison(comparison: Comparison) -> RenderableType:
    if not comparison.differences:
        return Text("No differences found.")
    table = _table("Change", "Step", "What", wrapped={"Step", "What"})
    for difference in comparison.differences:
        table.add_row(difference.change, _text(difference.step), _text(difference.description))
    return table


def draw_localization(found: Localization) -> RenderableType:
    if not found.causes:
        return _text(found.summary)
    table = _table("#", "Slice", "Actual", "Forecast", "Share", "Confidence", "Leaves", wrapped={"Slice"})
    for column in table.columns[2:]:
        column.justify = "right"
    for rank, cause in enumerate(found.causes, 1):
        names = [_text(cause.name, "bold red" if rank == 1 else "")]
        names += [_text(f"same as {replace(cause, element=other).name}", "dim") for other in cause.equivalent]
        amounts = (
            f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}" for value in (cause.actual, cause.forecast)
        )
        figures = f"{cause.share:+.0%}", f"{cause.confidence:.2f}", f"{cause.leaves:,}"
        table.add_row(str(rank), Text("\n").join(names), *amounts, *figures)
    return Group(_text(found.summary), Text(), table)


def draw_facts(facts: Mapping[str, str], styles: Mapping[str, str] | None = None) -> RenderableType:
    table = _table("Name", "Value", wrapped={"Value"})
    table.show_header = False
    for name, value in facts.items():
        table.add_row(_text(name, "bold"), _text(value, (styles or {}).get(name, "")))
    return table


def draw_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> RenderableType:
    return _Rows(columns, rows)


class _Rows:
    """A query's rows, one line each. Rich's own table folds ids in two, and takes a millisecond a row."""

    def __init__(self, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        self.columns, self.rows = columns, rows

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        padded = [_pad(name, [row[index] for row in self.rows]) for index, name in enumerate(self.columns)]
        for number, cells in enumerate(zip(*padded, strict=True)):
            yield Segment(GAP.join(cells).rstrip(), None if number else console.get_style("bold"))
            yield Segment.line()
        yield Text(f"({len(self.rows):,} {'row' if len(self.rows) == 1 else 'rows'})", "dim")


def _pad(name: str, values: Sequence[object]) -> list[str]:
    """One column's heading and cells at the same width, with numbers to the right."""
    cells = [printable(cell_text(value)) for value in (name, *values)]
    width = max(map(cell_len, cells))
    if all(value is None or type(value) in (int, float) for value in values):
        return [" " * (width - cell_len(cell)) + cell for cell in cells]
    return [cell + " " * (width - cell_len(cell)) for cell in cells]


class _Table(Table):
    """Its lines end with their text, and not with the padding of the last column."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        segments = (each for each in super().__rich_console__(console, options) if isinstance(each, Segment))
        for line in Segment.split_lines(segments):
            yield from Segment.adjust_line_length(line, cell_len("".join(each.text for each in line).rstrip()))
            yield Segment.line()


def _table(*headings: str, wrapped: Container[str]) -> Table:
    columns = [Column(heading, overflow="fold", no_wrap=heading not in wrapped) for heading in headings]
    return _Table(*columns, box=None, pad_edge=False)


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _short_id(id: str) -> Text:
    """The part that `mark` and `export` take."""
    return _text(f"id {id.rpartition(':')[2]}", "dim")


def _to_millisecond(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").removesuffix("+00:00").removesuffix(".000") + "Z"
