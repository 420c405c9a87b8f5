"""Points in an Arrow IPC stream: the columns `vector`, `id`, `time` and `pinned`, and the rest as payload."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from epitomize import Batch, InvalidInputError, checks
from epitomize_server import limits
from epitomize_server.errors import TooLargeError
from epitomize_server.formats import arrow_values, bounds, json_text
from epitomize_server.formats.arrow_values import Rows

_OWN_COLUMNS = ("vector", "id", "time", "pinned")
_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def read_batch(data: bytes) -> Batch:
    """Decode a stream. The vectors of a single record batch stay in `data`."""
    try:
        _check_messages(data)
        table = pa.ipc.open_stream(data).read_all()
        if "vector" not in table.column_names or len(set(table.column_names)) < table.num_columns:
            raise checks.refusal("the Arrow columns", "named differently, one of them vector", table.column_names)
        table.validate(full=True)
        if table.num_columns > 1:
            bounds.check_records(table.num_rows)
        elif table.num_rows > limits.BATCH_NUMBERS:
            raise TooLargeError(f"the batch has {table.num_rows:,} rows; the limit is {limits.BATCH_NUMBERS:,} numbers")
        columns = {name: _whole(table[name]) for name in table.column_names}
        vectors, ids, times, pinned = (columns.pop(name, None) for name in _OWN_COLUMNS)
        return Batch.of(
            _vectors(vectors),
            None if ids is None else _ids(ids, data),
            _payloads(columns, data) if columns else None,
            None if times is None else _times(times),
            None if pinned is None else _typed("pinned", pinned, "booleans", pa.types.is_boolean).to_pylist(),
        )
    except (pa.ArrowException, OSError, struct.error, UnicodeError) as error:
        raise InvalidInputError(f"the bytes are not a sound Arrow IPC stream: {error}") from None


def _check_messages(data: bytes) -> None:
    """Refuse compression, for PyArrow would allocate whatever size a compressed buffer declares."""
    for count, message in enumerate(pa.ipc.MessageReader.open_stream(data)):
        if count > limits.ARROW_MESSAGES:
            raise TooLargeError(f"the Arrow stream has more than {limits.ARROW_MESSAGES:,} record batches")
        # The fields that lead to RecordBatch.compression in Arrow's Message.fbs.
        path = {"record batch": (2, 3), "dictionary": (2, 1, 3)}.get(message.type)
        if path and _has_table(message.metadata.to_pybytes(), path):
            raise InvalidInputError("the Arrow stream is compressed; write it with compression=None")


def _has_table(flatbuffer: bytes, path: tuple[int, ...]) -> bool:
    """Follow field numbers from a FlatBuffer's root. PyArrow does not expose a message's compression."""

    def number(kind: str, position: int) -> int:
        return int(struct.unpack_from(kind, flatbuffer, position)[0])

    table = number("<I", 0)
    for field in path:
        vtable = table - number("<i", table)
        slot = 4 + 2 * field
        offset = number("<H", vtable + slot) if slot < number("<H", vtable) else 0
        if not offset:
            return False
        table += offset + number("<I", table + offset)
    return True


def _whole(column: Any) -> Any:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _typed(name: str, column: Any, allowed: str, *tests: Any) -> Any:
    if not any(test(column.type) for test in (*tests, pa.types.is_null)):
        raise checks.refusal(f"the type of column {name}", allowed, str(column.type))
    return column


def _vectors(column: Any) -> NDArray[Any]:
    numeric = arrow_values.is_list(column.type) and (
        pa.types.is_floating(column.type.value_type) or pa.types.is_integer(column.type.value_type)
    )
    if not numeric:
        raise checks.refusal("the type of column vector", "a list of numbers", str(column.type))
    if not len(column):
        return np.empty((0, 0))
    lengths = arrow_values.list_lengths(column)
    if (uneven := np.flatnonzero((lengths != lengths[0]) | (lengths == 0))).size:
        row = uneven[0]
        raise InvalidInputError(f"row {row} has {lengths[row]} values; every vector needs as many as row 0, and some")
    # A null becomes NaN, which `Batch.of` refuses by its row and column.
    return np.asarray(arrow_values.flatten(column).to_numpy(zero_copy_only=False)).reshape(len(column), -1)


def _ids(column: Any, source: bytes) -> Any:
    if pa.types.is_integer(column.type) and not column.null_count:
        return column.to_numpy()
    values = _values(column, source)
    ids = values.to_list() if isinstance(values, Rows) else values
    bounds.check_ids(ids)
    return ids


def _times(column: Any) -> NDArray[np.float64]:
    _typed(
        "time", column, "epoch seconds or timestamps", pa.types.is_floating, pa.types.is_integer, pa.types.is_timestamp
    )
    ticks = 1.0
    if pa.types.is_timestamp(column.type):
        column, ticks = column.cast(pa.int64()), _TICKS_PER_SECOND[column.type.unit]
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)) / ticks


def _payloads(columns: dict[str, Any], source: bytes) -> Sequence[Any]:
    """Make each row's other columns its payload. A lone column named `payload` is the payload itself."""
    alone = columns.keys() == {"payload"}
    rows = columns["payload"] if alone else pa.StructArray.from_arrays(list(columns.values()), list(columns))
    return _values(rows, source, bounds.check_payload_sizes)


def _values(column: Any, source: bytes, check_rows: Callable[[NDArray[Any]], None] | None = None) -> Rows | list[Any]:
    """Return a column's rows as JSON values. One of Arrow's JSON type holds them as text."""
    is_json = isinstance(column.type, pa.JsonType)
    rows = Rows(arrow_values.bounded(column.storage if is_json else column, check_rows, source), source)
    if not is_json:
        return rows
    texts = [b"null" if text is None else text.encode() for text in rows.to_list()]
    json_text.bound_values(b"".join(texts))
    return json_text.parse_rows(texts)
