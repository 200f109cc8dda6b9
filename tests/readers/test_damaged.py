"""Damaged input gives a result or one line that names the file: no other exception, crash or hang."""

import io
import json
import random
import re

import pyarrow as pa
import pyarrow.parquet
import pytest

from graphsvc.model.errors import InputError
from graphsvc.readers import read

N = 30_000
TURTLE = '@prefix e: <http://e/> .\ne:a e:b "x"@en, [ e:c 1 ] .\n'
PROV_N = 'document\nprefix e <http://e/>\nentity(e:a, [e:b="c"])\nused(e:b, e:a, 2024-03-15T10:00:00Z)\nendDocument\n'
SAMPLES = [
    "trace_id,span_id,parent_id,start,duration_ms,status\na,b,,1700000000,1.5,ok\na,c,b,1700000001,2,error\n",
    "date,time,cpu{pod=a},used\n,,%,\n2024-03-15,10:00,1,2 KiB\n2024-03-15,10:01,2,3 KiB\n",
    "caller,callee\na,b\n",
    '{"time": 1700000000, "msg": "a", "attributes": {"b": 1}}\n',
    "2024-03-15 10:00:00,123 ERROR failed\n  at a\n2024-03-15 10:00:01,000 INFO up\n",
    '# TYPE up gauge\nup{job="a"} 1 1700000000000\n',
    TURTLE,
    PROV_N,
]
PIECES = ["", '"', ",", "\n", "\0", "\\", "{", "[", "(", "<", "-", "9" * 25, "1e999", "NaN", "Total", "²", "25:61"]


def batches(content):
    return list(read(io.BytesIO(content.encode() if isinstance(content, str) else content), name="input"))


@pytest.mark.parametrize("sample", SAMPLES, ids=range(len(SAMPLES)))
def test_mutations(sample):
    assert batches(sample)
    draw = random.Random(sample)
    for _ in range(40):
        parts = re.split(r"(\W)", sample)
        parts[draw.randrange(len(parts))] = draw.choice(PIECES)
        try:
            batches("".join(parts))
        except InputError as error:
            assert re.fullmatch("input[:,] .*", str(error))


REFUSED = {
    "triple terms": TURTLE + "e:a e:b " + "<<( e:a e:b " * N + "e:c" + " )>>" * N + ".",
    "defined through each other": json.dumps({"@context": {f"t{n}": f"t{n + 1}:a" for n in range(N)}, "t0": 1}),
    "malformed PROV-N": PROV_N.partition('c"')[0] + '\\"' * N,
    "expected a statement": PROV_N.replace("used", "x" * N),
    "not valid text": json.dumps({"resourceMetrics": [{"resource": {"\ud800": 1}}]}),
    "too many empty lines": "time" + ",a" * 1000 + "\n1700000000" + ",1" * 1000 + "\n" * 2 * N,
    "over 50,000 columns": "time" + ",a" * 2 * N + "\n",
    "few in each record": "".join(f'{{"time": 1700000000, "msg": "a", "k{n}": 1}}\n' for n in range(6000)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_once_crashed_or_hung_is_refused(message):
    with pytest.raises(InputError, match=f"^input, (line|row) .*{message}") as raised:
        batches(REFUSED[message])
    assert len(str(raised.value)) < 1500


def test_angle_brackets_in_text_are_no_triple_terms():
    shifts = "<< " * 200
    assert batches(f'{TURTLE}# {shifts}\ne:a e:b "\\"{shifts}", """\n"{shifts}""", \'{shifts}\' .')


@pytest.mark.parametrize("name", ["a{" + "b" * N + "}", "('a',{[]})", "('a'," + "-" * N + "1)"], ids=range(3))
def test_an_odd_header_is_a_name(name):
    [batch] = batches(f'time,"{name}"\n1700000000,1\n')
    assert batch.series["name"].to_pylist() == [name]


@pytest.mark.parametrize("text", [b"message", b"hello"])
def test_parquet_with_broken_text(text):
    out = io.BytesIO()
    pyarrow.parquet.write_table(pa.table({"time": [1700000000], "message": ["hello"]}), out, compression="none")
    with pytest.raises(InputError, match="input: the Parquet file is cut short or damaged"):
        batches(out.getvalue().replace(text, b"\xff" + text[1:]))
