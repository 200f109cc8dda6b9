import csv
import io
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphsvc.model.errors import InputError, UnknownFormatError
from graphsvc.readers.tables import delimited, frame_tables, read_tables, sources
from graphsvc.readers.tables.pods import workload


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def read(content):
    return list(read_tables(Pipe(content.encode() if isinstance(content, str) else content), "t.csv"))


def rows(content):
    return [row for chunk in read(content) for row in chunk.table.to_pylist()]


def column(*cells, name="v"):
    return read(f"k\t{name}\n" + "".join(f"x\t{cell}\n" for cell in cells))[0]


@given(
    cells=st.lists(st.lists(st.text('ab1é,;|" \n', max_size=5).map("x{}y".format), min_size=3, max_size=3), min_size=2),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    habits=st.sets(st.sampled_from(["sep", "title", "blank", "empty", "trailing", "repeat", "unended"])),
)
def test_any_way_of_saving_gives_the_same_rows(cells, separator, encoding, ending, habits):
    header = ["one", "two", "three"]
    lines = [["Export of Monday", "", ""], []] if "title" in habits else []
    lines += [header, cells[0]]
    lines += [line for habit, line in (("blank", []), ("empty", [""] * 3), ("repeat", header)) if habit in habits]
    text = io.StringIO(newline="")
    text.write(f"sep={separator}\n" if "sep" in habits else "")
    extra = ["", ""] if "trailing" in habits else []
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(line + extra for line in lines + cells[1:])
    content = text.getvalue()[: -1 if "unended" in habits else None].replace("\n", ending)
    assert rows(content.encode(encoding)) == [dict(zip(header, row, strict=True)) for row in cells]


def test_padded_cells_and_a_title_with_a_comma():
    assert rows('Spans, today\n a , b , c\n 1 , "x, y" , 007\n') == [{"a": "1", "b": "x, y", "c": "007"}]


def test_rows_and_their_numbers_carry_across_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 40)
    monkeypatch.setattr(sources, "_HEAD", 48)
    chunks = read("a,b\n" + "1,2\n" * 20 + '3,"x\ny"\n\n  \n' * 20)
    assert len(chunks) > 3
    assert [text for chunk in chunks for text in chunk.text("b").to_pylist()] == ["2"] * 20 + ["x\ny"] * 20
    assert [int(number) for chunk in chunks for number in chunk.rows] == [*range(2, 22), *range(22, 82, 3)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n\n4,5", "row 4: 2 cells, not 3; the file is cut short"),
        ('a,b\n1,2\n3,"x', "row 3: a quote is never closed"),
        ("a,b\n1,2\n3,4,5\n", "row 3: 3 cells, not 2"),
        ('{"a": 1}\n{"a": ', "line 2: broken or cut-short JSON"),
        ('[{"a": 1},\n{"a"', "line 2: broken or cut-short JSON"),
        (b"PAR1 and no more", "cut short or damaged"),
        (b"a,b\n\xe9,2\n", "row 2: the text isn't UTF-8"),
    ],
)
def test_a_broken_file_is_an_error(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    "content",
    ["", "# Title\n\nSome words.\n", "| a | b |\n| --- | --- |\n| 1 | 2 |\n", b"\x89\0,\0", b"\xa9 Us", '{\n"a": 1}'],
)
def test_other_content_is_no_table(content):
    with pytest.raises(UnknownFormatError):
        read(content)


def test_parquet_and_json_keep_large_integers():
    table = pa.table({"Start.Time": [1661255968123456789, None], "n": ["x", "y"]})
    parquet = io.BytesIO()
    pq.write_table(table, parquet)
    records = ['{"Start.Time": 1661255968123456789}', '{"n": "y"}']
    for content in (parquet.getvalue(), "\n".join(records), f"[{','.join(records)}]"):
        (chunk,) = read(content)
        assert chunk.times(chunk.find("start_time")).to_pylist() == [1661255968123456789, None]


def test_a_meaningful_index_becomes_a_column():
    frame = pd.DataFrame({"a": [1, "root"]}, index=pd.to_datetime([0, 5], utc=True).rename("at"))
    (chunk,) = frame_tables(frame, "frame")
    assert (chunk.times("at").to_pylist(), chunk.ids("a").to_pylist()) == ([0, 5], ["1", "root"])
    assert next(frame_tables(frame.reset_index(drop=True)[1:], "frame")).columns == ["a"]


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([".", ".,", ",", ",.", ", ", ".'"]))
def test_any_spelling_of_numbers(cents, marks):
    cells = [f"{value / 100:,.2f}".translate({ord("."): marks[0], ord(","): marks[1:]}) for value in cents]
    assert column(*cells, "N/A").numbers("v").to_pylist() == [*(value / 100 for value in cents), None]


LAYOUTS = [
    "%Y-%m-%dT%H:%M:%S.%f%z",
    "%Y-%m-%d %H:%M:%S,%f %z",
    "%Y/%m/%d %H:%M:%S.%f GMT%z",
    "%d/%m/%Y %H:%M:%S.%f%z",
    "%m/%d/%y %I:%M:%S.%f %p %z",
    "%d.%m.%Y %H:%M:%S.%f%z",
    "%a, %d %b %Y %H:%M:%S.%f %z",
    "%B %d, %Y @ %H:%M:%S.%f %z",
    "%Y-%m-%d %H:%M:%S.%f %z CST m=+0.139",
]


@given(st.lists(st.integers(10**15, 2 * 10**15), max_size=5), st.sampled_from(LAYOUTS), st.integers(-20, 24))
def test_any_spelling_of_times(micros, layout, half_hours):
    micros = [*micros, 1_700_000_000_000_000]  # the middle of a month, which decides between day and month
    zone = timezone(timedelta(minutes=30 * half_hours))
    times = [datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=value) for value in micros]
    written = [time.astimezone(zone).strftime(layout) for time in times]
    for cells in (written, micros, [f"{value // 10**6},{value % 10**6:06}" for value in micros]):
        assert column(*cells).times("v").to_pylist() == [value * 1000 for value in micros]


@pytest.mark.parametrize(
    ("reading", "cells", "message"),
    [
        ("times", ["03/04/2024 10:00"], "row 2, column 'v': '03/04/2024 10:00' could be day/month or month/day"),
        ("times", ["1.66E+18"], "a time that a spreadsheet rounded"),
        ("times", ["1661255968000", "16612"], "row 3.*cut short"),
        ("times", ["24/03/15", "24/03/16"], "year first or last"),
        ("times", ["Jun-29", "Jun-30"], "a month, or a day with no year"),
        ("times", ["45123.5"], "spreadsheet's day number"),
        ("times", ["2024-01-01 10:00 CST"], "no clear time zone"),
        ("times", ["2024-01-01", "2024-02-30"], "row 3.*is not a time"),
        ("ids", ["12e4", "1,23E+15"], "row 3.*an id that a spreadsheet rounded"),
        ("numbers", ["1,234"], "decimals or thousands"),
        ("numbers", ["1", "", "many"], "row 4.*'many' is not a number"),
    ],
)
def test_an_unclear_cell_is_named(reading, cells, message):
    with pytest.raises(InputError, match=message):
        getattr(column(*cells), reading)("v")


def test_other_columns_decide_the_decimal_mark():
    assert read("a;b\n1,234;0,5\n")[0].numbers("a").to_pylist() == [1.234]
    assert read("a;b\n1.234;0,5\n")[0].numbers("a").to_pylist() == [1234]


@pytest.mark.parametrize("pod", ["web-store-579f59597d-wc2lz", "web-store-wc2lz", "web-store-12", "web-store"])
def test_a_pods_workload(pod):
    assert workload(pod) == "web-store"
