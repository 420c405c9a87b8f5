import bz2
import csv
import gzip
import io
import lzma

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epitomize_files import FileError, source
from tests.files.helpers import read

CLEAN = """id,name,weight,count
1,Zoë,1.5,3
2,"Smith, J",-2.25,12000
3,Dan,1234.5,7
4,Eve,0.125,1
"""
GERMAN = """id;name;weight;count
1;Zoë;1,5;3
2;Smith, J;-2,25;12000
3;Dan;1234,5;7
4;Eve;0,125;1
"""
VECTORS = [[1.5, 3], [-2.25, 12000], [1234.5, 7], [0.125, 1]]
SAVED = {
    "clean": CLEAN,
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("12000", "12.000").replace("1234,5", "1.234,5"),
    "thousands spaces": GERMAN.replace("12000", "12\u00a0000").replace("1234,5", "1\u202f234,5"),
    "thousands commas": CLEAN.replace("12000", '"12,000"').replace("1234.5", '"1,234.5"'),
    "brackets": CLEAN.replace("-2.25", "(2.25)"),
    "trailing minus": CLEAN.replace("-2.25", "2.25-"),
    "typographic minus": CLEAN.replace("-2.25", "−2.25"),
    "full-width digits": CLEAN.replace("1.5", "１.５"),
    "ids with a point": CLEAN.replace("\n1,", "\n1.0,"),
    "tabs": GERMAN.replace(";", "\t"),
    "bars": GERMAN.replace(";", "|"),
    "spaces after commas": CLEAN.replace(",", ", ").replace(",  J", ", J"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": GERMAN.replace(";", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Weights, May\n\n" + CLEAN,
    "padded title": "Report 2024;;;\n;;;\n" + GERMAN,
    "comments": "# exported 2024-01-01\n# by, a, tool, of ours\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "group names": "who,,measures,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n3", "\n\n,,,\n  \n3") + ",,,\n\n",
    "delimiter at line end": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,,1233.875,12011\n",
    "totals without a line end": CLEAN + "Total,,1233.875,12011",
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(form):
    result = read(SAVED[form])
    assert result.vectors == VECTORS
    assert result.ids == [1, 2, 3, 4]
    assert result.payloads[:2] == [
        {"id": 1, "name": "Zoë", "weight": 1.5, "count": 3},
        {"id": 2, "name": "Smith, J", "weight": -2.25, "count": 12000},
    ]


def test_lines_that_are_left_out_are_told():
    assert "1 line above the table skipped" in read(SAVED["title"]).described
    totals = read(SAVED["totals"])
    assert "the totals in line 6 left out" in totals.described + totals.remarks


def test_a_row_called_total_is_data_unless_it_closes_the_table(small_pieces):
    names = ["total" if row % 7 == 0 else f"n{row}" for row in range(200)]
    assert len(read("name,x\n" + "".join(f"{name},{row}\n" for row, name in enumerate(names))).vectors) == 200
    assert len(read("name,x\ntotal,1\nfree,2\nused,3\ntotal,4\n").vectors) == 4


def test_a_code_page_is_named_not_guessed():
    with pytest.raises(FileError, match=r"line 2: this is not utf-8 text.*--encoding windows-1252"):
        read(CLEAN.encode("cp1252"))
    assert read(CLEAN.encode("cp1252"), encoding="windows-1252").payloads[0]["name"] == "Zoë"
    with pytest.raises(FileError, match="--encoding utf-16le"):
        read("a,b\n1,2\n".encode("utf-16-le"))
    with pytest.raises(FileError, match="--encoding must be a name"):
        read(CLEAN, encoding="klingon")


@pytest.mark.parametrize(
    ("text", "names", "vectors"),
    [
        ("0,1\n2,3\n4,5\n", ["column1", "column2"], [[0, 1], [2, 3], [4, 5]]),
        ("0,1\n0.5,1\n1,1\n", ["column1", "column2"], [[0, 1], [0.5, 1], [1, 1]]),
        ("1,NA\n2,3\n", ["column1", "column2"], [[1, 3], [2, 3]]),
        ("1,5;2,5\n3,5;4,5\n6,1;7,2\n", ["column1", "column2"], [[1.5, 2.5], [3.5, 4.5], [6.1, 7.2]]),
        ("  1.0e+00  2\n -3.0e+00  4 \n", ["column1", "column2"], [[1, 2], [-3, 4]]),
        ("# x y\n1 2\n3 4\n", ["column1", "column2"], [[1, 2], [3, 4]]),
        ("# x,y\n1,2\n3,4\n", ["x", "y"], [[1, 2], [3, 4]]),
        ("sep=;\n1;2;3\n", ["column1", "column2", "column3"], [[1, 2, 3]]),
        ("column1,column2\n1,2\n3,4\n", ["column1", "column2"], [[1, 2], [3, 4]]),
        ("7\n", ["column1"], [[7]]),
        ("0,1\n0.5,0.25\n1.0,2.0\n", ["0", "1"], [[0.5, 0.25], [1, 2]]),
        (",0,1\n0,5,6\n1,7,8\n", ["0", "1"], [[5, 6], [7, 8]]),
        ("land,2020,2021\na,1,2\nb,3,4\n", ["2020", "2021"], [[1, 2], [3, 4]]),
        ("nm,40,45,50,55,60,65\na" + ",.5" * 6, ["40", "45", "50", "55", "60", "65"], [[0.5] * 6]),
        ("1,2,3\n.5,.5,.5\n", ["column1", "column2", "column3"], [[1, 2, 3], [0.5, 0.5, 0.5]]),
        ("0,1,2,3,4,5\n9,0,0,7,1,1\n", list("012345"), [[9, 0, 0, 7, 1, 1]]),
        ("0,1,2,3,4,5\n6,7,8,9,10,11\n", [f"column{n}" for n in range(1, 7)], [[*range(6)], [*range(6, 12)]]),
        ("land,1/22/20,2h\na,1,2\nb,3,4\n", ["1/22/20", "2h"], [[1, 2], [3, 4]]),
        ("a,a,\n1,2,3\n4,5,6\n", ["a", "a (2)", "column3"], [[1, 2, 3], [4, 5, 6]]),
        ("mass, kg;size, m\n1,5;2,5\n3,5;4,5\n", ["mass, kg", "size, m"], [[1.5, 2.5], [3.5, 4.5]]),
    ],
)
def test_the_header_is_found_and_no_data_row_is_taken_for_one(text, names, vectors):
    result = read(text)
    assert (list(result.kinds), result.vectors) == (names, vectors)


def test_a_later_table_of_words_keeps_its_first_row():
    first = read("red,big\nblue,small\nred,small\nblue,big\n")
    assert read("red,big\nblue,small\n", plan=first.plan).vectors == first.vectors[:2]


def test_a_table_of_words_has_no_header_if_its_first_row_recurs():
    assert len(read("p,x\ne,x\np,y\ne,y\np,x\n").vectors) == 5
    assert list(read("kind,cap\ne,x\np,y\ne,y\np,x\n").kinds) == ["kind", "cap"]


def test_a_late_point_among_semicolons_is_not_guessed_either():
    early = "count;x\n" + "999;1\n" * 10_000
    with pytest.raises(FileError, match=r"line 10002: in count, '1\.000' may have a decimal mark"):
        read(early + "1.000;1\n")
    assert read(early + "1.000;1\n", decimal=",").vectors[-1] == [1000, 1]
    assert read(early + "1.5;1\n").vectors[-1] == [1.5, 1]


def test_options_settle_the_layout():
    assert read("1,2\n3,4\n", header=True).vectors == [[3, 4]]
    assert len(read("a,b\nc,d\nc,d\nc,d\n", header=False).vectors) == 4
    assert read("9,9\na,b\n1,2\n", skip=1).vectors == [[1, 2]]
    assert read("x\n1,5\n2,5\n", delimiter=";").vectors == [[1.5], [2.5]]
    assert read('x\n"1,234"\n5\n', decimal=".").vectors == [[1234], [5]]
    assert read('x\n"1,234"\n5\n', decimal=",").vectors == [[1.234], [5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,2,3\n4,5,6\n6,7,8,9\n", "line 4: the row '6,7,8,9' has 4 cells but the table has 3"),
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "line 4: the row '4,5' has 2 cells"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1: it has 2 cells but the rows below have 3"),
        ("x\n1,5\n2,5\n", "line 1: it has 1 cell.*--skip 1.*--delimiter"),
        ('a,b\n1,x\n2,y\n3,"z\n4,w\n', "line 4: a quote opens"),
        ('x,y\n5,1\n"1,234",2\n', "line 3: in x, '1,234' may have a decimal mark or a thousands mark"),
        ("x;y\n5;1\n1.234;2\n", "line 3: in x, '1.234' may have a decimal mark or a thousands mark"),
        ('t,x\n"two\nlines",1\nb,2\nc,about 3\nd,4\n', "line 5: x holds numbers, but here it has 'about 3'"),
        ("x,y\nkg,m\n1,2\n3,4\n5,6\n", "line 2: x holds numbers, but here it has 'kg'.*--skip"),
        ("x,y\n1,2\n3,1e200\n", "line 3: y has a number beyond"),
        ("about 1,2\n3,4\n5,6\n", "line 1: column1 holds numbers.*--header"),
        ('tags,x\n"1,2",1.234\n"3,4",2.345\n', "line 2: in x, '1.234' may have a decimal mark"),
        ("a,b\n", "no data rows"),
        ("", "no data rows"),
        (SAVED["gzip"][:-12], "damaged or cut short"),
        (SAVED["gzip"][:10] + b"\xff" * 40, "damaged or cut short"),
        (SAVED["zstd"][:4] + b"\xff" * 40, "damaged or cut short"),
    ],
)
def test_what_is_wrong_is_named_with_its_line(text, message):
    with pytest.raises(FileError, match=message):
        read(text)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("late", "message"), [("oops,a", "x holds numbers"), ("1,2,3", "the row '1,2,3' has 3")])
def test_a_late_fault_has_the_right_line(small_pieces, end, late, message):
    rows = [f'{row},"two{end}lines {row}"' for row in range(150)]
    with pytest.raises(FileError, match=f"line 303: {message}"):
        read(end.join(["x,note", *rows, "", late, "5,b", ""]))


def test_late_floats_and_gaps_in_a_column_of_integers(small_pieces):
    result = read("x,y\n" + "1,2\n" * 300 + "2.5,NA\n1e3,\n")
    assert result.vectors[-2:] == [[2.5, 2], [1000, 2]]
    assert result.payloads[-2] == {"x": 2.5, "y": None}
    assert "2 missing values in y (2)" in result.remarks


def test_a_late_value_in_a_nameless_column_is_not_lost(small_pieces):
    with pytest.raises(FileError, match="line 302: column3 has a value here but no name"):
        read("x,y,\n" + "1,2,\n" * 300 + "1,2,3\n")


@settings(max_examples=60)
@given(st.lists(st.text(alphabet='ab,"\n é', max_size=12), min_size=1, max_size=30), st.integers(40, 90))
def test_rows_are_those_of_pythons_csv_wherever_the_pieces_end(notes, piece_bytes):
    rows = [{"x": str(place), "note": note, "y": "1"} for place, note in enumerate(["a", "b", "c", *notes])]
    out = io.StringIO()
    writer = csv.DictWriter(out, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "PIECE_BYTES", piece_bytes)
        assert read(out.getvalue(), choices={"columns": ("x",)}).rows == rows


def test_a_quote_inside_a_cell_is_a_character(small_pieces):
    result = read("item,x\n" + "".join(f'{row}" nail,{row}\n' for row in range(99)), choices={"columns": ("x",)})
    assert [row["item"] for row in result.rows] == [f'{row}" nail' for row in range(99)]


def test_a_stray_quote_cannot_swallow_rows_unseen():
    text = 'title\tx\nplain\t1\n"Open\t2\nShut"\t3\n'
    assert "a quoted cell in line 3 spans lines; if they are rows, pass --no-quotes" in read(text).described
    assert [row["title"] for row in read(text, quotes=False).rows] == ["plain", '"Open', 'Shut"']


def test_a_huge_cell_and_many_empty_lines_at_the_top():
    assert read("\n" * 300 + f'1,"{"word " * 50_000}"\n2,b\n3,c\n').vectors == [[1], [2], [3]]
