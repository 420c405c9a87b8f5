"""Points that a summarizer retains, with all that came with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import length_hint
from typing import Any, Protocol, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from epitomize.compiled import Flags, Floats, Ints, Reals, working_type
from epitomize.container import Tree, array_at
from epitomize.settings import MAX_MAGNITUDE

Id = str | int
Objects = NDArray[np.object_]


class Source(Protocol):
    """Rows on offer. Most are never kept, so only `take` copies anything."""

    @property
    def vectors(self) -> NDArray[Any]: ...

    @property
    def indices(self) -> Ints: ...

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice) -> Self: ...

    def take(self, rows: Ints) -> "Points":
        """Copy these rows out."""

    def marks(self, rows: Ints) -> "Points":
        """Copy what tells these rows apart (index, time and id), without vectors or payloads."""


@dataclass(slots=True, eq=False)
class Points:
    """Parallel arrays, one entry a point.

    Attributes
    ----------
    vectors : (n, d) float64, or float32 if that is what came
    indices : (n,) int64, positions in the stream
    times : (n,) float64, epoch seconds or NaN
    given_ids : (n,) objects, None where the id is the index
    encoded_payloads : (n,) objects, JSON text or None. Text cannot be changed from outside.
    """

    vectors: Reals
    indices: Ints
    times: Floats
    given_ids: Objects
    encoded_payloads: Objects

    @classmethod
    def blank(cls, count: int, width: int) -> "Points":
        """Return placeholders, whose index is -1."""
        unset = np.empty(count, dtype=object)
        return cls(
            np.zeros((count, width), np.float32), np.full(count, -1), np.full(count, np.nan), unset, unset.copy()
        )

    @classmethod
    def join(cls, parts: Sequence["Points"]) -> "Points":
        """Concatenate one or more sets of points into a copy."""
        return cls(*map(np.concatenate, zip(*[part._arrays() for part in parts], strict=True)))

    @classmethod
    def union(cls, parts: Sequence["Points"], *, ordered: bool = False) -> "Points":
        """Concatenate, keeping only the first entry for each index. If `ordered`, sort by it."""
        filled = [part for part in parts if len(part)]
        joined = filled[0] if len(filled) == 1 else cls.join(parts)
        firsts = np.unique(joined.indices, return_index=True)[1]
        return joined.take(firsts if ordered else np.sort(firsts))

    @property
    def ids(self) -> list[Id]:
        """Each point's id, which is its index unless one was given."""
        pairs = zip(self.given_ids.tolist(), self.indices.tolist(), strict=True)
        return [index if given is None else given for given, index in pairs]

    @property
    def payloads(self) -> list[Any]:
        """Each point's payload, or None."""
        return [None if text is None else orjson.loads(text) for text in self.encoded_payloads]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, part: slice) -> "Points":
        return Points(*[array[part] for array in self._arrays()])

    def take(self, rows: Ints | Flags | Sequence[int]) -> "Points":
        """Copy these rows out."""
        return Points(*[array[rows] for array in self._arrays()])

    def marks(self, rows: Ints) -> "Points":
        """Copy what tells these rows apart (index, time and id), without vectors or payloads."""
        unset = np.empty(len(rows), dtype=object)
        return Points(np.empty((len(rows), 0)), self.indices[rows], self.times[rows], self.given_ids[rows], unset)

    def copy(self) -> "Points":
        """Return a copy that `put` can change."""
        return Points(*(array.copy() for array in self._arrays()))

    def put(self, rows: Ints, points: "Points") -> None:
        """Overwrite these rows in place."""
        self.vectors = self.vectors.astype(np.result_type(self.vectors, points.vectors), copy=False)
        for array, new in zip(self._arrays(), points._arrays(), strict=True):
            array[rows] = new

    def in_order(self) -> "Points":
        """Return a copy sorted by position in the stream."""
        return self.take(np.argsort(self.indices))

    def shifted(self, offset: int) -> "Points":
        """Return the points as if `offset` others had come before them."""
        return Points(self.vectors, np.where(self.indices < 0, -1, self.indices + offset), *self._arrays()[2:])

    def named(self, point_id: Id) -> Flags:
        """Flag the points that have this id."""
        return np.array([own == point_id for own in self.ids], dtype=bool) & (self.indices >= 0)

    @property
    def nbytes(self) -> int:
        """About how much memory the points take."""
        given = filter(None, self.given_ids.tolist() + self.encoded_payloads.tolist())
        return sum(array.nbytes for array in self._arrays()) + sum(map(length_hint, given))

    def to_tree(self) -> Tree:
        """Return the saved form, with float32 vectors where that loses nothing."""
        with np.errstate(over="ignore", under="ignore"):
            narrow = self.vectors.astype(np.float32, copy=False)
        return {
            "vectors": narrow if narrow is self.vectors or np.array_equal(narrow, self.vectors) else self.vectors,
            "indices": self.indices,
            "times": self.times,
            "ids": self.given_ids.tolist(),
            "payloads": self.encoded_payloads.tolist(),
        }

    @classmethod
    def from_tree(cls, tree: Tree, width: int, most: int) -> "Points":
        """Check and load what `to_tree` returned: at most `most` points of this width."""
        vectors = array_at(tree, "vectors", working_type(tree["vectors"]), None, width)
        count = len(vectors)
        indices, times = array_at(tree, "indices", np.int64, count), array_at(tree, "times", np.float64, count)
        ids, payloads = (np.fromiter(tree[key], dtype=object) for key in ("ids", "payloads"))
        sound = count <= most and len(ids) == len(payloads) == count and not np.isinf(times).any()
        sound = sound and float(np.abs(vectors).max(initial=0)) <= MAX_MAGNITUDE
        if not sound or not set(map(type, ids)) <= {str, int, type(None)}:
            raise ValueError("the points have a wrong count, value or id")
        points = cls(vectors, indices, times, ids, payloads)
        orjson.dumps([points.ids, points.payloads])
        return points

    def _arrays(self) -> tuple[NDArray[Any], ...]:
        return self.vectors, self.indices, self.times, self.given_ids, self.encoded_payloads
