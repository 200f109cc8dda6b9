import io

import pytest

from graphsvc.model.errors import InputError, UnknownFormatError
from graphsvc.readers import read, text_log

T = 1_710_496_800 * 10**9  # 2024-03-15T10:00:00Z


def records(text, *fields, name="logs/cart.log.1"):
    batches = read(io.BytesIO(text.encode()), name=name)
    return [tuple(row[field] for field in fields) for batch in batches for row in batch.table.to_pylist()]


@pytest.mark.parametrize(
    "start",
    [
        "2024-03-15 10:00:00,000 - app - ERROR -",
        "2024-03-15T11:00:00.000+01:00 ERROR 1 --- [main]",
        "2024-03-15T10:00:00Z\tERROR\t",
        "2024-03-15 10:00:00.000 | ERROR    |",
        "[2024-03-15 10:00:00 +0000] [7] [ERROR]",
        "2024/03/15 10:00:00 [error]",
        "ERROR 2024-03-15 10:00:00",
        "15-Mar-2024 10:00:00.000 SEVERE",
        "\x1b[2m15/03/2024 10:00:00\x1b[0m ERROR",
    ],
)
def test_usual_layouts(start):
    trace = 'failed, badly\nTraceback:\n\n  File "a.py", line 3, in f\nValueError: no'
    found = records(f"{start} {trace}\r\n{start} again", "time_ns", "service", "severity", "message")
    assert [record[:3] for record in found] == [(T, "cart", "error")] * 2
    assert found[0][3].endswith(trace)


def test_interleaved_containers_keep_their_own_stack_traces():
    text = (
        "cart-1  | 2024-03-15 10:00:00 ERROR failed\n"
        "pay-1   | 2024-03-15 10:00:01 INFO paid trace_id=4bf92f3577b34da6a3ce929d0e0e4736\n"
        "cart-1  |     at Cart.add\n"
    )
    assert records(text, "service", "instance", "trace_id") == [
        ("cart", "cart-1", None),
        ("pay", "pay-1", "4bf92f3577b34da6a3ce929d0e0e4736"),
    ]
    assert records(text, "message")[0] == ("ERROR failed\n    at Cart.add",)


def test_batches_split_between_records_and_a_banner_is_kept(monkeypatch):
    monkeypatch.setattr(text_log, "_BATCH_RECORDS", 2)
    text = "Shop 1.0\n" + "2024-03-15 10:00:00 up\n  more\n" * 3
    assert records(text, "time_ns", "message") == [(T, "Shop 1.0"), *[(T, "up\n  more")] * 3]


@pytest.mark.parametrize("name", ["<stdin>", "the input", "-", "0.log"])
def test_a_stream_names_no_service(name):
    assert records("2024-03-15 10:00:00 INFO up\n", "service", name=name) == [("unknown_service",)]


@pytest.mark.parametrize(
    "table",
    [
        "time\tservice\tmessage\n" + "2024-03-15 10:00:00\tweb\thello\n" * 3,
        "2024-03-15 11:00:00 export\ntime | service | message\n" + "2024-03-15 10:00:00 | web | hello\n" * 3,
        "time,service,message\n" + "2024-03-15 10:00:00 UTC,web,hello\n" * 3,
        "time\tservice\tmessage\n2024-03-15 10:00:00\tweb\terror\n",
        "service | time | message\n" + "web | 2024-03-15 10:00:00 | hello\n" * 3,
        'service,time,message\nweb,1710496800,"output:\n' + "2024-03-15 10:00:00 INFO hello\n" * 3 + '"\n',
    ],
)
def test_a_table_stays_a_table(table):
    [record] = set(records(table, "time_ns", "service", "message"))
    assert record[:2] == (T, "web")
    assert record[2] in ("hello", "error") or record[2].startswith("output:")


def test_unclear_times_are_refused(monkeypatch):
    with pytest.raises(UnknownFormatError, match="line 1: the log's times lack a year"):
        records("Mar 15 10:00:00 host sshd[1]: hello\n" * 2)
    with pytest.raises(InputError, match="has no clear time zone"):
        records("2024-03-15 10:00:00 CST [1] LOG: hello\n" * 2)
    monkeypatch.setattr(text_log, "MAX_RECORD", 100)
    with pytest.raises(InputError, match=r"line 3: over .* with no time"):
        records("2024-03-15 10:00:00 INFO a\n" * 2 + "x" * 500)


def test_a_year_of_two_digits_comes_first_in_sparks_layout_only():
    assert records("24/03/15 10:00:00 INFO SparkContext: Running\n", "time_ns") == [(T,)]
    assert records("15/03/24 10:00:00 INFO cart.views: running\n", "time_ns") == [(T,)]


def test_a_message_may_start_like_an_offset():
    text = "2024-03-15 10:00:00 INFO ready\n2024-03-15 10:00:00 -1000 left\n"
    assert records(text, "time_ns", "message") == [(T, "INFO ready"), (T, "-1000 left")]
