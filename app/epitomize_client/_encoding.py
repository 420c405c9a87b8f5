"""Users' arguments as request bodies. The library checks them first, so most refusals come before anything is sent."""

import io
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from epitomize import Batch, InvalidInputError, checks
from epitomize.batch import encode_json
from epitomize.compiled import readable
from epitomize.vectors import Columns

_MOST_ROWS = 250_000
_JSON = "application/json"


class Body(NamedTuple):
    """Encoded content, and how many points it holds."""

    content: bytes
    media_type: str
    rows: int = 0


class Rows:
    """Checked points, to be cut into binary bodies. Payloads that come as a table stay in Arrow."""

    def __init__(self, X: Any, ids: Any = None, payloads: Any = None, times: Any = None, pinned: Any = None) -> None:
        self._table = _as_table(payloads) if hasattr(payloads, "columns") else None
        self._batch = Batch.of(X, ids, payloads if self._table is None else None, times, pinned)
        if self._table is not None and len(self._table) != len(self):
            raise InvalidInputError(f"payloads has {len(self._table)} entries for {len(self)} rows; give one for each")

    def __len__(self) -> int:
        return len(self._batch)

    @property
    def columns(self) -> Columns | None:
        """The names of the vectors' columns, if they came in a data frame."""
        return self._batch.columns

    def align(self, columns: Columns | None) -> None:
        """Put a data frame's columns in the order of an earlier frame's."""
        if columns:
            self._batch = self._batch.aligned(len(columns.names), columns)

    def bodies(self, most_bytes: int) -> Iterator[Body]:
        """Yield the rows in order, as `.npy` or, with more than vectors, as Arrow. No rows give one empty body."""
        row_bytes = max(1, self._batch.vectors[:1].nbytes)
        start, step = 0, min(max(1, most_bytes // row_bytes), _MOST_ROWS)
        while True:
            body = self._encode(slice(start, start + step))
            if len(body.content) > most_bytes and body.rows > 1:
                step = max(1, int(0.9 * body.rows * most_bytes / len(body.content)))
                continue
            yield body
            start += body.rows
            if start == len(self):
                return

    def _encode(self, part: slice) -> Body:
        batch = self._batch
        vectors = batch.vectors[part]
        integers = vectors.dtype.kind in "iu" and vectors.dtype.isnative
        vectors = np.ascontiguousarray(vectors) if integers else readable(vectors)
        extras = (batch.ids, batch.payloads, batch.times, batch.pinned, self._table)
        if not len(vectors) or all(extra is None for extra in extras):
            return Body(_npy(vectors), "application/x-npy", len(vectors))
        return Body(self._arrow(vectors, part), "application/vnd.apache.arrow.stream", len(vectors))

    def _arrow(self, vectors: NDArray[Any], part: slice) -> bytes:
        import pyarrow as pa  # Only those who send more than vectors pay for the import.

        batch = self._batch
        columns = {"vector": pa.FixedSizeListArray.from_arrays(vectors.reshape(-1), vectors.shape[1])}
        if batch.ids is not None:
            columns["id"] = _id_column(batch.ids[part])
        if batch.times is not None:
            columns["time"] = pa.array(batch.times[part])
        if batch.pinned is not None:
            columns["pinned"] = pa.array(batch.pinned[part])
        if batch.payloads is not None:
            columns["payload"] = _json_column(batch.payloads[part])
        elif self._table is not None and self._table.num_columns:
            columns["payload"] = self._table[part].to_struct_array().combine_chunks()
        record = pa.record_batch(columns)
        sink = io.BytesIO()
        with pa.ipc.new_stream(sink, record.schema) as writer:
            writer.write_batch(record)
        return sink.getvalue()


def json_body(**fields: Any) -> Body:
    """Encode the fields that are not None."""
    try:
        given = {name: value for name, value in fields.items() if value is not None}
        return Body(orjson.dumps(given, _listed), _JSON)
    except orjson.JSONEncodeError as error:
        raise InvalidInputError(f"an argument cannot be sent as JSON: {error}") from None


def point_fields(X: Any, ids: Any = None, payloads: Any = None, times: Any = None) -> dict[str, Any]:
    """Return points as the fields of a JSON body."""
    batch = Batch.of(X, ids, payloads, times)
    # As float32, 0.1 would be written short and read back as another float64.
    exact = np.ascontiguousarray(batch.vectors, dtype=np.float64)
    return {
        "vectors": orjson.Fragment(orjson.dumps(exact, option=orjson.OPT_SERIALIZE_NUMPY)),
        "ids": batch.ids,
        "payloads": None if batch.payloads is None else orjson.Fragment(encode_json(list(batch.payloads))),
        "times": batch.times,
    }


def training_body(matrices: dict[str, Any], labels: Any, options: dict[str, Any]) -> Body:
    """Encode named matrices with their labels as `.npz`."""
    arrays = {name: readable(Batch.of(rows, max_width=2**31).vectors) for name, rows in matrices.items()}
    if labels is not None:
        listed = np.asarray(labels, dtype=object).tolist()
        listed = orjson.loads(json_body(labels=listed).content)["labels"]
        # NumPy would turn a mixture, or a missing label, into text.
        if not isinstance(listed, list) or set(map(type, listed)) not in ({str}, {int}, {bool}, {float}):
            raise checks.refusal("labels", "a list of all strings, all integers or all booleans", labels)
        arrays["labels"] = np.array(listed)
    sink = io.BytesIO()
    np.savez(sink, options=json_body(**options).content.decode(), allow_pickle=False, **arrays)
    return Body(sink.getvalue(), "application/x-npz")


def _listed(value: Any) -> Any:
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return list(value)
    raise TypeError


def _npy(vectors: NDArray[Any]) -> bytes:
    """Like `np.save`, which copies the values twice on their way into memory."""
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(vectors))
    return b"".join([header.getvalue(), vectors.reshape(-1).data])


def _as_table(frame: Any) -> Any:
    import narwhals as nw
    import pyarrow as pa

    if isinstance(frame, pa.Table):
        return frame
    try:
        wrapped = nw.from_native(frame, eager_only=True)
        return wrapped.to_arrow().select(list(map(str, wrapped.columns)))  # Without the index of pandas.
    except (pa.ArrowException, TypeError):
        return None  # A column of mixed types goes as JSON instead.


def _id_column(ids: NDArray[Any]) -> Any:
    import pyarrow as pa

    if ids.dtype != object:
        return pa.array(ids)
    listed = ids.tolist()
    return pa.array(listed, pa.string()) if set(map(type, listed)) == {str} else _json_column(listed)


def _json_column(values: Sequence[Any]) -> Any:
    import pyarrow as pa

    return pa.array([None if value is None else encode_json(value) for value in values], pa.json_())
