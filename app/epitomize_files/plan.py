"""The column plan: how a table's columns become a vector. It is stored with a stream or model, and reused."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

from epitomize.errors import ConflictError
from epitomize.settings import MAX_WIDTH
from epitomize_files.blocks import VECTOR
from epitomize_files.errors import FileError, quoted

METADATA_KEY = "column_plan"
MAX_PAYLOAD_NUMBERS = 256
_VERSION = 1


@dataclass(frozen=True)
class Feature:
    """A column that fills `size` places of the vector.

    `fill` stands in for missing numbers, one value a place. A category has a place for each of `categories`, and
    the places left over are the spare ones that other values hash into.
    """

    name: str
    kind: Literal["number", "vector", "date", "category", "text"] = "number"
    size: int = 1
    fill: tuple[float, ...] = ()
    unit: str = ""
    categories: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        fills = 0 if self.kind in ("category", "text") else self.size
        single = self.kind in ("number", "date")
        if self.size <= len(self.categories) or len(self.fill) != fills or (single and self.size != 1):
            raise ValueError(f"the size of {self.name} does not fit its values")


@dataclass(frozen=True)
class Plan:
    """The features in order, and the columns with another role. Every column is also part of the payload.

    `columns` and `named` describe the planned file, so that files without a header match by position. `indices` is
    a sparse file's range. `text_model` says where the model was found, and `text_digest` what it must be.
    """

    features: tuple[Feature, ...]
    columns: tuple[str, ...]
    named: bool = True
    id: str | None = None
    time: str | None = None
    label: str | None = None
    indices: tuple[int, int] | None = None
    text_model: str | None = None
    text_digest: str | None = None

    def __post_init__(self) -> None:
        if not 0 < self.width <= MAX_WIDTH:
            raise FileError(
                f"the columns make {self.width:,} features, and the limit is {MAX_WIDTH:,}; "
                "choose fewer with --columns or --ignore"
            )

    @cached_property
    def width(self) -> int:
        """The length of a vector."""
        return sum(feature.size for feature in self.features)

    @property
    def is_matrix(self) -> bool:
        """Whether the rows are bare vectors, as in .npy."""
        return [(feature.name, feature.kind) for feature in self.features] == [(VECTOR, "vector")]

    @property
    def vector_only(self) -> list[str]:
        """The columns that a payload on a server leaves out: numbers too many to keep twice. The vector has them."""
        numbers = [feature for feature in self.features if feature.kind in ("number", "vector")]
        many = self.is_matrix or sum(feature.size for feature in numbers) > MAX_PAYLOAD_NUMBERS
        return [feature.name for feature in numbers] if many else []

    def places(self) -> list[tuple[Feature, slice]]:
        """Pair each feature with its part of the vector."""
        ends = accumulate(feature.size for feature in self.features)
        return [(feature, slice(end - feature.size, end)) for feature, end in zip(self.features, ends, strict=True)]

    def to_metadata(self) -> dict[str, Any]:
        """Return the `metadata` of a stream or model that follows this plan."""
        return {METADATA_KEY: {"version": _VERSION, **_to_json(self)}}

    def metadata_for(self, stream: str, width: int | None, metadata: Mapping[str, Any] | None) -> dict[str, Any] | None:
        """Return what to store with an existing stream that has no plan, or None, unless the plan cannot join it."""
        if width not in (None, self.width):
            raise ConflictError(f"stream {stream} has vectors of {width:,} values, but the columns make {self.width:,}")
        if metadata is None:
            return self.to_metadata()
        if any(feature.kind in ("category", "text") for feature in self.features):
            raise ConflictError(
                f"stream {stream} has metadata of its own, and no room for a column plan; use a new one"
            )
        return None

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any] | None) -> "Plan | None":
        """Check and load the plan in a stream's or model's `metadata`, if it has one."""
        if not metadata or METADATA_KEY not in metadata:
            return None
        from pydantic import TypeAdapter, ValidationError

        stored = metadata[METADATA_KEY]
        if isinstance(stored, dict) and stored.get("version") != _VERSION:
            raise FileError(f"the stored column plan has version {quoted(stored.get('version'))}; upgrade Epitomize")
        try:
            return TypeAdapter(cls).validate_python(stored)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, (METADATA_KEY, *fault["loc"])))
            raise FileError(f"the stored column plan is damaged: {where}: {fault['msg']}") from error


def _to_json(value: object) -> Any:
    """Leave out the defaults, which are most of a wide plan."""
    if isinstance(value, Plan | Feature):
        pairs = ((field, getattr(value, field.name)) for field in fields(value))
        return {field.name: _to_json(own) for field, own in pairs if own != field.default}
    return [_to_json(item) for item in value] if isinstance(value, tuple) else value
