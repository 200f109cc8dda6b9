import csv
import io

import pyoxigraph as ox
import pytest

from graphsvc.export.sparql import Answer


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =1"])
def test_a_literal_is_no_formula_to_a_spreadsheet_and_the_same_to_a_client(text):
    sent = Answer("solutions", f'?a\t?b\t?c\n"{text}"\t"{text}"\t-5\n'.encode()).as_results(ox.QueryResultsFormat.TSV)
    _, cells = csv.reader(io.StringIO(sent.decode()), delimiter="\t")
    assert [cell.lstrip()[0] for cell in cells] == ["\\", "\\", "-"]
    assert Answer("solutions", sent).table().rows == [[text, text, -5]]
