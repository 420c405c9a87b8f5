"""How vectors become the coordinates between which distances are Euclidean."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epitomize.compiled import Floats, Reals, kernel, readable, vector_kernel
from epitomize.container import Tree, array_at
from epitomize.errors import InvalidInputError
from epitomize.settings import MAX_MAGNITUDE, Settings

MIN_DIVISOR = 1e-50
"""A column that spans less counts as constant, which keeps squared distances finite."""


@dataclass(frozen=True, slots=True, eq=False)
class Metric:
    """The similarity exp(−γ ‖(x − y) / divisors‖²), on rows of length 1 if `unit`.

    Subtracting `origin` before scaling keeps the digits of columns such as timestamps.
    """

    gamma: float
    origin: Floats
    divisors: Floats
    unit: bool
    weights: Floats = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", 1.0 / self.divisors)

    @classmethod
    def unscaled(cls, settings: Settings, width: int) -> "Metric":
        """Return the metric of a stream that has seen nothing."""
        return cls(settings.gamma or 1.0, np.zeros(width), np.ones(width), settings.scale == "unit")

    def prepare(self, vectors: NDArray[Any]) -> Reals:
        """Return the rows for a Numba kernel that applies `origin` and `weights` itself."""
        rows = readable(vectors)
        return readable(_to_unit_length(rows)) if self.unit else rows

    def place(self, prepared: Reals) -> Floats:
        """Return the coordinates of prepared rows as a new float64 array."""
        coordinates = np.empty((len(prepared), len(self.origin)))
        if len(prepared) and prepared.shape != coordinates.shape:
            raise InvalidInputError(f"need rows of {len(self.origin)} values; got shape {prepared.shape}")
        _place(readable(prepared), self.origin, self.weights, coordinates)
        return coordinates

    def embed(self, vectors: NDArray[Any]) -> Floats:
        """Return the rows' coordinates as a new float64 array."""
        return self.place(self.prepare(vectors))

    def to_tree(self) -> Tree:
        """Return the saved form."""
        return {"gamma": self.gamma, "origin": self.origin, "divisors": self.divisors}

    @classmethod
    def from_tree(cls, tree: Tree, settings: Settings, width: int) -> "Metric":
        """Check and load what `to_tree` returned."""
        origin, divisors = (array_at(tree, key, np.float64, width) for key in ("origin", "divisors"))
        gamma = float(tree["gamma"])
        bounded = (np.abs(origin) <= MAX_MAGNITUDE) & (divisors >= MIN_DIVISOR) & (divisors <= 2 * MAX_MAGNITUDE)
        if not (0 < gamma < np.inf and bounded.all()):
            raise ValueError("gamma or a divisor is out of range")
        return cls(gamma, origin, divisors, settings.scale == "unit")


@kernel
def place_row(prepared: Reals, row: int, origin: Floats, weights: Floats, coordinates: Floats, slot: int) -> None:
    """Write the coordinates of one prepared row to `coordinates[slot]`."""
    for column in range(len(origin)):
        coordinates[slot, column] = (prepared[row, column] - origin[column]) * weights[column]


@kernel
def _place(prepared: Reals, origin: Floats, weights: Floats, coordinates: Floats) -> None:
    for row in range(len(prepared)):
        place_row(prepared, row, origin, weights, coordinates, row)


@kernel
def _to_unit_length(rows: Reals) -> Floats:
    scaled = np.empty(rows.shape)
    for i, inverse in enumerate(inverse_lengths(rows)):
        for column in range(rows.shape[1]):
            scaled[i, column] = rows[i, column] * inverse
    return scaled


@vector_kernel
def inverse_lengths(rows: Reals) -> Floats:
    """Return 1 over each row's length."""
    inverses = np.empty(len(rows))
    for i in range(len(rows)):
        total = 0.0
        for column in range(rows.shape[1]):
            total += np.float64(rows[i, column]) ** 2
        inverses[i] = 1.0 / np.sqrt(total)
    return inverses
