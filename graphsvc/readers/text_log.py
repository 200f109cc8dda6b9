"""Plain-text logs: a record starts with a time, and goes on over the lines that don't, as a stack trace does."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

import pyarrow as pa

from graphsvc.model.errors import InputError, UnknownFormatError
from graphsvc.model.logs import LogBatch
from graphsvc.readers.log_rows import COLOUR_CODE, SEVERITY_OF_WORD
from graphsvc.readers.source import Source
from graphsvc.readers.tables.times import ZONE_NAMES

MAX_RECORD = 1 << 24  # characters
_BATCH_RECORDS, _BATCH_CHARACTERS = 100_000, 1 << 26
_SAMPLE_LINES = 100
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DATE = (
    r"\d{4}[-/.]\d\d[-/.]\d\d|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|\d\d?[-/ ]{_MONTH}[-/ ]\d{{4}}|{_MONTH} \d\d?, \d{{4}}"
)
# A zone's name is taken with the time, so that it is refused and not read as UTC.
_ZONE = f"Z|UTC|GMT|{ZONE_NAMES}"
_CLOCK = rf"\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: [AP]M\b)?(?: ?(?:{_ZONE})\b)?(?: ?[+-]\d\d:?\d\d\b|[+-]\d\d\b)?"
_LEVEL = rf"\[?(?P<level>{'|'.join(SEVERITY_OF_WORD).upper()}) *[]:]? +"
_CONTAINER = r"(?P<container>[\w.-]{1,100}) +\| "  # as `docker compose logs` marks each line
_LINE = re.compile(
    rf"(?:{_CONTAINER})?(?:(?:{_LEVEL})?\[?(?P<time>(?:{_DATE})(?:[T_:]|,?\s+){_CLOCK})\]?(?::|\s+-(?=\s))?[\s|]*)?"
)
_UNDATED = re.compile(rf"(?:\[?(?:{_MONTH} +\d\d? )?|[IWEF]\d{{4}} )\d\d:\d\d:\d\d(?:[.,]\d+)?\]? +\S")
# Spark and Hadoop write the year first, in two digits, and then a level and a Java class.
_LOG4J_TIME = re.compile(r"(1[3-9]|[2-9]\d)/(0\d|1[0-2])/[0-3]\d \d\d:\d\d:\d\d")
_LOG4J_REST = re.compile(r"[A-Z]{4,5} +(\w+\.)*[A-Z][\w$]*: ")
_OFFSET = re.compile(r" ([+-]\d{4})$")
_COLOUR = re.compile(COLOUR_CODE)


class _Record(NamedTuple):
    number: int  # of its first line
    time: str | None
    level: str | None
    container: str | None
    lines: list[str]


def matches(head: bytes) -> bool:
    text = _COLOUR.sub("", head[: 1 << 16].decode("utf-8-sig", "replace"))
    lines = [line for line in text.splitlines()[:_SAMPLE_LINES] if line.strip()]
    starts = [number for number, line in enumerate(lines) if _starts_a_record(line)]
    if not starts:
        return False
    first, rows = starts[0], starts[1:] or starts
    if first and (2 * len(starts) < len(lines) - first or "".join(lines[:first]).count('"') % 2):
        return False  # a document, or a table's cell, that quotes a log
    if len(starts) == 1 and SEVERITY_OF_WORD.keys().isdisjoint(re.findall(r"\w+", lines[first].lower())):
        return False  # the title of a table
    above = (line for number, line in enumerate(lines[: rows[0]]) if number != first)
    return not any(_is_header(line, [lines[number] for number in rows]) for line in above)


def _starts_a_record(line: str) -> bool:
    start = _start(line)
    words = re.match(r"(?![,;]).*?[^\W\d]{2}", line[start.end() :])
    return bool((start["time"] and words) or _UNDATED.match(line))


def _is_header(line: str, rows: list[str]) -> bool:
    """A table's rows may start with a time too, but then they have the separators of a line above them."""
    is_frame = re.match(r"\s+(at|File) ", line)
    return not is_frame and any(0 < line.count(mark) <= min(row.count(mark) for row in rows) for mark in ",;\t|")


def _start(line: str) -> re.Match[str]:
    start = _LINE.match(line)
    assert start, "every part is optional"
    return start


def read(source: Source) -> Iterator[LogBatch]:
    from graphsvc.readers import log_table
    from graphsvc.readers.tables.arrays import strings
    from graphsvc.readers.tables.chunk import Conventions, TableChunk
    from graphsvc.readers.tables.pods import workload

    conventions, writer = Conventions(), _writer(source.name)
    for records in _batches(source):
        numbers, times, levels, containers, lines = zip(*_with_full_years(_without_false_offsets(records)), strict=True)
        if not any(times):
            raise UnknownFormatError(
                f"{source.name}, line {numbers[0]}: the log's times lack a year or a date; "
                "write them like 2024-05-01T12:30:00Z, as `journalctl -o short-iso` and `kubectl logs --timestamps` do"
            )
        senders = [container or writer for container in containers]
        pods = {sender for sender in set(senders) if sender and workload(sender) != sender}
        columns = {
            "time": times,
            "level": levels,
            "pod": [sender if sender in pods else None for sender in senders],
            "service": [None if sender in pods else sender for sender in senders],
            "message": ["".join(own).rstrip() for own in lines],
        }
        table = pa.Table.from_arrays([strings(cells) for cells in columns.values()], list(columns))
        yield from log_table.read(iter([TableChunk(source.name, table, numbers, conventions)]), {})


def _with_full_years(records: list[_Record]) -> list[_Record]:
    timed = [record for record in records if record.time]
    if not all(_LOG4J_TIME.fullmatch(record.time or "") for record in timed):
        return records
    if 2 * sum(bool(_LOG4J_REST.match(record.lines[0])) for record in timed) <= len(timed):
        return records
    return [record._replace(time=record.time and "20" + record.time) for record in records]


def _without_false_offsets(records: list[_Record]) -> list[_Record]:
    """Where a writer's times mostly have no offset, `10:00:04 -1000 left` is a message that starts with a number."""
    offsets = [_OFFSET.search(record.time or "") for record in records]
    if not any(offsets):
        return records
    votes = Counter[str | None]()
    for record, offset in zip(records, offsets, strict=True):
        votes[record.container] += 1 if offset else -bool(record.time)
    return [
        record._replace(time=offset.string[: offset.start()], lines=[offset[1], " ", *record.lines])
        if offset and votes[record.container] <= 0
        else record
        for record, offset in zip(records, offsets, strict=True)
    ]


def _writer(name: str) -> str | None:
    """`cart` for `cart.log`, `cart.log.1.gz` and `cart-2024-05-01.log`. A stream's name says nothing."""
    found = re.match(r"([\w-]+?)([-_]\d{4}-?\d\d-?\d\d[\w-]*)?(\.|$)", PurePath(name).name)
    return found[1] if found and re.search(r"[^\W\d]", found[1]) else None


def _batches(source: Source) -> Iterator[list[_Record]]:
    text = io.TextIOWrapper(source.open(), "utf-8-sig", "backslashreplace")
    records: list[_Record] = []
    latest: dict[str | None, _Record] = {}  # by container, since their lines interleave
    batch_size = record_size = 0
    for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD + 1), ""), 1):
        start = _start(line := _COLOUR.sub("", line) if "\x1b" in line else line)
        container, level, time = start.group("container", "level", "time")
        if container and not time and None in latest:  # a bar in a message
            container, rest = None, line
        else:
            rest = line[start.end() :]
        if time and (len(records) >= _BATCH_RECORDS or batch_size >= _BATCH_CHARACTERS):
            yield records
            records, latest, batch_size = [], {}, 0
        record = latest.get(container) or (records[-1] if records and not container else None)
        if time or (not record and rest.strip()):
            record = latest[container] = _Record(number, time, level, container, [])
            records.append(record)
            record_size = 0 if time else record_size
        batch_size, record_size = batch_size + len(line), record_size + len(line)
        if record_size > MAX_RECORD:
            raise InputError(f"{source.name}, line {number}: over {MAX_RECORD >> 20} MiB of text with no time in it")
        if record:
            record.lines.append(rest if rest.endswith("\n") else rest + "\n")
    if records:
        yield records
