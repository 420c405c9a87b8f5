"""Points in JSON and NDJSON."""

import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, starmap
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic_core import from_json

from epitomize import Batch, InvalidInputError, checks
from epitomize_server import limits
from epitomize_server.errors import TooLargeError

_POINT_FIELDS = ("vector", "id", "payload", "time", "pinned")
_COLUMNS = ("ids", "payloads", "times")
_BATCH_FIELDS = ("points", "vectors", *_COLUMNS)


def parse_json(data: bytes) -> Any:
    """Parse one JSON value of bounded size."""
    bound_values(data)
    return _parse(data, "the body")


def parse_object(data: bytes) -> dict[str, Any]:
    """Parse a JSON object. No bytes count as an empty one."""
    document = parse_json(data or b"{}")
    if not isinstance(document, dict):
        raise checks.refusal("the body", "a JSON object", document)
    return document


def parse_lines(data: bytes) -> list[Any]:
    """Parse a JSON value from each line that is not blank."""
    bound_values(data)
    check_records(data.count(b"\n"))
    return parse_rows(list(filter(bytes.strip, data.split(b"\n"))))


def parse_rows(texts: Sequence[bytes]) -> list[Any]:
    """Parse a JSON value for each row."""
    with suppress(orjson.JSONDecodeError):
        return list(map(orjson.loads, texts))
    return [_parse(text, f"row {row}") for row, text in enumerate(texts)]


def lines_as_document(values: list[Any]) -> dict[str, Any]:
    """Return the batch of NDJSON's values, among which a bare vector stands for a point."""
    if set(map(type, values)) == {list}:
        return {"vectors": values}
    return {"points": [{"vector": value} if type(value) is list else value for value in values]}


def read_batch(document: Any, may_hold_flags: bool = True) -> Batch:
    """Read a body that holds nothing but a batch, in any of its four JSON shapes."""
    if isinstance(document, list):
        document = {"points" if document and isinstance(document[0], dict) else "vectors": document}
    elif not isinstance(document, dict):
        raise checks.refusal("a batch", "a list of vectors, or an object with points, vectors or vector", document)
    elif "vector" in document:
        document = {"points": [document]}
    for field in document:
        checks.choice("a batch's field", field, ("vector", *_BATCH_FIELDS))
    return batch_from_json(document, may_hold_flags)


def batch_from_json(document: dict[str, Any], may_hold_flags: bool = True) -> Batch:
    """Read the `points` of a JSON object, or its `vectors` with their `ids`, `payloads` and `times`."""
    given = [field for field in _BATCH_FIELDS if document.get(field) is not None]
    if given == ["points"]:
        rows, ids, payloads, times, pinned = _split_points(document["points"])
    elif given[:1] == ["vectors"]:
        rows, pinned = document["vectors"], None
        ids, payloads, times = map(document.get, _COLUMNS)
    else:
        raise checks.refusal("a batch's fields", "points alone, or vectors with any of ids, payloads and times", given)
    batch = Batch.of(matrix(rows, "vectors", may_hold_flags), ids, payloads, times, pinned)
    check_ids(ids or ())
    if payloads:
        check_payload_sizes(np.fromiter(map(len, map(orjson.dumps, payloads)), np.int64))
    return batch


def read_candidates(document: dict[str, Any]) -> tuple[Batch, NDArray[np.float64] | None, dict[str, Any]]:
    """Split a request to select into its batch with its `pinned`, its `known` rows, and its other fields."""
    batch = batch_from_json(document)
    others = {name: value for name, value in document.items() if value is not None and name not in _BATCH_FIELDS}
    if "pinned" in others:
        if batch.pinned is not None:
            raise InvalidInputError("give pinned in the points or beside them, not both")
        batch = replace(batch, pinned=Batch.of(batch.vectors, pinned=others.pop("pinned")).pinned)
    known = matrix(others.pop("known"), "known") if "known" in others else None
    return batch, known, others


def matrix(rows: Any, field: str, may_hold_flags: bool = True) -> NDArray[np.float64]:
    """Return JSON rows as a matrix, or name the first row or value that does not belong in one.

    NumPy would take "1" and `true` for numbers, and is slower than `struct`, which takes only `true`.
    """
    if not isinstance(rows, list):
        raise checks.refusal(field, "a list of lists of numbers", rows)
    if not rows:
        return np.empty((0, 0))
    with suppress(struct.error, TypeError, OverflowError):
        packed = b"".join(starmap(struct.Struct(f"{len(rows[0])}d").pack, rows))
        if packed and not (may_hold_flags and bool in set(map(type, chain.from_iterable(rows)))):
            return np.frombuffer(packed).reshape(len(rows), -1)
    raise _first_fault(rows, field)


def check_records(count: int) -> None:
    """Refuse more rows than may each become Python objects."""
    if count > limits.BATCH_RECORDS:
        raise TooLargeError(f"the batch has {count:,} rows; the limit is {limits.BATCH_RECORDS:,}")


def check_ids(ids: Iterable[Any]) -> None:
    """Refuse an id that is too long."""
    for row, given in enumerate(ids):
        if isinstance(given, str) and len(given) > limits.ID_LENGTH:
            raise checks.refusal(f"the id of row {row}", f"at most {limits.ID_LENGTH} characters", given)


def check_payload_sizes(sizes: NDArray[Any]) -> None:
    """Refuse a payload that is too large, given each row's bytes."""
    if sizes.max(initial=0) > limits.PAYLOAD_BYTES:
        row = int(np.argmax(sizes > limits.PAYLOAD_BYTES))
        raise TooLargeError(
            f"the payload of row {row} has {sizes[row]:,.0f} bytes; the limit is {limits.PAYLOAD_BYTES:,}"
        )


def checked_metadata(metadata: Any) -> Any:
    """Return the metadata as it will read once it is stored."""
    if metadata is not None and not isinstance(metadata, dict):
        raise checks.refusal("metadata", "an object", metadata)
    try:
        text = orjson.dumps([metadata])  # As deep as it stands in a description.
    except orjson.JSONEncodeError as error:
        raise InvalidInputError(f"metadata cannot be stored as JSON: {error}") from None
    if len(text) > limits.METADATA_BYTES:
        raise TooLargeError(f"metadata has {len(text):,} bytes; the limit is {limits.METADATA_BYTES:,}")
    return orjson.loads(text)[0]


def bound_values(data: bytes) -> None:
    """Count before parsing: as Python objects, the values take up to thirty times the bytes that spell them."""
    for marks, limit, what in (
        (b"[{", limits.JSON_CONTAINERS, "lists and objects"),
        (b",", limits.BATCH_NUMBERS, "values"),
    ):
        if len(data) > limit and sum(map(data.count, marks)) > limit:
            raise TooLargeError(f"the JSON holds more than {limit:,} {what}; send smaller batches, or .npy")


def _parse(text: bytes, where: str) -> Any:
    text = text.removeprefix(b"\xef\xbb\xbf")
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        # Python's own json module writes NaN and Infinity. Reading them lets the checks name their row.
        with suppress(ValueError):
            return from_json(text)
        raise InvalidInputError(f"{where} is not valid JSON ({error}); other formats need their Content-Type") from None


def _split_points(points: Any) -> list[list[Any] | None]:
    """Return a column for each of a point's fields, or None where no point has that field."""
    if not isinstance(points, list):
        raise checks.refusal("points", "a list of objects", points)
    used = set(chain.from_iterable(points)) if set(map(type, points)) <= {dict} else None
    if used is None or not used.issubset(_POINT_FIELDS):
        for row, point in enumerate(points):
            if not isinstance(point, dict):
                raise checks.refusal(f"row {row} of the points", "an object with a vector", point)
            for field in point:
                checks.choice(f"a field of row {row}", field, _POINT_FIELDS)
    present = {"vector", *(used or ())}
    columns = [[point.get(field) for point in points] if field in present else None for field in _POINT_FIELDS]
    for row, flag in enumerate(columns[-1] or ()):
        if flag is not None and not isinstance(flag, bool):
            raise checks.refusal(f"pinned in row {row}", "true or false", flag)
    return columns


def _first_fault(rows: Sequence[Any], field: str) -> InvalidInputError:
    for place, row in enumerate(rows):
        if not isinstance(row, list) or not row:
            return checks.refusal(f"row {place} of the {field}", "a list of numbers, as in [[0, 1]]", row)
        if len(row) != len(rows[0]):
            return InvalidInputError(f"row {place} of the {field} has {len(row)} values, but row 0 has {len(rows[0])}")
        for column, value in enumerate(row):
            if type(value) not in (int, float) or abs(value) >= 2**1023:
                return checks.refusal(f"row {place}, column {column} of the {field}", "a finite number", value)
    return checks.refusal(field, "a list of lists of numbers", rows)
