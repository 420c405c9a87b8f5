"""Similarity kernels that are read a column at a time: the built-in one, and a user's."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from epitomize import checks
from epitomize.compiled import Floats, Reals, readable, vector_kernel
from epitomize.distances import add_squares, four_rows
from epitomize.errors import InvalidInputError, NumericalError
from epitomize.metric import inverse_lengths
from epitomize.objectives.logdet import to_similarities
from epitomize.ranges import range_divisors
from epitomize.settings import Settings
from epitomize.vectors import Matrix, chunks

_DIAGONAL_BLOCK = 64


class Gaussian(NamedTuple):
    """The built-in kernel for compiled code. A row is scaled by its own weight if `unit`, or else by the columns'.

    The coordinates are never written out: float32 rows are read twice as fast, and reading is most of the cost.
    """

    rows: Reals
    row_weights: Floats
    weights: Floats
    unit: bool
    gamma: float


NOT_GAUSSIAN = Gaussian(readable(np.empty((0, 0))), np.empty(0), np.empty(0), False, 1.0)


class GaussianKernel:
    """The built-in kernel on rows that are ranked by relevance.

    Relevant picks are not the far-flung ones to which a stream fits γ. So unless γ is given, it is 1 over the median
    squared distance from the first pick to the rows that differ from it.
    """

    def __init__(self, settings: Settings, rows: Matrix) -> None:
        rows = readable(rows)
        self.gamma, self.diagonal = settings.gamma, np.ones(len(rows))
        self.divisors = range_divisors(rows) if settings.scale == "range" else np.ones(rows.shape[1])
        unit = settings.scale == "unit"
        self._frame = rows, inverse_lengths(rows) if unit else self.diagonal, 1 / self.divisors, unit

    def column(self, pick: int) -> tuple[Floats, Floats, Gaussian]:
        """Return every row's similarity to a pick, its squared distance, and the kernel for compiled code."""
        squared = np.empty(len(self.diagonal))
        distances_to(Gaussian(*self._frame, 1.0), pick, squared)
        if self.gamma is None:
            apart = np.sort(squared[squared > 1e-300])
            self.gamma = 1 / float(apart[len(apart) // 2]) if len(apart) else 1.0
        similarities = squared.copy()
        to_similarities(similarities, len(squared), self.gamma, 1.0)
        return similarities, squared, Gaussian(*self._frame, self.gamma)


@vector_kernel
def distances_to(gaussian: Gaussian, pick: int, squared: Floats) -> None:
    """Fill `squared` with each row's squared distance to a pick."""
    rows, row_weights, weights, unit, _ = gaussian
    target = np.empty(len(weights))
    for column in range(len(weights)):
        target[column] = rows[pick, column] * row_weights[pick]
    for first in range(0, len(rows), 4):
        (a, b, c, d), totals = four_rows(first, len(rows)), (0.0, 0.0, 0.0, 0.0)
        own = row_weights[a], row_weights[b], row_weights[c], row_weights[d]
        for column in range(len(weights)):
            value, weight = target[column], weights[column]
            p, q, r, s = rows[a, column], rows[b, column], rows[c, column], rows[d, column]
            if unit:
                totals = add_squares(totals, (p * own[0], q * own[1], r * own[2], s * own[3]), value)
            else:
                apart = (p - value) * weight, (q - value) * weight, (r - value) * weight, (s - value) * weight
                totals = add_squares(totals, apart, 0.0)
        squared[a], squared[b], squared[c], squared[d] = totals
    # Scaled to length 1, a copy can differ from the rounded target in the last digit.
    for i in range(len(rows) if unit else 0):
        squared[i] = 0.0 if squared[i] < 1e-30 else squared[i]


class UserKernel:
    """`kernel` is "precomputed", if `rows` is the n × n matrix, or a function from two sets of rows to their matrix."""

    def __init__(self, kernel: str | Callable[[Matrix, Matrix], Any], rows: Matrix) -> None:
        self._rows = rows
        self._function = kernel if callable(kernel) else None
        if self._function:
            blocks = (rows[start : start + _DIAGONAL_BLOCK] for start in range(0, len(rows), _DIAGONAL_BLOCK))
            self.diagonal = np.concatenate([np.empty(0), *(self._call(block, block).diagonal() for block in blocks)])
        elif isinstance(kernel, str) and kernel == "precomputed":
            _check_symmetric(rows)
            self.diagonal = rows.diagonal().astype(np.float64)
        else:
            raise checks.refusal("kernel", '"precomputed" or a function of two sets of rows', kernel)
        if (self.diagonal < 0).any():
            raise NumericalError(
                f"the kernel is not positive semidefinite: row {self.diagonal.argmin()} has k(x, x) < 0"
            )

    def column(self, pick: int) -> tuple[Floats, Floats, Gaussian]:
        """Return every row's similarity to a pick, and its squared distance in the kernel's space."""
        rows = self._rows
        similarities = (
            self._call(rows, rows[pick : pick + 1])[:, 0] if self._function else rows[pick].astype(np.float64)
        )
        lengths = self.diagonal + self.diagonal[pick]
        squared = lengths - 2 * similarities
        if (negative := squared < -1e-5 * lengths).any():
            raise NumericalError(
                f"the kernel is not positive semidefinite: rows {pick} and {negative.argmax()} resemble each other "
                "more than themselves. Is it a matrix of distances?"
            )
        squared[squared <= 1e-14 * lengths] = squared[pick] = 0
        return np.ascontiguousarray(similarities), squared, NOT_GAUSSIAN

    def _call(self, left: Matrix, right: Matrix) -> Floats:
        assert self._function
        matrix = np.asarray(self._function(left, right))
        if matrix.shape != (len(left), len(right)) or matrix.dtype.kind not in "fiub" or not np.isfinite(matrix).all():
            raise InvalidInputError(
                f"the kernel must return finite numbers of shape {len(left), len(right)}, one for each pair of rows; "
                f"got shape {matrix.shape}"
            )
        return matrix.astype(np.float64)


def _check_symmetric(matrix: Matrix) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise InvalidInputError(f"a precomputed kernel must be square; got shape {matrix.shape}")
    slack = 1e-5 * float(np.abs(matrix.diagonal()).max(initial=0))
    for start, part in chunks(matrix):
        if (uneven := np.abs(part.astype(np.float64) - matrix[:, start : start + len(part)].T) > slack).any():
            row, column = np.argwhere(uneven)[0]
            raise InvalidInputError(
                f"a precomputed kernel must be symmetric, but is not at row {start + row}, column {column}"
            )
