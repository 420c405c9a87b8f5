"""Points among parsed JSON values."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epitomize import Batch, InvalidInputError, checks
from epitomize_server.formats import bounds

_POINT_FIELDS = ("vector", "id", "payload", "time", "pinned")
_COLUMNS = ("ids", "payloads", "times")
_BATCH_FIELDS = ("points", "vectors", *_COLUMNS)


def read_batch(document: Any, may_hold_flags: bool) -> Batch:
    """Read a body that holds nothing but a batch, in any of its four JSON shapes."""
    if isinstance(document, list):
        document = {"points" if document and isinstance(document[0], dict) else "vectors": document}
    elif not isinstance(document, dict):
        raise checks.refusal("a batch", "a list of vectors, or an object with points, vectors or vector", document)
    elif "vector" in document:
        document = {"points": [document]}
    for field in document:
        checks.choice("a batch's field", field, ("vector", *_BATCH_FIELDS))
    return _read_fields(document, may_hold_flags)


def read_lines(values: list[Any], may_hold_flags: bool) -> Batch:
    """Read the values of NDJSON's lines, among which a bare vector stands for a point."""
    if set(map(type, values)) == {list}:
        return _read_fields({"vectors": values}, may_hold_flags)
    points = [{"vector": value} if type(value) is list else value for value in values]
    return _read_fields({"points": points}, may_hold_flags)


def read_candidates(document: dict[str, Any]) -> tuple[Batch, NDArray[np.float64] | None, dict[str, Any]]:
    """Split a request to select into its batch with its `pinned`, its `known` rows, and its other fields."""
    batch = _read_fields(document)
    others = {name: value for name, value in document.items() if value is not None and name not in _BATCH_FIELDS}
    if "pinned" in others:
        if batch.pinned is not None:
            raise InvalidInputError("give pinned in the points or beside them, not both")
        batch = replace(batch, pinned=Batch.of(batch.vectors, pinned=others.pop("pinned")).pinned)
    known = matrix(others.pop("known"), "known") if "known" in others else None
    return batch, known, others


def matrix(rows: Any, field: str, may_hold_flags: bool = True) -> NDArray[np.float64]:
    """Return JSON rows as a matrix, or name the first row or value that does not belong in one.

    NumPy would take "1" and `true` for numbers, and is slower than `struct`, which takes only `true`. The search for
    that is left out unless the text `may_hold_flags`.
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


def _read_fields(document: dict[str, Any], may_hold_flags: bool = True) -> Batch:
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
    bounds.check_ids(ids or ())
    if payloads:
        bounds.check_payloads(payloads)
    return batch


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
