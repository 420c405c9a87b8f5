"""Users' arrays, lists and data frames as one checked matrix."""

import reprlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epitomize import checks
from epitomize.errors import InvalidInputError
from epitomize.finite import surely_bounded
from epitomize.settings import MAX_MAGNITUDE, MAX_WIDTH

FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")

Matrix = NDArray[Any]

_NUMERIC_KINDS = "fiub"
_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_CHUNK_VALUES = 1 << 17


class Columns(NamedTuple):
    """A data frame's column names, and the library that it came from."""

    names: tuple[str, ...]
    library: str

    @classmethod
    def checked(cls, saved: list[Any], width: int) -> "Columns":
        """Load saved columns. The library gets imported, so it must be one that Narwhals reads."""
        names, library = saved
        if len(set(names)) != width or not all(isinstance(name, str) for name in names):
            raise ValueError("the columns' names do not match the width")
        return cls(tuple(names), checks.choice("library", library, FRAME_LIBRARIES))


def as_matrix(rows: Any, max_width: int = MAX_WIDTH) -> tuple[NDArray[Any], Columns | None]:
    """Return `rows` as a 2-D array of finite numbers, without copying an array, and a data frame's columns."""
    columns = None
    if hasattr(type(rows), "columns"):
        rows, columns = _from_frame(rows)
    if hasattr(rows, "toarray") or np.ma.is_masked(rows):
        raise InvalidInputError("vectors must be dense and whole; convert with toarray() or filled()")
    try:
        matrix = np.asarray(rows)
    except ValueError:
        matrix = _from_objects(rows)
    if matrix.shape == (0,):
        matrix = np.empty((0, 0))
    if matrix.ndim != 2:
        raise InvalidInputError(f"vectors must be 2-D, a row for each point, as in [[0, 1]]; got shape {matrix.shape}")
    if matrix.dtype.kind not in _NUMERIC_KINDS:
        matrix = _from_objects(rows)
    if len(matrix) and not 1 <= matrix.shape[1] <= max_width:
        raise InvalidInputError(f"row 0 has {matrix.shape[1]:,} values; a vector has 1 to {max_width:,}")
    _check_finite(matrix)
    return matrix, columns


def chunks(matrix: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield a matrix's rows in parts that stay in cache, each with the number of its first row."""
    step = max(1, _CHUNK_VALUES // max(1, matrix.shape[1]))
    for start in range(0, len(matrix), step):
        yield start, matrix[start : start + step]


def _check_finite(matrix: NDArray[Any]) -> None:
    if matrix.dtype.kind != "f" or surely_bounded(matrix):
        return
    for start, part in chunks(matrix):
        for row, column in np.argwhere(~(np.abs(part.astype(np.float64)) <= MAX_MAGNITUDE))[:1]:
            raise _bad_value(start + row, column, part[row, column].item())


def _bad_value(row: int, column: int, value: object) -> InvalidInputError:
    allowed = f"a finite number within ±{MAX_MAGNITUDE:g}"
    return InvalidInputError(
        f"row {row}, column {column} of the vectors is {reprlib.repr(value)}; it must be {allowed}"
    )


def _from_objects(rows: Any) -> NDArray[np.float64]:
    """Go through rows that NumPy could not read as numbers, and name the first fault."""
    width = None
    for place, row in enumerate(rows):
        if isinstance(row, str | bytes) or not isinstance(row, Sequence | np.ndarray):
            raise InvalidInputError(f"row {place} is {reprlib.repr(row)}; it must be a list of numbers")
        width = len(row) if width is None else width
        if len(row) != width:
            raise InvalidInputError(f"row {place} has {len(row)} values, but the rows before it have {width}")
        for column, value in enumerate(row):
            is_number = isinstance(value, _NUMBERS) and not isinstance(value, np.timedelta64)
            if not is_number or not -MAX_MAGNITUDE <= value <= MAX_MAGNITUDE:
                raise _bad_value(place, column, value)
    return np.asarray(rows, dtype=np.float64)


def _from_frame(native: Any) -> tuple[NDArray[Any], Columns]:
    import narwhals as nw  # Only those who bring a data frame pay for the import.

    try:
        frame = nw.from_native(native, eager_only=True)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"vectors must be an array, or a data frame in memory: {error}") from error
    for name, dtype in frame.schema.items():
        if not (dtype.is_numeric() or dtype == nw.Boolean):
            raise InvalidInputError(f"column {name!r} holds {dtype}, not numbers; pass it as ids or payloads")
    if not all(dtype == nw.Float32 or dtype == nw.Float64 for dtype in frame.schema.dtypes()):
        frame = frame.select(nw.all().cast(nw.Float64))
    library = frame.implementation.value
    return frame.to_numpy(), Columns(
        tuple(map(str, frame.columns)), library if library in FRAME_LIBRARIES else "pandas"
    )
