"""The log-det objective f(S) = ½ log det(I + α K_S), and FastIVM, its incremental state.

With M = (I + α K_S)⁻¹, a point x has the similarities b = α k(S, x), the projection u = M b and the residual
s = 1 + α − bᵀu. Adding x multiplies the determinant by s, and putting it in slot i multiplies it by M_ii s + u_i².
Each step costs O(k² + kd). The objective is from Lawrence, Seeger and Herbrich (2002), "Fast sparse Gaussian process
methods: the informative vector machine".

The Numba kernels take arrays with room for k points, of which the first `size` are in use.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from epitomize.compiled import Floats, kernel, vector_kernel
from epitomize.distances import four_rows, pairwise, squared_distances
from epitomize.errors import NumericalError

_LEAST_EXPONENT = -150.0
"""Similarities below 2⁻¹⁵⁰ are lost in any sum, and would lead to denormals, which are slow."""

_EXP2 = tuple(math.log(2) ** power / math.factorial(power) for power in range(12, -1, -1))
"""Taylor's series for 2^x, highest power first. On [−½, ½] it is exact to float64's last digit."""


@kernel
def to_similarities(squared: Floats, count: int, gamma: float, alpha: float) -> None:
    """Turn the first `count` squared distances into α k(x, y), in place. Unlike `exp`, a polynomial vectorizes."""
    rate = -gamma / math.log(2.0)
    for i in range(count):
        exponent = rate * squared[i]
        exponent = exponent if exponent > _LEAST_EXPONENT else _LEAST_EXPONENT
        whole, series = np.rint(exponent), 0.0
        for coefficient in _EXP2:
            series = series * (exponent - whole) + coefficient
        squared[i] = alpha * series * np.int64((np.int64(whole) + 1023) << 52).view(np.float64)


@kernel
def similarities(members: Floats, size: int, rows: Floats, row: int, gamma: float, alpha: float, b: Floats) -> bool:
    """Fill `b` for the point `rows[row]`, and return whether it differs from every member."""
    squared_distances(members, size, rows, row, b)
    distinct = True
    for slot in range(size):
        distinct &= b[slot] > 0.0
    to_similarities(b, size, gamma, alpha)
    return distinct


@vector_kernel
def project(inverse: Floats, size: int, b: Floats, alpha: float, u: Floats) -> float:
    """Fill `u` with M b, four rows at a time, and return the residual s."""
    for first in range(0, size, 4):
        p, q, r, s = four_rows(first, size)
        for_p = for_q = for_r = for_s = 0.0
        for j in range(size):
            for_p += inverse[p, j] * b[j]
            for_q += inverse[q, j] * b[j]
            for_r += inverse[r, j] * b[j]
            for_s += inverse[s, j] * b[j]
        u[p], u[q], u[r], u[s] = for_p, for_q, for_r, for_s
    explained = 0.0
    for j in range(size):
        explained += b[j] * u[j]
    return max(1.0 + alpha - explained, 1.0)


@kernel
def swap_ratio(inverse: Floats, slot: int, u: Floats, residual: float) -> float:
    """Return the factor by which the determinant changes if the point takes `slot`."""
    return inverse[slot, slot] * residual + u[slot] * u[slot]


@kernel
def highest_ratio(inverse: Floats, first: int, size: int, u: Floats, residual: float) -> float:
    """Return the highest swap ratio of the slots from `first` on."""
    highest = 0.0
    for slot in range(np.uint64(first), np.uint64(size)):
        ratio = swap_ratio(inverse, slot, u, residual)
        highest = ratio if ratio > highest else highest
    return highest


@kernel
def best_slot(inverse: Floats, first: int, size: int, u: Floats, residual: float) -> tuple[int, float]:
    """Return the slot from `first` on with the highest swap ratio, and that ratio. Rounding does not break a tie."""
    highest = highest_ratio(inverse, first, size, u, residual)
    for slot in range(first, size):
        ratio = swap_ratio(inverse, slot, u, residual)
        if ratio >= highest * (1.0 - 1e-13):
            return slot, ratio
    return -1, 0.0


@kernel
def append(members: Floats, inverse: Floats, size: int, rows: Floats, row: int, u: Floats, residual: float) -> None:
    """Add `rows[row]` as member number `size`. Changes `members`, `inverse` and `u`."""
    u[size] = -1.0
    for i in range(size + 1):
        inverse[i, size] = inverse[size, i] = 0.0
    for i in range(size + 1):
        factor = u[i] / residual
        for j in range(size + 1):
            inverse[i, j] += factor * u[j]
    for column in range(rows.shape[1]):
        members[size, column] = rows[row, column]


@kernel
def vacate(leaving: Floats, size: int, slot: int, u: Floats, residual: float) -> float:
    """Return a point's residual without the member in `slot`, whose row of M is `leaving`. Makes `u` ready to enter."""
    share = u[slot] / leaving[slot]
    residual += share * u[slot]
    for i in range(size):
        u[i] -= share * leaving[i]
    u[slot] = -1.0
    return residual


@kernel
def exchange(
    members: Floats, inverse: Floats, size: int, slot: int, rows: Floats, row: int, u: Floats, residual: float
) -> None:
    """Put `rows[row]` in `slot` by a rank-two update. Changes `members`, `inverse` and `u`."""
    leaving = inverse[slot].copy()
    pivot = leaving[slot]
    residual = vacate(leaving, size, slot, u, residual)
    leaving[slot] = 0.0
    for i in range(size):
        inverse[i, slot] = inverse[slot, i] = 0.0
    for i in range(size):
        added, removed = u[i] / residual, leaving[i] / pivot
        for j in range(size):
            inverse[i, j] += added * u[j] - removed * leaving[j]
    for column in range(rows.shape[1]):
        members[slot, column] = rows[row, column]


def gram(squared: Floats, gamma: float, alpha: float) -> Floats:
    """Return I + α K from squared distances."""
    flat = squared.flatten()
    to_similarities(flat, len(flat), gamma, alpha)
    flat[:: len(squared) + 1] += 1.0
    return flat.reshape(squared.shape)


def half_logdet(matrix: Floats) -> float:
    """Return ½ log det of a positive definite matrix, which it overwrites."""
    return float(np.log(_cholesky(matrix).diagonal()).sum()) if len(matrix) else 0.0


def _cholesky(matrix: Floats) -> Floats:
    # LAPACK itself: for a small matrix, the checks in NumPy's and SciPy's wrappers take longer than the work.
    factor, failure = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failure:
        raise NumericalError("I + αK is not positive definite; lower alpha")
    return factor


@dataclass(slots=True, eq=False)
class FastIVM:
    """A set of up to k points with its inverse M and its value f.

    >>> state = FastIVM.of(np.array([[0.0], [1.0], [2.0]]), gamma=0.5, alpha=1.0)
    >>> state.replace(1, np.array([4.0]))
    >>> round(state.value, 6)
    1.035122
    """

    members: Floats
    inverse: Floats
    size: int
    value: float
    gamma: float
    alpha: float

    @classmethod
    def of(cls, coordinates: Floats, gamma: float, alpha: float, k: int | None = None) -> "FastIVM":
        """Factorize a set from scratch, leaving room for `k` points."""
        size, k = len(coordinates), k or len(coordinates)
        state = cls(np.zeros((k, coordinates.shape[1])), np.zeros((k, k)), size, 0.0, gamma, alpha)
        if size:
            factor = _cholesky(gram(pairwise(coordinates), gamma, alpha))
            state.value = float(np.log(factor.diagonal()).sum())
            lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
            lower.flat[:: size + 1] /= 2
            state.members[:size], state.inverse[:size, :size] = coordinates, lower + lower.T
        return state

    @property
    def coordinates(self) -> Floats:
        """The members, by slot."""
        return self.members[: self.size]

    @property
    def ceiling(self) -> float:
        """The value that the members would have if none resembled another."""
        return self.size * 0.5 * math.log1p(self.alpha)

    def copy(self) -> "FastIVM":
        """Return an independent copy."""
        return replace(self, members=self.members.copy(), inverse=self.inverse.copy())

    def gain(self, point: Floats) -> float:
        """Return what adding a point would add to f."""
        return 0.5 * math.log(self._project(point)[2])

    def add(self, point: Floats) -> None:
        """Add a point in the next free slot."""
        self._check_slot(self.size, len(self.members))
        rows, u, residual = self._project(point)
        append(self.members, self.inverse, self.size, rows, 0, u, residual)
        self.size += 1
        self.value += 0.5 * math.log(residual)

    def replace(self, slot: int, point: Floats) -> None:
        """Put a point in the place of a member."""
        self._check_slot(slot, self.size)
        rows, u, residual = self._project(point)
        self.value += 0.5 * math.log(swap_ratio(self.inverse, slot, u, residual))
        exchange(self.members, self.inverse, self.size, slot, rows, 0, u, residual)

    def remove(self, slot: int) -> None:
        """Take a member out. Those after it move up."""
        self._check_slot(slot, self.size)
        rest = np.delete(np.arange(self.size), slot)
        leaving, pivot = self.inverse[slot, rest], self.inverse[slot, slot]
        self.size -= 1
        self.inverse[: self.size, : self.size] = self.inverse[np.ix_(rest, rest)] - np.outer(leaving, leaving) / pivot
        self.members[: self.size] = self.members[rest]
        self.value += 0.5 * math.log(pivot)

    def _project(self, point: Floats) -> tuple[Floats, Floats, float]:
        rows = np.array(point, dtype=np.float64).reshape(1, self.members.shape[1])
        b, u = np.empty((2, len(self.members)))
        similarities(self.members, self.size, rows, 0, self.gamma, self.alpha, b)
        return rows, u, project(self.inverse, self.size, b, self.alpha, u)

    @staticmethod
    def _check_slot(slot: int, count: int) -> None:
        if not 0 <= slot < count:
            raise IndexError(f"slot {slot} is not among {count}")
