"""Results for other programs: the JSON that the command line and the service share, and CSV."""

import base64
import csv
import json
import math
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, TextIO
from uuid import UUID

from graphsvc.model.diagnosis import Anomaly, Incident
from graphsvc.model.window import format_time
from graphsvc.report.text import printable

# Where lists are separated by semicolons, a spreadsheet starts a new cell after each, whatever the quotes.
_BEFORE_A_FORMULA = re.compile(r'^(?=\s*[=+@-])|(?<=[;\t])(?="*[=+@-])')
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def incidents_document(incidents: Iterable[Incident]) -> dict[str, Any]:
    return {"incidents": [_plain(incident.to_dict()) for incident in incidents]}


def anomalies_document(anomalies: Iterable[Anomaly]) -> dict[str, Any]:
    return {
        "anomalies": [
            {
                "id": anomaly.id,
                "start": format_time(anomaly.window.start),
                "end": format_time(anomaly.window.end),
                "score": anomaly.score,
                "detector": anomaly.detector,
                "description": anomaly.description,
            }
            for anomaly in anomalies
        ]
    }


def to_json(document: object, indent: int | None = None) -> str:
    return json.dumps(_plain(document), indent=indent)


def cell_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return str(value)
    plain = _plain(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def write_csv(out: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write rows that neither a spreadsheet nor, if `out` is one, a terminal will run."""
    on_terminal = out.isatty()
    writer = csv.writer(out)
    for row in (columns, *rows):
        cells = map(_csv_cell, row)
        writer.writerow(map(printable, cells) if on_terminal else cells)


def _csv_cell(value: object) -> str:
    text = cell_text(value)
    if isinstance(value, float):
        return text
    return text if _NEGATIVE_NUMBER.fullmatch(text) else _BEFORE_A_FORMULA.sub("'", text)


def _plain(value: object) -> object:
    """`value` in the types that JSON has."""
    match value:
        case float():
            return value if math.isfinite(value) else None
        case datetime():
            return format_time(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case UUID():
            return str(value)
        case bytes():
            return base64.b64encode(value).decode()
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
    return value
