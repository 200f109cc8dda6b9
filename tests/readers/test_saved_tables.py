"""Tables with what people add to them give the clean table's result."""

import io
from datetime import date, time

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


def rows(content):
    found = []
    for batch in read(io.BytesIO(content.encode()) if isinstance(content, str) else content, name="in.csv"):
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
