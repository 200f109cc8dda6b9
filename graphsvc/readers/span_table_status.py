"""A span's kind and status, from the words and codes that tables have for them."""

import re
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.readers.tables import TableChunk, flags
from graphsvc.readers.tables.arrays import per_distinct, string
from graphsvc.readers.tables.chunk import spelling
from graphsvc.readers.tables.numbers import GAP

_KINDS = {
    "internal": "internal local 1",
    "server": "server entry 2",
    "client": "client exit 3",
    "producer": "producer 4",
    "consumer": "consumer 5",
}
_STATUSES = {
    "unset": "unset 0",
    "ok": "ok 1 success successful succeeded completed",
    "error": "error err fail failed failure fault exception timeout unknown cancelled canceled aborted internal "
    "internalerror unknownerror unavailable deadlineexceeded resourceexhausted notfound invalidargument alreadyexists "
    "permissiondenied unauthenticated unimplemented failedprecondition outofrange dataloss",
}


def kind_named(text: str) -> str | None:
    word = spelling(text.removesuffix(".0")).removeprefix("spankind")
    return next((kind for kind, words in _KINDS.items() if word in words.split()), None)


def statuses(chunk: TableChunk, columns: Mapping[str, str], kind: pa.Array) -> pa.Array:
    """An error in any column wins; otherwise the first column that says `ok`."""
    status = pa.repeat(string("unset"), len(chunk))
    for field in ("success", "status", "error", "http_status"):
        if field in columns:
            with chunk.reading(columns[field]):
                said = per_distinct(chunk.text(columns[field]), _STATUS_READERS[field])
            # OpenTelemetry counts a 4xx answer as the client's error, and not the server's.
            refused = pc.if_else(pc.equal(kind, string("client")), string("error"), string(None))
            said = pc.if_else(pc.equal(said, string("4xx")), refused, said)
            status = pc.if_else(pc.equal(status, string("error")), status, pc.coalesce(said, status))
    return status


def _http_status(text: str) -> str | None:
    return {"4": "4xx", "5": "error"}.get(text[0]) if re.match(r"\d{3}\b", text) else None


def _status_code(text: str, field: str = "status") -> str | None:
    word = spelling(text.removesuffix(".0")).removeprefix("statuscode")
    if re.match(r"[1-5]\d\d\b", text):
        return _http_status(text)
    if word.isdecimal() and 2 <= int(word) <= 16:  # OpenTelemetry's 2, and gRPC's codes
        return "error"
    if re.fullmatch(GAP, text, re.IGNORECASE):
        return None
    if re.fullmatch(f"{flags.TRUE}|{flags.FALSE}", text, re.IGNORECASE):
        return _success_flag(text)
    for status, words in _STATUSES.items():
        if (word or "unset") in words.split():
            return None if status == "unset" else status
    raise ValueError(
        f"is not a status; use ok, error or a code, or keep the column as an attribute with --map {field}="
    )


def _error_flag(text: str) -> str | None:
    """Anything but a no is an error, since such columns often hold the error's message."""
    return None if re.fullmatch(f"{flags.NO}|{GAP}|ok", text, re.IGNORECASE) else "error"


def _success_flag(text: str) -> str | None:
    if re.fullmatch(flags.NO, text, re.IGNORECASE):
        return "error"
    return "ok" if re.fullmatch(flags.YES, text, re.IGNORECASE) else _status_code(text, "success")


_STATUS_READERS = {"success": _success_flag, "status": _status_code, "error": _error_flag, "http_status": _http_status}
