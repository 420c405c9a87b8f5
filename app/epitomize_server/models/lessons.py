"""What a model is to learn from, read from a request and checked before any job starts."""

import re
import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from epitomize import InvalidInputError, Points, checks
from epitomize.classification.inputs import check_training
from epitomize.classification.kernels import fit_kernels
from epitomize.classification.options import EXACT_ROWS, MATRIX_KERNELS, VECTOR_KERNELS, Options
from epitomize.compiled import Reals, readable
from epitomize.settings import MAX_WIDTH
from epitomize_server import limits
from epitomize_server.formats import bounds, json_text, npz, points
from epitomize_server.models.labels import Labels
from epitomize_server.schemas import NAME_PATTERN

_KERNEL_OF = {"similarities": "precomputed", "dissimilarities": "precomputed_dissimilarity"}
_SOURCES = ("vectors", *_KERNEL_OF, "stream")


@dataclass(frozen=True)
class Lesson:
    """Labelled rows and how to train on them. `unlabelled` counts the stream's points that were left out."""

    rows: Reals
    labels: Labels
    options: Options
    metadata: dict[str, Any] | None
    stream: str | None = None
    unlabelled: int = 0

    def __post_init__(self) -> None:
        _check_size(self.rows, self.options)
        check_training(self.rows, self.labels.numbers, self.options)
        fit_kernels(self.rows, self.options)  # refuses rows that are all the same


def read_fields(body: bytes) -> dict[str, Any]:
    """Return the fields of a JSON or `.npz` body that are not null, after checking that they name one source."""
    fields = _npz_fields(body) if body.startswith(npz.MAGIC) else _json_object(body or b"{}", "the body")
    fields = {name: value for name, value in fields.items() if value is not None}
    sources = [name for name in _SOURCES if name in fields]
    if len(sources) != 1:
        raise InvalidInputError(f"give exactly one of {', '.join(_SOURCES)}; got {reprlib.repr(list(fields))}")
    needed, other = ("label", "labels") if "stream" in fields else ("labels", "label")
    if needed not in fields or other in fields:
        raise InvalidInputError(
            "give labels, one for each row, with vectors or a matrix; or give label, a payload field, with a stream"
        )
    if "stream" in fields and not (isinstance(fields["stream"], str) and re.fullmatch(NAME_PATTERN, fields["stream"])):
        raise checks.refusal("stream", "a stream's name", fields["stream"])
    return fields


def posted_lesson(fields: dict[str, Any]) -> Lesson:
    """Build the lesson of a request that brings its own rows."""
    options = dict(fields)
    source = next(name for name in _SOURCES if name in options)
    if kernel := _KERNEL_OF.get(source):
        checks.choice(f"kernel (with {source})", options.setdefault("kernel", kernel), [kernel])
    rows, labels, metadata = options.pop(source), options.pop("labels"), options.pop("metadata", None)
    return Lesson(_matrix(rows, source), Labels.of(labels), Options.of(**options), bounds.checked_metadata(metadata))


def stream_lesson(fields: dict[str, Any], retained: Points, stream_metadata: dict[str, Any] | None) -> Lesson:
    """Build a lesson from those of a stream's points whose payloads hold the field that `label` names."""
    options = dict(fields)
    stream, field, metadata = options.pop("stream"), options.pop("label"), options.pop("metadata", stream_metadata)
    if not isinstance(field, str):
        raise checks.refusal("label", "the name of a field in the payloads", field)
    checks.choice("kernel (with a stream)", options.get("kernel", "auto"), ("auto", *VECTOR_KERNELS))
    payloads = [payload if isinstance(payload, dict) else {} for payload in retained.payloads]
    values = [_field(payload, field) for payload in payloads]
    labelled = [row for row, value in enumerate(values) if value not in (None, "")]
    if not labelled:
        raise InvalidInputError(
            f"stream {stream!r} has no labels: none of the {len(retained):,} points that it retains has a value for "
            f"{reprlib.repr(field)} in its payload; their fields are {reprlib.repr(sorted(set().union(*payloads)))}"
        )
    labels = Labels.of([values[row] for row in labelled], f"{reprlib.repr(field)} of labelled point")
    rows, unlabelled = retained.vectors[labelled], len(retained) - len(labelled)
    return Lesson(rows, labels, Options.of(**options), bounds.checked_metadata(metadata), stream, unlabelled)


def _field(payload: dict[str, Any], name: str) -> Any:
    """Return a payload's field or None. `outer.inner` names a nested one, as it does in a file."""
    outer, _, inner = name.partition(".")
    if name not in payload and isinstance(payload.get(outer), dict):
        return _field(payload[outer], inner)
    return payload.get(name)


def _json_object(text: bytes, what: str) -> dict[str, Any]:
    document = json_text.parse_json(text)
    if not isinstance(document, dict):
        raise checks.refusal(what, "a JSON object", document)
    return document


def _npz_fields(body: bytes) -> dict[str, Any]:
    """An array without dimensions is a single value, and the one named `options` holds further fields as JSON."""
    fields = {name: array if array.ndim else array.item() for name, array in npz.read_arrays(body).items()}
    options = fields.pop("options", "{}")
    if not isinstance(options, str):
        raise checks.refusal("options", "one string of JSON", options)
    return _json_object(options.encode(), "options") | fields


def _matrix(rows: Any, field: str) -> Reals:
    if not isinstance(rows, np.ndarray):
        rows = points.matrix(rows, field)
    if rows.ndim != 2 or not rows.size or rows.dtype.kind == "U":
        raise InvalidInputError(f"{field} must be rows of numbers; got {rows.dtype} of shape {rows.shape}")
    if rows.size > limits.BATCH_NUMBERS:  # before bytes are widened to floats
        raise InvalidInputError(
            f"{field} has {rows.size:,} numbers; the limit is {limits.BATCH_NUMBERS:,}, "
            f"and {limits.MATRIX_ROWS:,} rows for a square matrix"
        )
    return readable(rows)


def _check_size(rows: Reals, options: Options) -> None:
    count, width = rows.shape
    if options.kernel in MATRIX_KERNELS and count > limits.MATRIX_ROWS:
        raise InvalidInputError(f"the matrix has {count:,} rows; the limit is {limits.MATRIX_ROWS:,}")
    if width > MAX_WIDTH:
        raise InvalidInputError(f"the rows have {width:,} columns; the limit is {MAX_WIDTH:,}")
    if count > EXACT_ROWS and count * options.n_landmarks > limits.TRAINING_FEATURES:
        raise InvalidInputError(
            f"{count:,} rows times {options.n_landmarks:,} landmarks pass the limit of {limits.TRAINING_FEATURES:,}; "
            f"send fewer rows, or set n_landmarks to {limits.TRAINING_FEATURES // count:,}"
        )
