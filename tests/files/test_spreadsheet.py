import csv
import io

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epitomize_files.spreadsheet import csv_rows, csv_text


def written(value):
    header, row = csv.reader(io.StringIO(csv_text([str(value), "x"], [[value, 1]]), newline=""))
    return header[0], row[0]


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2+3", "@x", "\t=1", "\r=1", " =1", "\n=1", "＝1", "-1-1"])
def test_text_cannot_start_a_formula(text):
    assert written(text) == ("'" + text, "'" + text)


@pytest.mark.parametrize("value", ["-2.5", "+1", "-1,5", "-1e-05", "-", -3, 'say "a,b"\nc', "a=b"])
def test_numbers_and_other_text_are_unchanged(value):
    assert written(value) == (str(value), str(value))


@settings(max_examples=100)
@given(st.lists(st.tuples(*[st.text('a1.-=é ,\t"\r\n', max_size=4)] * 2), max_size=8), st.sampled_from(",\t"))
def test_columns_are_written_as_rows_are_and_pythons_csv_reads_them_back(rows, delimiter):
    text = csv_rows([pa.array([row[place] for row in rows], pa.string()) for place in (0, 1)], delimiter)
    assert f"a{delimiter}b\r\n{text}" == csv_text("ab", rows, delimiter)
    back = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    assert [tuple(cell.removeprefix("'") for cell in row) for row in back] == rows
