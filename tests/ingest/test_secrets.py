import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from graphsvc.ingest.loader import write
from graphsvc.ingest.secrets import mask
from graphsvc.model import attributes
from graphsvc.model.logs import LOGS, LogBatch
from graphsvc.model.prov import ProvBatch, Statement, Value
from graphsvc.model.series import SAMPLES, SERIES, SeriesBatch
from graphsvc.model.spans import SPANS, SpanBatch
from tests.graph_contents import contents
from tests.span_samples import START_NS, shop_spans

SECRET = "hunter2hunter2hunter2"
URL = f"postgres://app:{SECRET}@db:5432/shop"


def spans(stated, **columns):
    """Only the middle one of three spans has the attributes."""
    rows = shop_spans(seconds=1).slice(0, 3).to_pylist()
    rows[0]["attributes"], rows[0]["attribute_types"] = attributes.encode({"n": 1})
    rows[1]["attributes"], rows[1]["attribute_types"] = attributes.encode(stated)
    rows[1] |= columns
    return SpanBatch(pa.Table.from_pylist(rows, SPANS))


def masked(stated):
    once = mask(spans(stated))
    assert mask(once) == once
    assert once.table.take([0, 2]) == spans(stated).table.take([0, 2])
    row = once.table.to_pylist()[1]
    return attributes.decode(row["attributes"], row["attribute_types"])


@pytest.mark.parametrize(
    "key", ["http.request.header.authorization", "Set-Cookie", "db.password", "x-api-key", "accessToken", "DB_PASS"]
)
@pytest.mark.parametrize("value", [SECRET, [SECRET], 123456789012])
def test_a_key_names_a_secret(key, value):
    assert masked({key: value, "z": 2}) == {key: "REDACTED", "z": 2}


@pytest.mark.parametrize(
    "text",
    [
        "redis://:%s@cache:6379",
        "https://shop/pay?id=7&access_token=%s&x=1",
        "https://blob/a?sig=%s",
        "Server=db;Pwd=%s;Database=shop",
        "UPDATE users SET password = '%s'",
        'sent {"user": "a", "password": "%s"}',
        "Authorization: Basic %s",
        "refused Bearer %s",
        "Cookie: session=%s",
        "app --db-password %s --verbose",
        "Command '['login', '--token', '%s']' failed",
        "login password: %s",
    ],
)
def test_a_text_keeps_all_but_its_secret(text):
    expected = "Cookie: REDACTED" if text.startswith("Cookie") else text % "REDACTED"
    stated = {"a": text % SECRET, "b": {"c": [text % SECRET]}}
    assert masked(stated) == {"a": expected, "b": {"c": [expected]}}


def test_the_argument_after_an_option_that_names_a_secret():
    arguments = ["app", "--password", SECRET, "--no-token", "--port", "80"]
    assert masked({"process.command_args": arguments})["process.command_args"] == [
        *arguments[:2],
        "REDACTED",
        *arguments[3:],
    ]


def test_what_is_no_secret_stays():
    stated = {
        "gen_ai.usage.input_tokens": 120,
        "gen_ai.server.time_to_first_token": 0.25,
        "has_password": True,
        "url": "http://shop:8080?mail=a@example.org",
        "db.statement": "SELECT 1 FROM users WHERE password=? AND token=$2",
        "error": "invalid token: expired",
        "cache.key": "cart:7",
        "command": "app --max-tokens 100 --token-file a.txt, then a one-time-password check",
    }
    assert masked(stated) == stated


def test_no_file_of_the_store_holds_a_secret(embedded):
    stated = {"authorization": SECRET, "db.url": URL}
    entries, letters = attributes.encode(stated)
    events = json.dumps([{"time_ns": START_NS, "name": URL, "attributes": stated}])
    links = json.dumps([{"trace_id": "a", "span_id": "b", "attributes": {"cookie": SECRET}}])
    more = {"resource": entries, "resource_types": letters, "operation": URL, "status_message": URL}
    log = {"time_ns": START_NS, "service": "a", "message": URL, "attributes": entries, "attribute_types": letters}
    series = [{"name": "up", "labels": [f"api_key={SECRET}{n}"], "instance": URL} for n in range(2)]
    samples = [{"series": n, "time_ns": START_NS, "value": n} for n in range(2)]
    said = [("http://example.org/password", Value(SECRET)), ("http://example.org/from", Value(URL))]
    batches = [
        spans(stated, events=events, links=links, **more),
        LogBatch(pa.Table.from_pylist([log], LOGS)),
        SeriesBatch(pa.Table.from_pylist(series, SERIES), pa.Table.from_pylist(samples, SAMPLES)),
        ProvBatch([Statement("Entity", "http://example.org/e", attributes=said)], "json"),
    ]
    new = write(embedded.store, [("test", batch) for batch in batches])
    assert (new["Span"], new["Series"], new["Entity"]) == (3, 2, 1)
    assert not write(embedded.store, [("test", mask(batch)) for batch in batches])
    assert "postgres://app:REDACTED@db:5432/shop" in str(contents(embedded.store))
    for file in filter(lambda path: path.is_file(), embedded.store.folder.rglob("*")):
        data = str(pq.read_table(file).to_pylist()).encode() if file.suffix == ".parquet" else file.read_bytes()
        assert SECRET.encode() not in data, file
