"""JSON Lines, or a JSON array, of records. A nested value stays in its cell as JSON text."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, TextIO

import pyarrow as pa

from graphsvc.model.errors import InputError, UnknownFormatError
from graphsvc.readers.tables.arrays import strings
from graphsvc.readers.tables.chunk import Conventions, TableChunk, chunks

MAX_DOCUMENT = 1 << 29  # characters of an array or a line, which is parsed whole
MAX_KEYS = 10_000
_BATCH = 50_000
_MAX_SPARSE_CELLS = 30_000_000  # in a batch where under 1% hold a value; each key is a column in every row


def read_records(head: str, rest: TextIO, name: str) -> Iterator[TableChunk]:
    """`head` is the start of the text, up to the end of a line."""
    records: Iterator[tuple[int, Any]]
    if head.lstrip().startswith("["):
        records = enumerate(_parse(head + rest.read(MAX_DOCUMENT), name, 1), 1)
    elif head.lstrip().partition("\n")[0].rstrip().endswith(("{", "[", ",")):
        raise UnknownFormatError(f"{name}: not a table: a JSON document, and no list of records")
    else:
        lines = chain(head.removesuffix("\n").split("\n"), iter(lambda: rest.readline(MAX_DOCUMENT), ""))
        records = ((number, _parse(line, name, number)) for number, line in enumerate(lines, 1) if line.strip())
    conventions = Conventions()
    keys: dict[str, None] = {}
    batch = list(islice(records, 1))
    if not batch or not isinstance(batch[0][1], dict) or not batch[0][1]:
        raise UnknownFormatError(f"{name}: not a table: the JSON holds no records")
    while batch := batch + list(islice(records, _BATCH)):
        for number, record in batch:
            if not isinstance(record, dict):
                raise InputError(f"{name}, row {number}: expected a JSON object")
            keys.update(dict.fromkeys(record))
        if len(keys) > MAX_KEYS:
            raise InputError(f"{name}: the records have more than {MAX_KEYS:,} different keys")
        cells = len(keys) * len(batch)
        if cells > _MAX_SPARSE_CELLS and cells > 100 * sum(len(record) for _, record in batch):
            raise InputError(
                f"{name}, row {batch[-1][0]}: {len(keys):,} different keys so far, and few in each record; "
                'put the rare ones in an object under "attributes"'
            )
        columns = [text_cells(record.get(key) for _, record in batch) for key in keys]
        conventions.decimal_marks.update(dict.fromkeys(keys, "."))
        table = pa.Table.from_arrays(columns, names=list(keys))
        yield from chunks(name, table, [number for number, _ in batch], conventions)
        batch = []


def text_cells(values: Iterable[Any]) -> pa.Array:
    return strings(
        [
            value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
            for value in values
        ]
    )


def _parse(text: str, name: str, line: int) -> Any:
    if len(text) >= MAX_DOCUMENT:
        raise InputError(f"{name}: a JSON value of over {MAX_DOCUMENT >> 20} MB; save it as JSON Lines")
    try:
        return json.loads(text.rstrip().encode())
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {line + error.lineno - 1}: broken or cut-short JSON: {error.msg}") from None
    except UnicodeError:
        raise InputError(f"{name}, line {line}: the text isn't UTF-8; save the file as UTF-8") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name}, line {line}: JSON nested too deeply, or with too long a number") from None
