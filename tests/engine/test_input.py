"""The forms that input takes, data frames and scikit-learn among them."""

import datetime
import subprocess
import sys
from collections import deque
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import check_estimator

import epitomize
from epitomize import Batch, ExemplarSelector, InvalidInputError, Summarizer, container, select
from tests.engine.truth import drifting, squared, streamed

WHOLE = np.random.default_rng(0).integers(100, size=(2500, 3))
TABLE = {"height": [1.0, 2.0, 9.0], "share": [5, 5, 7], "tall": [False, False, True]}


@pytest.mark.parametrize(
    "rows",
    [
        *(WHOLE.astype(dtype) for dtype in ("u1", "i8", "f2", "f4", ">f8", np.longdouble, object)),
        WHOLE.tolist(),
        [tuple(row) for row in WHOLE],
        np.repeat(WHOLE, 2, axis=1)[:, ::2],
        np.frombuffer(b"x" + WHOLE.astype("f8").tobytes(), offset=1).reshape(-1, 3),
        np.ma.masked_array(WHOLE),
    ],
)
def test_results_depend_on_values_not_types(rows):
    assert streamed(rows, 5).summary().to_dict() == streamed(WHOLE.astype(float), 5).summary().to_dict()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [1, 2]}, "must be 2-D"),
        ({"X": None}, "must be 2-D"),
        ({"X": np.zeros((2, 2, 2))}, "must be 2-D"),
        ({"X": [[1], 2]}, "row 1 is 2"),
        ({"X": [[1], [[2]]]}, "row 1, column 0"),
        ({"X": [[]]}, "a vector has 1 to 8,192"),
        ({"X": np.zeros((1, 8193))}, "a vector has 1 to 8,192"),
        ({"X": sparse.eye(2)}, "toarray"),
        ({"X": np.ma.masked_equal([[1, 2]], 2)}, "filled"),
        ({"X": pd.DataFrame({"name": ["a"]})}, "column 'name' holds String"),
        ({"X": pd.DataFrame({"n": pd.array([1, None])})}, "row 1, column 0"),
        ({"X": pl.LazyFrame({"n": [1]})}, "in memory"),
        ({"ids": "ab"}, "ids must be a list"),
        ({"ids": ["a"]}, "1 entries for 2 rows"),
        ({"ids": ["a", True]}, "id of row 1"),
        ({"ids": ["a", 2**64]}, "id of row 1"),
        ({"ids": ["a", "\ud800"]}, "id of row 1"),
        ({"payloads": {"a": 1, "b": 2}}, "payloads must be a list"),
        ({"payloads": [1, {2}]}, "payload of row 1"),
        ({"payloads": deque([1, {2}])}, "payload of row 1"),
        ({"X": Batch.of([[1]]), "ids": ["a"]}, "give them to Batch.of"),
        ({"X": np.ones((1, 1), "m8[s]")}, "row 0, column 0"),
        ({"times": [1, float("inf")]}, "time of row 1"),
        ({"times": [1, datetime.datetime(2020, 1, 1)]}, "time of row 1"),
        ({"pinned": [0, 0]}, "different row numbers, or true or false"),
        ({"pinned": [True]}, "1 entries for 2 rows"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InvalidInputError, match=message):
        Summarizer().add(**{"X": [[1], [2]]} | arguments)


def test_a_bad_value_deep_in_an_array_names_its_row():
    rows = np.zeros((100_000, 4), np.float32)
    rows[77_777, 2] = -np.inf
    with pytest.raises(InvalidInputError, match="row 77777, column 2 of the vectors is -inf"):
        select(rows)


def test_unit_scale_compares_directions_and_refuses_zeros():
    assert select([[1, 0], [5, 0], [0, 2]], 3, scale="unit").vectors.tolist() == [[1, 0], [0, 2]]
    with pytest.raises(InvalidInputError, match="row 1 has length 0"):
        select([[1, 0], [0, 0]], scale="unit")


def test_nothing_that_the_caller_changes_later_reaches_the_stream():
    rows, payload, stream = np.ones((1, 2)), {"tags": ["a"]}, Summarizer()
    stream.add(rows, payloads=[payload])
    summary = stream.summary()
    rows[:] = summary.vectors[:] = summary.scale[:] = 9
    payload["tags"].append("b")
    summary.payloads[0].clear()
    assert stream.summary().to_dict()["exemplars"][0] == {
        "index": 0, "id": 0, "vector": [1, 1], "payload": {"tags": ["a"]}, "time": None, "pinned": False,
        "gain": pytest.approx(np.log(2) / 2), "share": 1,
    }  # fmt: skip


def test_ids_times_and_payloads_as_data_scientists_hold_them():
    frame = pd.DataFrame({"name": ["a", "b"], "when": pd.to_datetime(["1970-01-02", None]), "size": [1.5, np.nan]})
    summary = select([[0], [1]], ids=frame["name"], times=frame["when"], payloads=frame[["name", "size"]])
    assert summary.ids == ["a", "b"]
    assert summary.payloads == [{"name": "a", "size": 1.5}, {"name": "b", "size": None}]
    np.testing.assert_equal(summary.times, [86400, np.nan])
    ids = select([[0], [1], [2]], ids=[np.int64(7), None, np.str_("7")], gamma=1).to_dict()["exemplars"]
    assert [(type(each["id"]), each["id"]) for each in ids] == [(int, 7), (str, "7"), (int, 1)]


def test_a_batch_survives_its_saved_form():
    batch = Batch.of([[1, 2], [3, 4]], ["a", None], [{"n": 1}, None], [5.0, None], [False, True])
    with container.unpack(b"12345678", 1, container.pack(b"12345678", 1, batch.to_tree())) as tree:
        assert select(Batch.from_tree(tree)).to_dict() == select(batch).to_dict()


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_keep_their_column_names_and_library(make):
    stream = Summarizer(3)
    stream.add(make(TABLE), ids=["a", 1, "c"], payloads=[{"n": 1}, None, 2])
    stream = Summarizer.from_bytes(stream.to_bytes())
    stream.add(make({name: values[:1] for name, values in reversed(TABLE.items())}))
    summary = stream.summary()
    assert summary.columns == ["height", "share", "tall"]
    assert summary.shares.tolist() == [0.5, 0.25, 0.25]
    assert type(summary.to_frame()) is type(make(TABLE))
    frame = summary.to_frame("pandas")
    assert list(frame) == ["index", "id", "share_", "gain", "payload", "height", "share", "tall"]
    assert frame["height"].tolist() == [1, 9, 2]
    with pytest.raises(InvalidInputError, match="the columns must be the stream's"):
        stream.add(make({"a": [1], "b": [1], "c": [1]}))


def test_the_repr_is_a_short_table():
    lines = repr(select(drifting(2000, width=30), 50, payloads=["x" * 999] * 2000)).splitlines()
    assert lines[0].startswith("Summary: 50 of 2,000 points, value 1")
    assert (len(lines), lines[-1]) == (13, "… and 40 more")
    assert max(map(len, lines)) < 120


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("objective", ["logdet", "coverage"])
def test_the_estimator_passes_scikit_learns_checks(objective):
    results = check_estimator(ExemplarSelector(k=3, objective=objective))
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_estimator_agrees_with_the_stream():
    rows = drifting(3000)
    estimator = ExemplarSelector(k=5).partial_fit(rows[:1234]).partial_fit(rows[1234:])
    summary = streamed(rows, 5).summary()
    distances = np.sqrt(squared(rows / summary.scale, summary.vectors / summary.scale))
    assert estimator.summary_.ids == summary.ids
    np.testing.assert_allclose(estimator.transform(rows), distances, atol=1e-9)
    assert np.array_equal(estimator.predict(rows), distances.argmin(axis=1))


def test_every_export_resolves_and_the_light_ones_load_no_compiler():
    assert [name for name in epitomize.__all__ if getattr(epitomize, name).__name__ != name] == []
    program = "import sys; from epitomize import Batch, Scores, Summary; print({'numba', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("payloads", "expected"),
    [
        (pd.to_datetime(pd.Series(["2020-01-01", None])).astype("datetime64[ns]"), ["2020-01-01T00:00:00", None]),
        (pd.DataFrame({"t": pd.to_datetime(["2020-01-01", None])}), [{"t": "2020-01-01T00:00:00"}, {"t": None}]),
        (pd.Series(["a", pd.NA], dtype="string"), ["a", None]),
        (pa.array([2**60 + 1, None]), [2**60 + 1, None]),
        (pl.Series([2**60 + 1, None]), [2**60 + 1, None]),
    ],
)
def test_columns_with_gaps_keep_their_values(payloads, expected):
    summary = select([[0], [1]], ids=pa.array([7, None]), payloads=payloads, times=[np.datetime64(5, "s"), np.nan])
    assert (summary.ids, summary.payloads) == ([7, 1], expected)
    np.testing.assert_equal(summary.times, [5, np.nan])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.longdouble])
def test_a_bad_value_is_found_in_every_part_even_among_zeros(dtype, order):
    bad = [np.nan, np.inf, -np.inf] + ([] if dtype in (np.float16, np.float32) else [1.1e100, -1e300])
    for row, value in product([0, 1365, 1366, 2730, 2731, 5461, 5462, 5999], bad):
        rows = np.zeros((6000, 3), dtype, order)
        rows[row, row % 3] = value
        with pytest.raises(InvalidInputError, match=f"row {row}, column {row % 3} "):
            Batch.of(rows)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("largest", [np.finfo(np.float32).max, np.float64(1e100)])
def test_the_largest_values_allowed_are_taken(largest):
    assert len(Batch.of(np.full((6000, 3), -largest))) == 6000
