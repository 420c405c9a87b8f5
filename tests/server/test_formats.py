"""The readers of batches, on good, bad and oversized bytes."""

import datetime
import decimal
import io
import json
import struct
import tracemalloc
from contextlib import suppress

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from epitomize import InvalidInputError, Summarizer
from epitomize_server.errors import REFUSALS, TooLargeError
from epitomize_server.formats import ARROW, JSON, NDJSON, NPY, decode_batch
from epitomize_server.streams.delivery import Delivery
from tests.server.helpers import arrow, npy

ONE = [[1.0]]
SAMPLES = {
    JSON: b'{"points": [{"vector": [1, 2.5e0], "id": "a", "payload": {"b": [null]}, "time": 3, "pinned": true}]}',
    NDJSON: b'{"vector": [1, 2], "id": 1}\n[3, 4]\n',
    NPY: npy(np.eye(3, dtype=np.float32)),
    ARROW: arrow(
        {
            "vector": [[1.0], [2.0]],
            "id": ["a", "b"],
            "tags": [["x"], None],
            "kind": pa.array(["p", "q"]).dictionary_encode(),
        }
    ),
}


def npy_header(shape, descr="<f4"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": shape})
    return file.getvalue()


@given(
    arrays.arrays(
        st.sampled_from(["<f2", "<f4", ">f4", "<f8", ">i2", "u1", "?"]),
        arrays.array_shapes(min_dims=2, max_dims=2),
        elements={"allow_nan": False, "allow_infinity": False, "min_value": 0, "max_value": 100},
    ),
    st.sampled_from("CF"),
)
def test_npy_reads_what_numpy_wrote(array, order):
    assert np.array_equal(decode_batch(npy(np.asarray(array, order=order)), NPY).vectors, array)


def test_npy_of_version_2():
    file = io.BytesIO()
    np.lib.format.write_array(file, np.eye(2), version=(2, 0))
    assert decode_batch(file.getvalue(), NPY).vectors.tolist() == [[1, 0], [0, 1]]


def test_binary_vectors_are_not_copied():
    rows = np.ones((1000, 8), np.float32)
    for body, kind in (npy(rows), NPY), (arrow({"vector": pa.FixedSizeListArray.from_arrays(rows.ravel(), 8)}), ARROW):
        assert np.shares_memory(decode_batch(body, kind).vectors, np.frombuffer(body, np.uint8))


@pytest.mark.parametrize("kind", [JSON, NDJSON])
def test_a_byte_order_mark_and_windows_line_ends_change_nothing(kind):
    saved = b"\xef\xbb\xbf" + SAMPLES[kind].replace(b"\n", b"\r\n") + b"\r\n"
    assert np.array_equal(decode_batch(saved, kind).vectors, decode_batch(SAMPLES[kind], kind).vectors)


def test_arrow_columns_become_json_payloads():
    columns = {
        "vector": [[1, 2], [3, 4]],
        "id": pa.array(['"a"', "7"], pa.json_()),
        "time": pa.array([1500, None], pa.timestamp("ms")),
        "pinned": [None, True],
        "day": [datetime.date(2020, 1, 2), None],
        "price": [decimal.Decimal("1.50"), None],
        "kind": pa.array(["p", None]).dictionary_encode(),
        "nested": [{"a": [1, 2]}, {"a": []}],
    }
    batch = decode_batch(arrow(columns, rows_per_batch=1), ARROW)
    assert (batch.vectors.tolist(), batch.ids.tolist(), batch.pinned.tolist()) == ([[1, 2], [3, 4]], ["a", 7], [0, 1])
    assert np.array_equal(batch.times, [1.5, np.nan], equal_nan=True)
    assert list(batch.payloads) == [
        {"day": "2020-01-02", "price": "1.50", "kind": "p", "nested": {"a": [1, 2]}},
        {"day": None, "price": None, "kind": None, "nested": {"a": []}},
    ]
    assert list(decode_batch(arrow({"vector": ONE, "payload": [{"id": 1}]}), ARROW).payloads) == [{"id": 1}]


def test_arrow_as_polars_writes_it():
    frame = pl.DataFrame({"vector": [[1.0, 2.0]], "id": ["a"], "text": ["long enough for a view"], "kind": ["p"]})
    batch = decode_batch(frame.cast({"kind": pl.Categorical}).write_ipc_stream(None).getvalue(), ARROW)
    assert (batch.ids.tolist(), list(batch.payloads)) == (["a"], [{"text": "long enough for a view", "kind": "p"}])


BAD = [
    (JSON, b"", "not valid JSON"),
    (JSON, b"[0, 1]", "row 0"),
    (JSON, b"[[0], []]", "row 1"),
    (JSON, b"[[0], [[1]]]", "row 1, column 0"),
    (JSON, b"[[0, 1], [2, false]]", "row 1, column 1"),
    (JSON, b"[[1%s]]" % (b"0" * 400), "row 0, column 0"),
    (JSON, b"7", "a batch must be"),
    (JSON, b'{"vectors": [[0]], "id": [1]}', "'id'"),
    (JSON, b'{"vectors": [[0]], "ids": [1, 2]}', "2 entries for 1 rows"),
    (JSON, b'{"vectors": [[0]], "ids": [1.5]}', "id of row 0"),
    (JSON, b'[{"vector": [0]}, {"vector": [1], "label": 1}]', "field of row 1"),
    (JSON, b'[{"vector": [0]}, {"id": 1}]', "row 1"),
    (JSON, b'{"vector": [0], "pinned": 0}', "pinned in row 0"),
    (JSON, b'{"vector": [0], "time": "noon"}', "time of row 0"),
    (JSON, b'{"vector": [0], "id": "%s"}' % (b"x" * 257), "256 characters"),
    (JSON, b'{"vector": [0], "payload": %s}' % (b"[" * 300 + b"]" * 300), "payload of row 0"),
    (JSON, b"[" * 100_000, "not valid JSON"),
    (JSON, json.dumps([[0] * 8193]).encode(), "8,192"),
    (JSON, "[[0]]".encode("utf-16"), "not valid JSON"),
    (NDJSON, b"[0]\n[1\n", "row 1"),
    (NDJSON, b"[0]\n\n[1], [2]\n", "row 1"),
    (NDJSON, b"[0]\n[NaN]\n", "row 1, column 0"),
    (NPY, npy(np.zeros(3)), "2-D"),
    (NPY, npy(np.array([[0], [np.inf]])), "row 1"),
    (NPY, npy(np.array([[{}]])), "object"),
    (NPY, npy(np.array([["1"]])), "<U1"),
    (NPY, npy(np.zeros((2, 2))) + b"\0", "33 bytes follow"),
    (NPY, npy_header((2**30, 8000)), "0 bytes follow"),
    (NPY, npy_header((-1, -1)) + bytes(4), "declares"),
    (NPY, npy_header((2**30, 0)), "row 0 has 0 values"),
    (ARROW, b"ARROW1", "Arrow IPC stream"),
    (ARROW, arrow({"x": [1.0]}), "one of them vector"),
    (ARROW, arrow({"vector": [["1"]]}), "list of numbers"),
    (ARROW, arrow({"vector": [[1.0], None]}), "row 1"),
    (ARROW, arrow({"vector": [[1.0], [None]]}), "row 1, column 0"),
    (ARROW, arrow({"vector": ONE, "blob": [b"x"]}), "binary"),
    (ARROW, arrow({"vector": ONE, "took": [datetime.timedelta(seconds=1)]}), "duration"),
    (ARROW, arrow({"vector": ONE, "time": ["noon"]}), "column time"),
    (ARROW, arrow({"vector": ONE}, compression="zstd"), "compressed"),
    (ARROW, arrow({"vector": ONE, "kind": pa.array(["p"]).dictionary_encode()}, compression="lz4"), "compressed"),
]


@pytest.mark.parametrize(("kind", "body", "cause"), BAD, ids=range(len(BAD)))
def test_a_bad_batch_is_told_its_cause(kind, body, cause):
    with pytest.raises(InvalidInputError) as refusal:
        decode_batch(body, kind)
    assert cause in str(refusal.value)
    assert len(str(refusal.value)) < 300


def repeated(column, text, times, views=False):
    """An Arrow batch with a column that spells one text once, and refers to it from every row."""
    values = pa.DictionaryArray.from_arrays(np.zeros(times, np.int8), [text])
    if views:
        _, view, characters = pa.array([text], pa.string_view()).buffers()
        values = pa.Array.from_buffers(
            pa.string_view(), times, [None, pa.py_buffer(bytes(view)[:16] * times), characters]
        )
    return arrow({"vector": pa.FixedSizeListArray.from_arrays(np.zeros(times, np.int8), 1), column: values})


def test_categories_in_payloads_stay_encoded_and_are_too_large_for_the_log():
    before = pa.total_allocated_bytes()
    delivery = Delivery.decode(repeated("kind", "x" * 8000, 8000), ARROW, None, None, score=False)
    assert pa.total_allocated_bytes() - before < 2**20 < 8000 * 8000 < delivery.nbytes
    assert delivery.batch.payloads.take([5]) == [{"kind": "x" * 8000}]


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        (JSON, lambda: b"[" + b"[]," * 5_000_000 + b"[]]"),
        (JSON, lambda: b"[[" + b"0," * 2**24 + b"0,0]]"),
        (JSON, lambda: b'{"vector": [0], "payload": "%s"}' % (b"x" * 16384)),
        (NDJSON, lambda: b"[0]\n" * 1_000_001),
        (NPY, lambda: npy(np.zeros((2**24 + 1, 1), np.uint8))),
        (ARROW, lambda: arrow({"vector": ONE, "a": ["x" * 9000], "b": [["y" * 9000]]})),
        (ARROW, lambda: repeated("payload", "x" * 16000, 10_000, views=True)),
        (ARROW, lambda: repeated("id", "x" * 250, 100_000)),
        (ARROW, lambda: arrow({"vector": ONE, "a": pa.ListArray.from_arrays([0, 2**25], pa.nulls(2**25))})),
    ],
)
def test_an_oversized_batch_is_refused_before_it_is_expanded(kind, make):
    body = make()
    pool = pa.default_memory_pool()
    arrow_bytes = pool.total_bytes_allocated()
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError):
            decode_batch(body, kind)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak + pool.total_bytes_allocated() - arrow_bytes < 16 * 2**20


@st.composite
def damaged(draw, data):
    """The bytes with a few places overwritten, cut out or repeated."""
    pieces = st.binary(max_size=2) | st.sampled_from([struct.pack("<i", n) for n in (-1, 0, 1, 2**31 - 1)])
    for _ in range(draw(st.integers(1, 3))):
        place, piece = draw(st.integers(0, len(data))), draw(pieces)
        data = data[:place] + piece + data[place + draw(st.sampled_from([len(piece)] * 4 + [0, 8])) :]
    return data


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
@pytest.mark.parametrize("kind", SAMPLES)
@settings(max_examples=300)
@given(data=st.data())
def test_a_damaged_frame_is_refused_or_is_a_sound_batch(kind, data):
    summarizer = Summarizer()
    with suppress(*REFUSALS):
        batch = Delivery.decode(data.draw(damaged(SAMPLES[kind])), kind, "producer", 0, score=False).batch
        summarizer.add(batch)
        assert np.isfinite(batch.vectors).all()
    assert Summarizer.from_bytes(summarizer.to_bytes()).seen == summarizer.seen
