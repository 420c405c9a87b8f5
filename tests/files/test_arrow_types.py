"""The types and layouts of columns that Parquet and Arrow files bring."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.feather
import pyarrow.parquet
import pytest

from epitomize_files.payloads import without
from tests.files.helpers import feather, parquet, read


@pytest.mark.parametrize("save", [parquet, feather])
def test_arrows_types(save):
    table = pa.table(
        {
            "at": pa.array([datetime(2024, 1, 5, tzinfo=UTC), None], pa.timestamp("ns", "Europe/Paris")),
            "price": [Decimal("1.10"), Decimal("2.25")],
            "ratio": pa.array([0.1, None], pa.float32()),
            "ok": [True, False],
            "kind": pa.array(["a", "a"]).dictionary_encode(),
            "raw": [b"\xff\x00", b"\xfe"],
            "more": [{"n": 3, "on": date(2024, 1, 1), "tags": ["x"]}, None],
        }
    )
    result = read(save(table))
    assert result.kinds == {
        "price": "number",
        "ratio": "number",
        "ok": "category",
        "kind": "category",
        "more.n": "number",
    }
    assert np.array_equal(result.times, [1_704_412_800, np.nan], equal_nan=True)
    assert result.payloads[0] == {
        "at": "2024-01-05 01:00:00.000000000+0100",
        "price": "1.10",
        "ratio": 0.1,
        "ok": True,
        "kind": "a",
        "raw": "ff00",
        "more": {"n": 3, "on": "2024-01-01", "tags": ["x"]},
    }


@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_a_duration_is_seconds_in_the_vector_and_says_so_in_the_payload(unit):
    took = pa.array([timedelta(minutes=1.5, milliseconds=500), None], pa.duration(unit))
    result = read(parquet(pa.table({"took": took, "steps": pa.StructArray.from_arrays([took], ["last"])})))
    assert result.vectors[0] == [90.5, 90.5]
    assert result.payloads == [{"took": "90.5 s", "steps": {"last": "90.5 s"}}, {"took": None, "steps": {"last": None}}]


def test_every_layout_of_a_column_can_be_shelved_and_sent():
    words = ["a", None, "c"]
    table = pa.table(
        {
            "x": pc.run_end_encode(pa.array([1.0, 1.0, 3.0])),
            "view": pa.array(words, pa.string_view()),
            "inner": pa.array([{"word": word} for word in words], pa.struct({"word": pa.string_view()})),
            "tags": pa.array([[b"\xff"], None, [b"\xfe", b"\x00"]], pa.list_view(pa.binary())),
            "pairs": pa.array([None, [], [("k", 1)]], pa.map_(pa.string(), pa.int8())),
            "half": pa.array([[0.5], None, [1.5]], pa.list_(pa.float16(), 1)),
            "uuid": pa.array([b"\xff" * 16] * 3, pa.uuid()),
        }
    )
    (chunk,) = read(feather(table), choices={"columns": ("x", "half")}).chunks
    last = {"x": 3, "view": "c", "inner": {"word": "c"}, "tags": ["fe", "00"], "pairs": [{"key": "k", "value": 1}]}
    last |= {"half": [1.5], "uuid": "ff" * 16}
    assert chunk.vectors.tolist() == [[1, 0.5], [1, 0.5], [3, 1.5]]
    assert chunk.payloads.take([2]) == [last] == without(chunk.payloads, ()).to_pylist()[2:]
    assert (chunk.payloads[1]["tags"], chunk.payloads[1]["half"]) == (None, None)


def test_wide_parquet_is_read_a_few_columns_at_a_time(monkeypatch):
    monkeypatch.setattr("epitomize_files.formats.parquet._PAGE_BYTES", 10)
    monkeypatch.setattr("epitomize_files.formats.parquet._BAND_BYTES", 30)
    monkeypatch.setattr("epitomize_files.blocks.BLOCK_ROWS", 7)
    asked, iter_batches = [], pyarrow.parquet.ParquetFile.iter_batches

    def recorded(file, rows, groups=None, columns=None, **options):
        asked.append(len(columns))
        return iter_batches(file, rows, groups, columns, **options)

    monkeypatch.setattr(pyarrow.parquet.ParquetFile, "iter_batches", recorded)
    rows = [{"id": f"r{row}", "m": {"a": row}, **{f"c.{at}": row * at for at in range(6)}} for row in range(50)]
    result = read(parquet(pa.Table.from_pylist(rows), row_group_size=20))
    assert (result.rows, list(result.rows[0]), max(asked)) == (rows, list(rows[0]), 3)
