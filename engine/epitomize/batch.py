"""A checked batch of points, and its view as rows that arrive in a stream."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from epitomize import checks
from epitomize.compiled import Flags, Floats, Ints, readable, working_type
from epitomize.container import Tree
from epitomize.errors import InvalidInputError
from epitomize.points import Id, Points
from epitomize.settings import MAX_KNOWN, MAX_WIDTH, Settings
from epitomize.vectors import Columns, Matrix, as_matrix, chunks

_JSON_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS


@dataclass(frozen=True, slots=True, eq=False)
class Batch:
    """Vectors with their ids, payloads, times and pins, all checked. Build one with `Batch.of`."""

    vectors: NDArray[Any]
    ids: NDArray[Any] | None
    payloads: Sequence[Any] | None
    times: Floats | None
    pinned: Flags | None
    columns: Columns | None

    @classmethod
    def of(
        cls,
        X: Any,
        ids: Any = None,
        payloads: Any = None,
        times: Any = None,
        pinned: Any = None,
        *,
        max_width: int = MAX_WIDTH,
    ) -> "Batch":
        """Check the arguments of `Summarizer.add`. An array is not copied, and an error names the row."""
        if isinstance(X, cls):
            if any(extra is not None for extra in (ids, payloads, times, pinned)):
                raise InvalidInputError("a Batch brings its own ids, payloads, times and pins; give them to Batch.of")
            return X
        vectors, columns = as_matrix(X, max_width)
        count = len(vectors)
        return cls(
            vectors,
            None if ids is None else _ids(_one_each("ids", ids, count)),
            None if payloads is None else _payloads(_one_each("payloads", payloads, count)),
            None if times is None else _times(_one_each("times", times, count)),
            None if pinned is None else _pinned(pinned, count),
            columns,
        )

    def __len__(self) -> int:
        return len(self.vectors)

    def arrivals(self, first_index: int) -> "Arrivals":
        """View the batch as the rows of a stream from `first_index` on."""
        return Arrivals(self, first_index, self.vectors, range(len(self)))

    def aligned(self, width: int, columns: Columns | None) -> "Batch":
        """Return the batch with its columns in a stream's order, or refuse it if they are other columns."""
        if len(self) and self.vectors.shape[1] != width:
            raise InvalidInputError(f"row 0 has {self.vectors.shape[1]} values, but the stream's vectors have {width}")
        if not len(self) or not columns or not self.columns or columns.names == self.columns.names:
            return self
        if sorted(columns.names) != sorted(self.columns.names):
            raise checks.refusal("the columns", f"the stream's, {list(columns.names)}", list(self.columns.names))
        order = [self.columns.names.index(name) for name in columns.names]
        return replace(self, vectors=self.vectors[:, order], columns=columns)

    def pinned_rows(self) -> Ints:
        """Return the numbers of the rows that arrive pinned."""
        return np.empty(0, dtype=np.int64) if self.pinned is None else np.flatnonzero(self.pinned)

    def check_for(self, settings: Settings, pins: int) -> None:
        """Refuse a batch that a stream with these settings and so many pins cannot take."""
        self.check_directions(settings)
        if self.pinned is not None:
            settings.check_pins(pins + int(self.pinned.sum()))

    def check_directions(self, settings: Settings) -> None:
        """Refuse a row of zeros where rows are to be scaled to length 1."""
        for start, part in chunks(self.vectors) if settings.scale == "unit" else ():
            values = readable(part)
            with np.errstate(over="ignore", under="ignore"):
                short = np.flatnonzero(np.vecdot(values, values) < 1e-30)
            for row in short[np.abs(values[short], dtype=np.float64).max(axis=1) < 1e-150]:
                raise InvalidInputError(f"row {start + row} has length 0, so scale unit cannot give it a direction")

    @classmethod
    def known_rows(cls, known: Any, settings: Settings, width: int | None, columns: Columns | None) -> Matrix | None:
        """Check the rows that are labelled already against a stream, and return them in its order of columns."""
        if known is None:
            return None
        if settings.objective != "coverage":
            raise InvalidInputError(f"known does not apply to objective {settings.objective}; it applies to coverage")
        try:
            batch = cls.of(known)
            checks.integer("the count of rows", len(batch), 0, MAX_KNOWN)
            batch.check_directions(settings)
            return batch.aligned(width, columns).vectors if width and len(batch) else None
        except InvalidInputError as error:
            raise InvalidInputError(f"known: {error}") from None

    def to_tree(self) -> Tree:
        """Return the saved form, for `container.pack`."""
        return {
            "vectors": readable(self.vectors),
            "ids": None if self.ids is None else self.ids.tolist(),
            "payloads": None if self.payloads is None else encode_json(list(self.payloads)),
            "times": self.times,
            "pinned": self.pinned,
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> "Batch":
        """Check and load what `to_tree` returned."""
        payloads = tree["payloads"] and orjson.loads(tree["payloads"])
        return cls.of(tree["vectors"], tree["ids"], payloads, tree["times"], tree["pinned"])


@dataclass(frozen=True, slots=True, eq=False)
class Arrivals:
    """Some `rows` of a batch whose first row has `first_index` in the stream. It is a `Source`."""

    batch: Batch
    first_index: int
    vectors: NDArray[Any]
    rows: range | Ints

    @property
    def indices(self) -> Ints:
        """The rows' positions in the stream."""
        return self._batch_rows(np.arange(len(self))) + self.first_index

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | Ints) -> "Arrivals":
        rows = self.rows[part] if isinstance(part, slice) else self._batch_rows(part)
        return Arrivals(self.batch, self.first_index, self.vectors[part], rows)

    def take(self, rows: Ints) -> Points:
        """Copy these rows out."""
        marks = self.marks(rows)
        if (payloads := self.batch.payloads) is not None and len(rows):
            wanted = self._batch_rows(rows)
            kept = payloads.take(wanted) if hasattr(payloads, "take") else [payloads[row] for row in wanted.tolist()]
            marks.encoded_payloads[:] = [None if payload is None else encode_json(payload) for payload in kept]
        vectors = np.ascontiguousarray(self.vectors[rows], working_type(self.vectors))
        return Points(vectors, marks.indices, marks.times, marks.given_ids, marks.encoded_payloads)

    def marks(self, rows: Ints) -> Points:
        """Copy what tells these rows apart (index, time and id), without vectors or payloads."""
        rows, count, batch = self._batch_rows(rows), len(rows), self.batch
        times = np.full(count, np.nan) if batch.times is None else batch.times[rows]
        ids = np.empty(count, dtype=object) if batch.ids is None else batch.ids[rows].astype(object)
        return Points(np.empty((count, 0)), rows + self.first_index, times, ids, np.empty(count, dtype=object))

    def _batch_rows(self, rows: Ints) -> Ints:
        return rows + self.rows.start if isinstance(self.rows, range) else self.rows[rows]


def checked_id(value: object, name: str = "an id") -> Id:
    """Return an id as a plain string or integer."""
    if isinstance(value, str) and value.encode(errors="replace").decode() == value:
        return str(value)
    if isinstance(value, Integral) and not isinstance(value, bool) and -(2**63) <= int(value) < 2**64:
        return int(value)
    raise checks.refusal(name, "a string of valid Unicode or a 64-bit integer", value)


def _one_each(name: str, values: Any, count: int) -> Sequence[Any] | NDArray[Any]:
    """Return a sequence or array with an entry for each row. A data frame gives a dictionary a row."""
    if hasattr(values, "columns"):
        import narwhals as nw

        values = nw.from_native(values, eager_only=True).rows(named=True)
    elif hasattr(values, "__array__") and not isinstance(values, np.ndarray):
        # A column with gaps would lose its type in NumPy: integers would come back as floats.
        array = np.asarray(values)
        to_list = getattr(values, "to_pylist", None) or getattr(values, "to_list", None)
        values = to_list() if to_list and array.dtype.kind in "fO" else array
    is_array = isinstance(values, np.ndarray) and values.ndim > 0
    if isinstance(values, str | bytes | Mapping) or not (is_array or isinstance(values, Sequence)):
        raise checks.refusal(name, "a list with an entry for each row", values)
    if len(values) != count:
        raise InvalidInputError(f"{name} has {len(values)} entries for {count} rows; give one for each row")
    return values


def _ids(values: Sequence[Any] | NDArray[Any]) -> NDArray[Any]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and values.ndim == 1:
        return values
    ids = values.tolist() if isinstance(values, np.ndarray) else list(values)
    if not (set(map(type, ids)) <= {str, int, type(None)} and _json_fault(ids) is None):
        ids = [None if _is_missing(one) else checked_id(one, f"the id of row {row}") for row, one in enumerate(ids)]
    return np.fromiter(ids, dtype=object, count=len(ids))


def _payloads(values: Sequence[Any] | NDArray[Any]) -> Sequence[Any]:
    """Check every payload, unless the sequence has `take`: then it is trusted, and builds only those that are kept."""
    if isinstance(values, np.ndarray):
        values = (values.astype("datetime64[us]") if values.dtype.kind == "M" else values).tolist()
    if hasattr(values, "take"):
        return values
    payloads = list(values)
    if _json_fault(payloads):
        for row, payload in enumerate(payloads):
            if fault := _json_fault([payload]):
                raise checks.refusal(f"the payload of row {row}", f"a JSON value ({fault})", payload)
    return payloads


def _times(values: Sequence[Any] | NDArray[Any]) -> Floats:
    """Return epoch seconds, with NaN for a row that has none."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        values = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if (
        isinstance(values, np.ndarray)
        and values.dtype.kind in "fiu"
        and values.ndim == 1
        and not np.isinf(values).any()
    ):
        return values.astype(np.float64, copy=False)
    seconds = [_seconds(value, row) for row, value in enumerate(values)]
    return np.array(seconds, dtype=np.float64)


def _seconds(value: Any, row: int) -> float:
    if type(value) in (float, int) and not abs(value) > 1e300:
        return value
    if _is_missing(value):
        return np.nan
    if isinstance(value, np.datetime64):
        return float(_times(np.array([value]))[0])
    if hasattr(value, "timestamp") and getattr(value, "tzinfo", None):
        return float(value.timestamp())
    return checks.number(f"the time of row {row}, in epoch seconds,", value, -1e300, 1e300)


def _pinned(values: Any, count: int) -> Flags:
    """Return a flag for each row, from flags or from row numbers."""
    if isinstance(values, list | tuple):
        values = np.fromiter((False if value is None else value for value in values), dtype=object)
    given = np.asarray(values)
    if given.ndim != 1:
        raise checks.refusal("pinned", "a list of flags or of row numbers", values)
    if len(given) and (given.dtype == bool or all(isinstance(value, bool | np.bool_) for value in given)):
        return np.asarray(_one_each("pinned", given, count), dtype=bool)
    rows = [checks.integer("a pinned row", value, 0, count - 1) for value in given.tolist()]
    if len(set(rows)) < len(rows):
        raise checks.refusal("pinned", "different row numbers, or true or false for each row", rows)
    return np.isin(np.arange(count), rows)


def encode_json(value: Any) -> str:
    """Return a payload as JSON text. NaN, which pandas uses for a missing value, becomes null."""
    return orjson.dumps(value, _plain, _JSON_OPTIONS).decode()


def _plain(value: Any) -> Any:
    """Convert the dates and missing values of pandas, and arrays that are not contiguous."""
    if _is_missing(value):
        return None
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, np.ndarray):
        return value.tolist()
    raise TypeError


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _json_fault(values: Sequence[Any]) -> str | None:
    try:
        # The extra depth leaves room for the summary that will hold these values.
        orjson.dumps([[[[values]]]], _plain, _JSON_OPTIONS)
    except orjson.JSONEncodeError as error:
        return str(error)
    return None
