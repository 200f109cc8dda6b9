"""Tables with what people add to them give the clean table's result."""

import io
from datetime import date, time
from uuid import UUID

import pandas as pd
import pytest

from graphsvc.analysis.localize import localize
from graphsvc.model.errors import InputError, UnknownFormatError
from graphsvc.readers import read

METRICS = "time,cpu\n2024-03-15 23:00:00,0.5\n2024-03-16 01:00:00,-1.5\n"
KPI = "region,cdn,real,predict\n" + "".join(
    f"{region},c{cdn},{1 if region == 'south' else 10},10\n"
    for region in ("north", "south", "east")
    for cdn in range(20)
)


def rows(content, **mapping):
    found = []
    for batch in read(
        io.BytesIO(content.encode()) if isinstance(content, str) else content, name="in.csv", mapping=mapping
    ):
        if hasattr(batch, "table"):
            found += batch.table.to_pylist()
        else:
            found += [batch.series.to_pylist()[row["series"]] | row for row in batch.samples.to_pylist()]
    return found


def explained(text, **columns):
    result = localize(io.BytesIO(text.encode()), measure="real", **(columns or {"forecast": "predict"}))
    return result.actual, result.forecast, [cause.element for cause in result.causes]


@pytest.mark.parametrize(
    "content",
    [
        "Date,Time,cpu\n2024-03-15,23:00:00,0.5\n2024-03-16,01:00:00,-1.5\n",
        "cpu;Time;Datum\n0,5;23:00;15.03.2024\n-1,5;1:00;16.03.2024\n",
        "date,hour,cpu\n3/15/2024,11:00 PM,0.5\n3/16/2024,1:00 AM,-1.5\nTotal,,-1\n",
        "day,time,cpu\n16 Mar 2024,00:00+01:00,0.5\n16 Mar 2024,02:00+01:00,-1.5\n",
        pd.DataFrame({"date": [date(2024, 3, 15), date(2024, 3, 16)], "time": [time(23), time(1)], "cpu": [0.5, -1.5]}),
        pd.DataFrame({"date": pd.date_range("2024-03-15", periods=2), "time": ["23:00", "1:00"], "cpu": [0.5, -1.5]}),
        "Date;Heure;cpu\n15/03/2024;23:00;0,5\n16/03/2024;01:00;-1,5\n",
        "Time (UTC+08:00),cpu\n2024-03-16 07:00,0.5\n2024-03-16 09:00,-1.5\n",
        "Time (UTC+08:00),cpu\n16/03/2024 07:00,0.5\n16/03/2024 01:00Z,-1.5\n",
        "Date,Time [America/New_York],cpu\n2024-03-15,19:00,0.5\n2024-03-15,21:00,-1.5\n",
        "time,cpu\n2024031523,0.5\n2024031601,-1.5\n",
        "time,cpu\n20240315230000,0.5\n20240316010000,-1.5\n",
        "time,cpu,weekday\n15/03/24 23:00,0.5,Friday\n16/03/24 01:00,-1.5,Saturday\n",
        "time,local,cpu\n2024-03-15 23:00,2024-03-16 08:00,0.5\n2024-03-16 01:00,2024-03-16 10:00,-1.5\n",
        "index,time,cpu\n3,2024-03-15 23:00,0.5\n8,2024-03-16 01:00,-1.5\n",
        pd.DataFrame({"cpu": [0.5, -1.5]}, pd.PeriodIndex(["2024-03-15 23:00", "2024-03-16 01:00"], freq="h")),
        METRICS + "Gesamtergebnis,-1\n",
        METRICS + "Grand Total,-1\n",
        METRICS + "(2 rows)\n",
        f"```csv\n{METRICS}```\n",
        METRICS.replace("cpu\n", "cpu\n----,---\n"),
        METRICS.replace("-1.5", "\N{MINUS SIGN}1.5"),
        METRICS.replace("cpu", "cpu,Notes").replace("0.5", "0.5,").replace("1.5", "1.5,deploy"),
    ],
)
def test_a_metric_table_as_saved(content):
    assert rows(content) == rows(METRICS)


def test_logs_and_spans_take_dates_from_their_own_column():
    split = "date,time,message\n2024-03-15,23:00:00.5,a\n,,b\n"
    assert rows(split) == rows("time,message\n2024-03-15 23:00:00.5,a\n,b\n")
    [span] = rows("trace_id,span_id,date,start_time,end_time\na,b,2024-03-15,23:59:59,00:00:01\n")
    assert (span["start_ns"], span["end_ns"], span["attributes"]) == (1710547199 * 10**9, 1710547201 * 10**9, None)


@pytest.mark.parametrize(
    "months", [("2023-12", "2024-01"), ("12.2023", "01.2024"), ("Dec-23", "Jan-24"), ("December 2023", "Jan 2024")]
)
def test_months(months):
    assert rows("date;sales\n{};1\n{};2\n".format(*months)) == rows("date,sales\n20231201,1\n20240101,2\n")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("time;paid\n1700000000;1.200,50 €\n", [("paid", 1200.5, "€")]),
        ('time,paid\n1700000000,"-$1,200.50"\n', [("paid", -1200.5, "$")]),
        ("date,Avg. Session Duration\n2024-03-15,00:01:30\n", [("Avg. Session Duration", 90, "s")]),
        ("time,lag\n1700000000,1 days 00:00:01.500000\n", [("lag", 86_401.5, "s")]),
        (pd.DataFrame({"time": [1700000000], "lag": [pd.Timedelta("1.5s")]}), [("lag", 1.5, "s")]),
        ("time;up\n1700000000;WAHR\n1700000001;FALSCH\n", [("up", 1, None), ("up", 0, None)]),
        ("date,index\n2024-03-15,5117.09\n", [("index", 5117.09, None)]),
        ("date,index\n2024-03-15,47\n2024-03-16,45\n", [("index", 47, None), ("index", 45, None)]),
        ("time,metric,value,unit\n1700000000,a,900,ms\n1700000001,a,2,s\n", [("a", 900, "ms"), ("a", 2000, "ms")]),
    ],
)
def test_measurements_are_not_taken_for_labels(content, expected):
    found = rows(content)
    assert [(row["name"], row["value"], row["unit"]) for row in found] == [pytest.approx(each) for each in expected]
    assert not any(row["labels"] for row in found)


def test_series_side_by_side_keep_their_own_times():
    text = "Time,cpu,Time,memory\n1700000000,1,1700000060,2\n1700000001,3,,\n"
    expected = [("cpu", 0, 1), ("cpu", 1, 3), ("memory", 60, 2)]
    for content in (text, pd.read_csv(io.StringIO(text))):
        assert [(row["name"], row["time_ns"] // 10**9 - 1700000000, row["value"]) for row in rows(content)] == expected


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("error", ("FALSCH", "WAHR")),
        ("error", ("0,0", "1,0")),
        ("success", ("VRAI", "FAUX")),
        ("success", ("ok", "failed")),
    ],
)
def test_flags_in_a_spreadsheets_language(column, cells):
    text = "trace_id;span_id;start;duration_ms;{}\na;1;1700000000;1;{}\na;2;1700000000;1;{}\n".format(column, *cells)
    assert [row["status"] == "error" for row in rows(text)] == [False, True]


def test_spans_with_the_types_of_pandas():
    frame = pd.DataFrame({"trace_id": [UUID(int=7)], "span_id": ["b"], "start": [1700000000]})
    frame = frame.assign(duration=pd.Timedelta("90.5s"), size=pd.cut([3], [0, 5]), month=pd.Period("2024-03"))
    [span] = rows(frame)
    assert span["trace_id"] == str(UUID(int=7)) and span["end_ns"] - span["start_ns"] == 90_500_000_000
    assert span["attributes"][0].startswith("month=2024-03") and span["attributes"][1] == "size=(0, 5]"
    assert rows(frame.to_csv(index=False))[0]["end_ns"] == span["end_ns"]


def test_a_field_from_the_files_name():
    assert [row["instance"] for row in rows(METRICS, instance="{file}")] == ["in", "in"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Time (CST),cpu\n2024-03-15 10:00,1\n", "row 2.*CST, which is no clear time zone"),
        ("time\torders\n15.03.2024 10:00\t1.234\n15.03.2024 10:01\t987\n", "row 2.*decimals or thousands"),
        ("time,metric,value,unit\n1700000000,a,1,ms\n1700000001,a,2,GB\n", "row 3.*'GB' is another unit than the ms"),
        ("trace_id,span_id,start,duration_ms,success\na,b,1700000000,1,kinda\n", "row 2.*--map success="),
        (io.BytesIO("time,Größe\n1700000000,1\n".encode("cp1252")), "row 1: the text isn't UTF-8"),
    ],
)
def test_what_is_unclear_is_named(content, message):
    with pytest.raises(InputError, match=message):
        rows(content)


def test_a_row_of_units():
    [sample] = rows("time,metric,value\n,,ms\n1700000000,wait,3\n")
    assert (sample["name"], sample["unit"], sample["labels"]) == ("wait", "ms", [])
    [span] = rows("trace_id,span_id,start,duration\n,,,[ms]\na,b,1700000000,3\n")
    assert span["end_ns"] - span["start_ns"] == 3_000_000


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("cpu,mem\n1,2\n", UnknownFormatError, "^in.csv: not a metric table: no column for the time.*'cpu', 'mem'$"),
        ("time,cpu\n10:00,1\n", InputError, "row 2, column 'time': '10:00' is a time of day"),
        ("date,time,cpu\n2024-03-15,10:00,1\n,11:00,2\n", InputError, "row 3, column 'date': the empty cell"),
        ("date,time,cpu\n03/04/2024,10:00,1\n", InputError, "column 'date'.*day/month or month/day"),
    ],
)
def test_a_missing_time_is_named(text, error, message):
    with pytest.raises(error, match=message):
        rows(text)


@pytest.mark.parametrize(
    "totals",
    [
        "Total,,420,600\n",
        "TOTAL,,900,900\n",
        "All,All,420,600\n",
        "Gesamtergebnis,,420,600\n",
        "合计,,420,600\n",
        "Sum,,420,600\n",
        ",,420,600\n",
        "north Total,,200,200\nsouth Total,,20,200\neast Total,,200,200\nGrand Total,,420,600\n",
        "north,Total,200,200\nsouth,Total,20,200\neast,Total,200,200\n",
    ],
)
def test_totals_are_not_leaves(totals, caplog):
    assert explained(KPI + totals) == explained(KPI) == (420, 600, [{"region": "south"}])
    assert "of totals, from row 62" in caplog.text


@pytest.mark.parametrize("name", ["Total", "all", "orders total"])
def test_a_leaf_may_be_named_like_a_total(name):
    assert explained(KPI.replace("south", name)) == (420, 600, [{"region": name}])


def test_a_history_with_dates_apart_and_a_total():
    leaves = [(day, region) for day in range(13, 19) for region in "abcdefghijklmnopqrst"]
    lines = [f"{day}/03/2024,10:00,{region},{9 if (day, region) == (18, 'b') else 90}\n" for day, region in leaves]
    text = "date,time,region,real\n" + "".join(lines) + "Total,,,10719\n"
    assert explained(text, time="time") == (1719, 1800, [{"region": "b"}])


@pytest.mark.parametrize(
    "saved",
    [
        lambda frame: frame.assign(weekday=frame.time.dt.day_name(), week=frame.time.dt.isocalendar().week),
        lambda frame: frame.assign(returns=frame.index * 7 % 11 % 3, share=[f"{n * 5 % 13}%" for n in frame.index]),
        lambda frame: frame.assign(time=frame.time.dt.strftime("%m.%Y")),
        lambda frame: frame.assign(time=frame.time + pd.to_timedelta(frame.index % 3, "s")),
        lambda frame: frame.assign(real="$" + frame.real.astype(str)),
    ],
)
def test_a_history_as_people_keep_it(saved):
    months = pd.date_range("2023-08-01", periods=7, freq="MS")
    frame = pd.MultiIndex.from_product([months, [*"abcde"], [*"wxyz"]], names=["time", "region", "cdn"]).to_frame(False)
    frame["real"] = 90 - 81 * ((frame.time == months[-1]) & (frame.region == "b"))
    assert explained(saved(frame).to_csv(index=False), time="time") == (1476, 1800, [{"region": "b"}])


def test_minutes_of_several_days_are_not_taken_for_rounds_of_a_poll():
    times = [f"2024-03-{day} 10:0{minute}" for day in (14, 15) for minute in range(4)]
    text = "time,region,real\n" + "".join(f"{time},{region},10\n" for time in times for region in "ab")
    assert explained(text, time="time") == (20, 20, [])
