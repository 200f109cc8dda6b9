"""Masking secrets before they are stored. Masking what is already masked changes nothing.

A column is searched for hints as one run of bytes. Only its distinct texts that have a hint are looked at closely.
"""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.model import attributes
from graphsvc.model.iris import digest
from graphsvc.model.logs import LogBatch
from graphsvc.model.prov import ProvBatch, Value
from graphsvc.model.series import SeriesBatch
from graphsvc.model.spans import SpanBatch

MASK = "REDACTED"  # OpenTelemetry's word for it
Batch = TypeVar("Batch")

_CLEAR = r"pass(?:word|wd|phrase)|(?:api|secret|private)[-_.]?key|(?:client|api)[-_.]?secret|(?:access|auth)[-_.]?token"
_USUAL = rf"{_CLEAR}|secret|token|credentials?|(?:access|account|subscription)[-_.]?key|jwt|[-_.]pass"
_HINT = r"(?i)pass|pwd|secret|token|key|credential|jwt|auth|cookie|bearer|sig|sess|:[^\s/]*@"
_KEY = re.compile(rf"(?i)(?:{_USUAL}|authorization|cookies?|[-_.]pwd|header\.(?:set[-_])?cookie\..*)$")
_CLEAR_KEY = re.compile(rf"(?i)(?:{_CLEAR})$")
_NUMBER = re.compile(r"-?\d{1,9}(?:\.\d+)?")  # a count or a time, as in `time_to_first_token`
_URL_PASSWORD = r"""(://[^\s/:?#"]{0,256}:)(?:[^\s/"\d][^\s/"]{0,1000}|[^\s/?#"]{1,1000})(@)"""
_NAMED = rf"(?:{_USUAL}|pwd)"
_OPTION = rf"(?:--[\w.-]{{0,64}}|-){_NAMED}"  # of a command line
_IS_OPTION = re.compile(f"(?i){_OPTION}").fullmatch
# In each, the secret lies between two groups. These patterns suit both Python and Arrow.
_IN_TEXT = (
    _URL_PASSWORD,
    rf"""((?:{_NAMED}|authorization|cookie)"?\s?[:=]\s?\[?")(?:[^"\\]|\\.)+(")""",
    rf"""((?:{_NAMED}|authorization|cookie)'?\s?[:=]\s?\[?')[^']+(')""",
    rf"""({_NAMED}\\":\s?\\")[^"\\]+(\\")""",
    r"""((?:pass(?:word|wd)|pwd)=)[^\s&;"'?$][^\s&;"']*()""",
    rf"""({_NAMED}=)(?:[^\s&;"'?$\d.]|[\d.]{{1,64}}[^\s&;,)"'\d.]|\d{{10}})[^\s&;"']*()""",
    r"""([?&;](?:key|sig|auth|(?:x-amz-|x-goog-)?signature|j?session_?id)=)[^\s&;"'#]+()""",
    r"""((?:authorization[:=] ?(?:basic|bearer|token)|api[-_]?key:) )[^\s"',]+()""",
    rf"""((?:^|[\s"']){_OPTION}(?: |', '|", ?"))[^\s"'-][^\s"']*()""",
    r"""(pass(?:word|wd|phrase) ?: )[^\s"'\[]+()""",
    r"""(\bbearer )[\w.~+/=-]{16,}()""",
    r"""(cookie: )[\w.-]{1,256}=[^\r\n"']*()""",
)
_RULES = [re.compile(rule, re.IGNORECASE) for rule in _IN_TEXT]
_SUSPECT_TEXT = "(?i)" + "|".join(re.sub(r"\{([01]),\d+\}", r"{\1,}", rule) for rule in _IN_TEXT)
_SUSPECT = rf"""{_SUSPECT_TEXT}|(?:{_NAMED}|authorization|cookies?)(?:=|\\*")|header\.(?:set[-_])?cookie\."""


def mask(batch: Batch) -> Batch:
    """The batch, with the usual secrets replaced by `MASK`."""
    changes: dict[str, Any] = {}
    if isinstance(batch, SpanBatch):
        rows = _in_columns(batch.table, _text, "service", "instance", "operation", "status_message")
        rows = _in_attributes(_in_columns(rows, _json, "events", "links"), "attributes", "attribute_types")
        changes["table"] = _in_attributes(rows, "resource", "resource_types")
    elif isinstance(batch, LogBatch):
        rows = _in_columns(batch.table, _text, "service", "instance", "message")
        changes["table"] = _in_attributes(rows, "attributes", "attribute_types")
    elif isinstance(batch, SeriesBatch):
        changes["series"] = _in_series(batch.series)
    elif isinstance(batch, ProvBatch):
        changes = _in_document(batch)
    return replace(batch, **changes) if changes else batch  # type: ignore[type-var]


def _text(text: str) -> str:
    for rule in _RULES:
        text = rule.sub(rf"\1{MASK}\2", text)
    return text


def _value(key: str, value: Any) -> Any:
    if _KEY.search(key) and value not in (None, "", "true", "false") and not isinstance(value, bool):
        is_number = key.lower().endswith("token") and _NUMBER.fullmatch(str(value))
        return value if is_number else MASK
    if isinstance(value, dict):
        return {name: _value(name, each) for name, each in value.items()}
    if isinstance(value, list):
        is_secret = [False, *(isinstance(each, str) and _IS_OPTION(each) for each in value)]
        pairs = zip(is_secret, value, strict=False)
        return [MASK if hide and not str(each).startswith("-") else _value("", each) for hide, each in pairs]
    return _text(value) if isinstance(value, str) else value


def _json(text: str) -> str:
    masked = _value("", value := json.loads(text))
    return text if masked == value else json.dumps(masked, ensure_ascii=False)


def _typed_entry(typed: str) -> str:
    """An entry, after its type letter."""
    stated = attributes.decode([typed[1:]], typed[0])
    if (masked := _value("", stated)) == stated:
        return typed
    (entry,), letter = attributes.encode(masked)
    return letter + entry


def _suspects(texts: pa.Array) -> pa.Array | None:
    """Which of the texts may hold a secret, if any does."""
    if not len(texts) or (data := texts.buffers()[2]) is None:
        return None
    start, end = np.frombuffer(texts.buffers()[1], np.int32)[[texts.offset, texts.offset + len(texts)]]
    whole = pa.Array.from_buffers(pa.binary(), 1, [None, pa.py_buffer(np.array([start, end], np.int32)), data])
    if not pc.match_substring_regex(whole, _HINT)[0].as_py():
        return None
    encoded = texts.dictionary_encode()
    found = pc.match_substring_regex(encoded.dictionary, _SUSPECT)
    return found.take(encoded.indices).fill_null(False) if found.true_count else None


def _each_distinct(texts: pa.Array, change: Callable[[str], str]) -> pa.Array:
    encoded = texts.dictionary_encode()
    return pa.array(map(change, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def _in_columns(rows: pa.Table, change: Callable[[str], str], *names: str) -> pa.Table:
    for name in names:
        texts = rows[name].combine_chunks()
        if (found := _suspects(texts)) is not None:
            rows = _with(rows, name, pc.replace_with_mask(texts, found, _each_distinct(texts.filter(found), change)))
    return rows


def _in_attributes(rows: pa.Table, name: str, types_name: str) -> pa.Table:
    lists = rows[name].combine_chunks()
    entries = lists.flatten()
    if (found := _suspects(entries)) is None:
        return rows
    offsets = pa.array(np.append(0, np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())), pa.int32())
    letters = pa.array(list("".join(rows[types_name].drop_null().to_pylist())), pa.string())
    typed = _each_distinct(pc.binary_join_element_wise(letters.filter(found), entries.filter(found), ""), _typed_entry)
    entries = pc.replace_with_mask(entries, found, pc.utf8_slice_codeunits(typed, 1))
    letters = pc.replace_with_mask(letters, found, pc.utf8_slice_codeunits(typed, 0, 1))
    entries, letters = (pa.ListArray.from_arrays(offsets, each, mask=lists.is_null()) for each in (entries, letters))
    return _with(_with(rows, name, entries), types_name, pc.binary_join(letters, ""))


def _in_series(series: pa.Table) -> pa.Table:
    """Series that differ only in a secret must stay apart, so each gets a label with 24 bits of a digest."""
    masked = _in_columns(series, _text, "name", "service", "instance")
    if _suspects(series["labels"].combine_chunks().flatten()) is None:
        return masked
    labels = series["labels"].to_pylist()
    for row, entries in enumerate(labels):
        stated = dict(map(attributes.split_entry, entries))
        if (hidden := _value("", stated)) != stated:
            labels[row] = attributes.encode(hidden | {"redacted": digest(entries)[:6]})[0]
    return _with(masked, "labels", pa.array(labels, series["labels"].type))


def _in_document(batch: ProvBatch) -> dict[str, Any]:
    """Only what is clearly a secret, since a document should come back as it went in."""

    def hidden(key: str, value: Value) -> Value:
        if key in secret_keys and value.text and value.type == Value("").type:
            return Value(MASK)
        return value._replace(text=_RULES[0].sub(rf"\1{MASK}\2", value.text)) if "@" in value.text else value

    pairs = [pair for statement in batch.statements for pair in statement.attributes]
    secret_keys = set(filter(_CLEAR_KEY.search, {key for key, _ in pairs}))
    if all(hidden(key, value) == value for key, value in pairs if key in secret_keys or "@" in value.text):
        return {}
    statements = [s._replace(attributes=[(k, hidden(k, v)) for k, v in s.attributes]) for s in batch.statements]
    return {"statements": statements}


def _with(rows: pa.Table, name: str, column: pa.Array) -> pa.Table:
    return rows.set_column(rows.column_names.index(name), rows.field(name), column)
