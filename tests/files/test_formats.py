import gzip
import io
import json
import zipfile
from datetime import date

import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from sklearn.datasets import dump_svmlight_file

from epitomize_files import FileError
from epitomize_files.formats import arrays
from epitomize_files.plan import Feature, Plan
from tests.files.helpers import feather, parquet, read, saved

X = np.array([[1.5, 0, 3], [0, -2, 0.25], [4, 5, 0], [7, 0, 0]])
ROWS = [dict(zip("abc", row, strict=True)) for row in X.tolist()]
ARFF = "% note\n@RELATION r\n@attribute 'a' real\n@ATTRIBUTE\tb\tinteger\n@attribute c numeric\n@data\n"


def arrow_stream(table):
    file = io.BytesIO()
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table, 3)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


FILES = {
    "npy": saved(np.save, X),
    "npy by column": saved(np.save, np.asfortranarray(X)),
    "npy big-endian half": saved(np.save, X.astype(">f2")),
    "npy of images": saved(np.save, X.reshape(4, 1, 3)),
    "npy of records": saved(np.save, np.rec.fromarrays(X.T, names="a,b,c")),
    "npz": saved(np.savez_compressed, X=X, y=np.arange(4), other=np.ones((2, 2))),
    "parquet": parquet(pa.Table.from_pylist(ROWS), row_group_size=3),
    "parquet of lists": parquet(pa.table({"embedding": X.tolist()})),
    "parquet of text": parquet(pa.table({name: X[:, place].astype(str) for place, name in enumerate("abc")})),
    "feather": feather(pa.Table.from_pylist(ROWS), chunksize=3),
    "feather from polars": saved(pl.DataFrame(ROWS).cast({"a": pl.String}).write_ipc),
    "arrow stream": arrow_stream(pa.table({"embedding": X.tolist()})),
    "jsonl": lines(*ROWS),
    "jsonl of lists": lines(*X.tolist()),
    "jsonl nested": lines(*({"m": row} for row in ROWS)),
    "json array": json.dumps(ROWS, indent=2).encode(),
    "json matrix": json.dumps(X.tolist()).encode(),
    "xlsx": workbook(notes=[["Read me"]], data=[["Title"], [], [None, *"abc"], *([None, *row] for row in X.tolist())]),
    "arff": (ARFF + "".join(",".join(map(str, row)) + "\n%\n" for row in X.tolist())).encode(),
    "arff sparse": (ARFF + "{0 1.5,2 3}\n{1 -2, 2 0.25}\n{0 4,1 5}\n{0 7}\n").encode(),
    "libsvm": saved(lambda file: dump_svmlight_file(X, np.arange(4), file, zero_based=False)),
    "libsvm from 0": saved(lambda file: dump_svmlight_file(X, np.arange(4), file, comment="made here")),
}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("form", FILES)
def test_every_format_gives_the_same_vectors_whatever_its_name(form, packed):
    assert read(gzip.compress(FILES[form]) if packed else FILES[form], name="data").vectors == X.tolist()


@pytest.mark.parametrize("form", FILES)
def test_a_damaged_file_gives_rows_or_a_file_error(form):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(12):
        data = bytearray(FILES[form])
        data[rng.integers(len(data))] = rng.integers(256)
        try:
            assert np.isfinite(read(bytes(data[: rng.integers(len(data) * 2)]), name="data").vectors).all()
        except FileError:
            refused += 1
    assert refused


def test_arrays_stream_with_their_labels_and_ids(monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK_CELLS", 9)
    data = saved(np.savez, embeddings=X.astype(np.float32), y=list("aabb"), id=[9, 8, 7, 6])
    result = read(data, labelled=True)
    assert [(len(chunk), chunk.vectors.dtype) for chunk in result.chunks] == [(3, np.float32), (1, np.float32)]
    assert (result.vectors, result.labels, result.ids) == (X.tolist(), list("aabb"), [9, 8, 7, 6])


def test_nan_in_a_matrix_takes_its_own_columns_median():
    result = read(saved(np.save, [[1, 10], [2, np.nan], [3, 30], [np.inf, 20]]))
    assert result.vectors == [[1, 10], [2, 20], [3, 30], [2, 20]]
    assert result.rows[1] == {"vector": [2, None]}


def test_an_arrow_file_is_refused_where_sizes_must_be_known_first():
    with pytest.raises(FileError, match="save it as Parquet"):
        read(FILES["feather"], max_bytes=2**20)


def test_a_table_that_pandas_saved_by_column_is_not_taken_for_one_row():
    with pytest.raises(FileError, match="holds columns, not rows"):
        read('{"a": {"0": 1, "1": 2}, "b": {"0": 3, "1": 4}}', name="f.json")


def test_json_may_change_late(small_pieces):
    late = [{"x": 2.5, "v": [3, 4], "new": "k"}, {"x": "7", "v": None}, {"x": float("nan"), "v": [5, None]}]
    result = read(lines(*[{"x": 1, "v": [1, 2]}] * 60, *late), name="f.jsonl")
    assert result.vectors[-3:] == [[2.5, 3, 4], [7, 1, 2], [1, 5, 2]]
    assert result.payloads[-3:-1] == late[:2]
    assert "not planned as features: new" in result.remarks


def test_nan_is_a_gap_in_a_json_column_of_any_kind():
    rows = [{"id": "a", "m": {"x": 1}, "v": [2]}, dict.fromkeys(("id", "m", "v"), np.nan), {"m": {"x": 5}, "v": [6]}]
    result = read(lines(*rows), name="f.jsonl", choices={"id": "id"})
    assert (result.vectors, result.ids) == ([[1, 2], [1, 2], [5, 6]], ["a", None, None])


def test_arff_has_dates_declared_categories_and_sparse_defaults():
    header = "@relation r\n@attribute grade {3, 1, 2}\n@attribute 'the day' date 'yyyy-MM-dd'\n@data\n"
    result = read(header + "{1 2024-01-05}\n{0 1, 1 2024-01-06}\n", name="f.arff")
    assert (result.kinds, result.times[0]) == ({"grade": "category"}, 1_704_412_800)
    assert [row["grade"] for row in result.rows] == ["3", "1"]


def test_libsvm_finds_a_late_index_and_fills_a_stored_range(small_pieces):
    result = read("+1 1:1\n" * 100 + "-1 3:2\n", name="f", labelled=True)
    assert (result.vectors[0], result.vectors[-1], result.labels[-2:]) == ([1, 0, 0], [0, 0, 2], [1, -1])
    assert read("1 2:5\n", name="f", plan=result.plan).vectors == [[0, 5, 0]]
    with pytest.raises(FileError, match="indices run from 1 to 4, but the column plan has 1 to 3"):
        read("1 4:5\n", name="f", plan=result.plan)


def test_a_workbook_keeps_numbers_dates_and_typed_text_apart():
    rows = [
        ["day", "x", "typed"],
        [date(2024, 1, 5), 1.234, "1,5"],
        [date(2024, 1, 6), 2.345, "2,25"],
        [None, 3, "#N/A"],
    ]
    data = workbook(first=rows, second=[["z"], [9]])
    result = read(data)
    assert (result.vectors, result.times[0]) == ([[1.234, 1.5], [2.345, 2.25], [3, 1.5]], 1_704_412_800)
    assert "sheet 'first' of 2" in result.described
    assert read(data, decimal=",").vectors == result.vectors
    assert read(data, sheet="second").vectors == [[9]]


def test_a_workbooks_text_with_a_point_is_not_guessed_beside_decimal_commas():
    data = workbook(a=[["count", "heat"], ["12", "1,5"], ["2.850", 1.234]])
    with pytest.raises(FileError, match=r"line 3: '2\.850' may have a decimal mark or a thousands mark"):
        read(data)
    assert read(data, decimal=",").vectors == [[12, 1.5], [2850, 1.234]]
    assert read(workbook(a=[["count"], ["12"], ["2.850"]])).vectors == [[12], [2.85]]


def archive(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as packed:
        for name, data in members.items():
            packed.writestr(name, data)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (saved(np.save, np.array([{}, 1], dtype=object)), "holds Python objects"),
        (saved(np.save, X * 1j), "must hold real numbers"),
        (saved(np.save, X)[:-8], r"cut short: it should hold an array of shape \(4, 3\)"),
        (saved(np.save, np.zeros((1, 8193))), "8,193 features, and the limit is 8,192"),
        (saved(np.savez, train=X, test=X), "--array; it has 'train', 'test'"),
        (FILES["parquet"][:-9], "damaged or cut short"),
        (FILES["feather"][:-9], "damaged or cut short"),
        (FILES["arrow stream"][:-20], "damaged or cut short"),
        (lines({"x": 1}, {"x": 2}) + b'\n{"x": 3,}\n', "line 4: this is not JSON"),
        (b'\n[{"x": 1},\n{"x": }]', r"line 3: this is not JSON \(expected value, at character 7"),
        (b'{"x": ' + b"[" * 5000, "line 1: this is not JSON"),
        (lines({"x": 1}, 5), "line 2: a row must be an object"),
        (lines(*[{"v": [1, 2]}] * 20, {"v": [1]}), "line 21: v should hold 2 numbers a row, but here it has 1"),
        (ARFF + "1,2,3\n1,2\n", "line 8: the row '1,2' does not fit the 3 attributes"),
        ("@relation r\n@attribute bag relational\n", "line 2: expected"),
        ("1 1:1\n1 1:2\n1 2:x\n1 1:3\n", "line 3: a row must be a number and then rising index:value pairs"),
        ("1 1:1 2000000000:1\n", "the limit is 8,192 features"),
        (workbook(a=[["x"], [1], [2], ["three"], [4]]), "line 4: x holds numbers"),
        (archive(**{"a.csv": "1"}), "unpack it first"),
        (b"\xd0\xcf\x11\xe0 and so on", "old or password-protected Excel"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "nor a binary format that can be read"),
        (b"SQLite format 3" + bytes(80), "nor one of the formats that can be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "file",
)
def test_what_cannot_be_read_is_named(data, message):
    with pytest.raises(FileError, match=message):
        read(data, name="data")


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(b"1,2\n" * 500_000),
        lambda: saved(np.savez_compressed, X=np.zeros((50_000, 8))),
        lambda: parquet(pa.table({"x": np.zeros(500_000)})),
        lambda: parquet(pa.table({"x": np.zeros(2000), "text": ["long" * 1000] * 2000})),
        lambda: b"1 1:1 8000:1\n" * 200,
        lambda: lines(*({f"key{row}": 1} for row in range(2000))),
        lambda: workbook(a=[[1, *[None] * 16_000, 2]] * 20),
    ],
    ids=["gzip", "npz", "parquet", "parquet text", "sparse", "json keys", "sparse sheet"],
)
def test_a_small_file_that_unpacks_past_the_limit_is_refused(make):
    data = make()
    assert len(data) < 2**17
    with pytest.raises(FileError, match="unpacks to more than 1 MiB"):
        read(data, name="data", max_bytes=2**20)


def test_a_plan_cannot_make_an_upload_load_a_model():
    plan = Plan((Feature("x", "text", 4),), ("x",), text_model="some/model")
    with pytest.raises(FileError, match="only the command line"):
        read("x\nhello\n", plan=plan)


@pytest.mark.parametrize("max_bytes", [None, 2**20])
def test_a_parquet_footer_that_aborts_pyarrow_is_an_error(max_bytes):
    optional, required = b"%\x02\x18\x01b", b"%\x00\x18\x01b"  # column b in the schema, which its chunks contradict
    with pytest.raises(FileError, match="the file is damaged"):
        read(FILES["parquet"].replace(optional, required), max_bytes=max_bytes)


def test_parquet_under_a_limit_gives_the_same_rows():
    assert read(FILES["parquet of text"], max_bytes=2**20).vectors == X.tolist()
