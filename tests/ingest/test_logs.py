import io
import json
from datetime import timedelta

import pyarrow as pa
import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

import graphsvc
from graphsvc import readers
from graphsvc.ingest.loader import write
from graphsvc.ingest.templates import templates
from graphsvc.model.errors import InputError
from graphsvc.model.logs import LogBatch
from graphsvc.model.spans import SpanBatch
from graphsvc.readers import otlp_logs
from graphsvc.readers.log_rows import batch_of
from tests.graph_contents import contents
from tests.log_samples import FAULT, shop_logs
from tests.span_samples import START_NS, shop_spans

TRACE, SPAN = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
RECORD = (START_NS, TRACE, SPAN, "cart", "cart-0", "error", "no item 7")


def read(content, **options):
    (batch,) = readers.read(io.BytesIO(content if isinstance(content, bytes) else content.encode()), **options)
    return [tuple(row.values())[:7] for row in batch.table.to_pylist()]


def request(**fields):
    resource = [
        {"key": k, "value": {"string_value": v}} for k, v in [("service.name", "cart"), ("host.name", "cart-0")]
    ]
    ids = {"trace_id": bytes.fromhex(TRACE), "span_id": bytes.fromhex(SPAN)}
    record = {"severity_number": 17, "body": {"string_value": "no item 7"}, **ids, **fields}
    return LogsData(resource_logs=[{"resource": {"attributes": resource}, "scope_logs": [{"log_records": [record]}]}])


@pytest.mark.parametrize("time", ["time_unix_nano", "observed_time_unix_nano"])
def test_every_otlp_encoding_gives_the_same_record(time):
    message = request(**{time: START_NS})
    binary, generic = message.SerializeToString(), MessageToDict(message)
    specified = MessageToDict(message, use_integers_for_enums=True)
    specified["resourceLogs"][0]["scopeLogs"][0]["logRecords"][0] |= {"traceId": TRACE, "spanId": SPAN}
    documents = (generic, specified, MessageToDict(message, preserving_proto_field_name=True))
    for content in (binary, len(binary).to_bytes(4) + binary, *map(json.dumps, documents)):
        assert read(content) == [RECORD]
    assert otlp_logs.to_batch(binary).table == otlp_logs.to_batch(generic).table


@pytest.mark.parametrize("bad", [request().SerializeToString(), b"\x0a\xff", {"resourceLogs": [1]}, {"other": 1}])
def test_a_bad_request_is_named(bad):
    with pytest.raises(InputError, match=r"^the post: malformed OTLP logs"):
        otlp_logs.to_batch(bad, "the post")


def test_tables_and_json_lines_give_the_same_record():
    line = {"@timestamp": "2024-05-01T12:00:00Z", "traceId": TRACE, "spanId": SPAN, "pod": "cart-0"}
    line |= {"level": "SEVERE", "msg": "no item 7"}
    assert read(json.dumps(line)) == read(";".join(line).upper() + "\n" + ";".join(line.values())) == [RECORD]
    assert read(json.dumps(line).replace("msg", "said"), mapping={"message": "said"}) == [RECORD]


def test_a_container_line_is_unwrapped_and_gives_its_level_and_ids():
    written = f"12:00:00.000 ERROR trace_id={TRACE} span_id={SPAN} no item 7"
    lines = [json.dumps({"log": written + "\n", "stream": "stdout"}), "\tat Cart.java"]
    (batch,) = readers.read(pa.table({"TimeUnixNano": [START_NS, None], "Pod": ["cart-0"] * 2, "Log": lines}))
    first, second = batch.table.to_pylist()
    assert tuple(first.values())[:7] == (*RECORD[:6], written)
    assert (second["time_ns"], second["trace_id"], second["severity"]) == (START_NS, None, None)


def test_a_table_of_logs_needs_times():
    with pytest.raises(InputError, match="--map time=COLUMN"):
        read("level,message\ninfo,hello\n")


@pytest.mark.parametrize(
    ("message", "template"),
    [
        (f"2024-05-01 12:00:00,123 INFO trace_id={TRACE} took 12.5ms", "took <*>"),
        ("user 'ann lee' isn't in \"a b\" at 10.0.0.1:80", "user <*> isn't in <*> at <*>"),
        ("[pay][saved Order(id=7, lines=[Line(a=b)])]", "[pay][saved <*>"),
        ("\x1b[31mERROR\x1b[0m out of stock", "out of stock"),
        ("stops [north, south] on Sat May 04 07:16:00 CST 2013", "stops <*> on <*>"),
        ("Http2Client lost f3d4d4ef-693b-4456-8eed-59c0d717dd08 user=ann\n  at x", "Http2Client lost <*> user=<*>"),
        ('{"level": "info", "msg": "sent 3 mails", "to": "ann"}', "sent <*> mails"),
    ],
)
def test_variable_parts_are_masked(message, template):
    assert templates(pa.array([message, "", message])).to_pylist() == [template, "", template]


def spans_and_logs():
    spans = shop_spans(seconds=1)
    events = [{"time_ns": START_NS, "name": "exception", "attributes": {"exception.type": "KeyError"}}]
    column = pa.array([json.dumps(events), *[None] * (len(spans) - 1)])
    spans = spans.set_column(spans.schema.get_field_index("events"), "events", column)
    origins = [tuple(row.values()) for row in spans.select(["trace_id", "span_id"])[:3].to_pylist()]
    rows = [(START_NS, *ids, "cart", None, "info", "got 1", None, None) for ids in [*origins, *[(None, None)] * 2]]
    return ("spans", SpanBatch(spans)), ("logs", batch_of(rows))


def test_logs_meet_their_spans_in_either_order_and_load_once(graph, embedded):
    spans, logs = spans_and_logs()
    for target, order in ((graph, (logs, spans, logs, spans)), (embedded, (spans, logs))):
        for batch in order:
            write(target.store, [batch])
    found = contents(graph.store)
    assert found == contents(embedded.store)
    assert (len(found["Log"]), len(found["WAS_GENERATED_BY"]), found["LogMinute"][0]["records"]) == (6, 4, 6)
    rows = graph.query("trace_logs", {"trace_id": spans[1].table["trace_id"][0].as_py()}).rows
    assert [row[2:4] for row in rows] == [["error", "exception: KeyError"], *[["info", "got 1"]] * 3]


@pytest.mark.parametrize(("source", "tied"), [("otlp", 1), ("spans.csv", 2)])
def test_only_live_spans_look_for_early_records_by_time(graph, source, tied):
    spans = shop_spans(seconds=1)
    ids = spans["trace_id"][0].as_py(), spans["span_id"][0].as_py()
    times = START_NS - 30 * 10**9, START_NS + 3600 * 10**9
    write(graph.store, [("logs", batch_of([(time, *ids, "cart", None, "info", "got", None, None) for time in times]))])
    write(graph.store, [(source, SpanBatch(spans))])
    assert graph.store.edge_counts()["WAS_GENERATED_BY"] == tied


def test_exported_logs_load_again(embedded, tmp_path):
    write(embedded.store, spans_and_logs())
    embedded.export(tmp_path / "all.json")
    with graphsvc.open(tmp_path / "copy") as copy:
        copy.load(tmp_path / "all.json")
        assert contents(copy.store, ignoring=["source"]) == contents(embedded.store, ignoring=["source"])


def test_logs_alone_are_diagnosed_before_and_after_training(graph):
    write(graph.store, [("logs", LogBatch(shop_logs("short")))])
    for _ in range(2):
        (incident,) = graph.diagnose(method="logs")
        assert (incident.start, incident.causes[0].name) == (
            pytest.approx(FAULT.start, abs=timedelta(seconds=2)),
            "stock",
        )
        assert [model.name for model in graph.train()] == ["log-steps"]
