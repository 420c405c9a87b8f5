"""Subsets scored by log-det, where a move is one rank-two update of FastIVM's inverse."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

from epitomize.compiled import Floats, Ints, vector_kernel
from epitomize.objectives.logdet import append, best_slot, exchange, project, swap_ratio
from epitomize.search.draws import holds
from epitomize.search.landscape import Neighbour, helper, visit

_MOVES_BETWEEN_REFACTORIZATIONS = 256


class LogdetSwaps(NamedTuple):
    """The landscape. Neighbour j brings in candidate j, in the slot where it does most good.

    Each candidate's projection u = M b and residual s are remembered. If they are one move old, as in a climb, they
    catch up in O(k); otherwise they cost O(k²).
    """

    matrix: Floats  # I + αK over the candidates, conditioned on the pins
    pinned_value: float
    inverse: Floats
    fitness: Floats  # of the visited state
    projections: Floats
    residuals: Floats
    stamps: Ints  # the clock at which each projection was right
    clock: Ints  # the count of changes, the slot of the last move, and the moves since the last factorization
    left: Floats  # that slot's row of the inverse before the move
    entered: Floats  # the newcomer's b before the move, less u_i / M_ii in that slot
    b: Floats
    factor: Floats
    no_coordinates: Floats  # FastIVM's kernels copy coordinates, of which this landscape needs none

    @classmethod
    def of(cls, matrix: Floats, pins: int, slots: int) -> Self:
        """Build it from I + αK over the pins and then the candidates, for sets of `slots` candidates."""
        pinned_value = 0.0
        if pins:
            factor = np.linalg.cholesky(matrix[:pins, :pins])
            explained = solve_triangular(factor, matrix[:pins, pins:], lower=True)
            matrix, pinned_value = matrix[pins:, pins:] - explained.T @ explained, np.log(factor.diagonal()).sum()
        return cls(
            matrix=matrix,
            pinned_value=float(pinned_value),
            inverse=np.zeros((slots, slots)),
            fitness=np.zeros(1),
            projections=np.zeros((len(matrix), slots)),
            residuals=np.zeros(len(matrix)),
            stamps=np.zeros(len(matrix), dtype=np.int64),
            clock=np.zeros(3, dtype=np.int64),
            left=np.zeros(slots),
            entered=np.zeros(slots),
            b=np.zeros(slots),
            factor=np.zeros((slots, slots)),
            no_coordinates=np.zeros((slots, 0)),
        )

    def evaluate(self, state: Ints) -> float:
        return self.pinned_value + _half_logdet(self.matrix, state, self.factor)

    def visit(self, state: Ints) -> float:
        self.fitness[0] = self.pinned_value
        for size in range(len(state)):
            candidate, u = state[size], self.left
            _gather(self.matrix, state, candidate, self.b)
            residual = project(self.inverse, size, self.b, self.matrix[candidate, candidate] - 1, u)
            append(self.no_coordinates, self.inverse, size, self.no_coordinates, 0, u, residual)
            self.fitness[0] += 0.5 * math.log(residual)
        self.clock[0] += 2  # so that no projection passes for one move old
        self.clock[2] = 0
        return float(self.fitness[0])

    def neighbour(self, state: Ints, index: int) -> Neighbour:
        if holds(state, index):
            return 0, index, -math.inf
        _refresh(self, state, index)
        slot, ratio = best_slot(self.inverse, 0, len(state), self.projections[index], self.residuals[index])
        return slot, index, self.fitness[0] + 0.5 * math.log(ratio)

    def move(self, state: Ints, position: int, value: int) -> None:
        _refresh(self, state, value)
        u, residual = self.projections[value], self.residuals[value]
        self.fitness[0] += 0.5 * math.log(swap_ratio(self.inverse, position, u, residual))
        for slot in range(len(state)):
            self.left[slot] = self.inverse[position, slot]
        _gather(self.matrix, state, value, self.entered)
        self.entered[position] -= u[position] / self.left[position]
        exchange(self.no_coordinates, self.inverse, len(state), position, self.no_coordinates, 0, u, residual)
        state[position] = value
        self.stamps[value] = 0  # the exchange changed its projection
        self.clock[0] += 1
        self.clock[1] = position
        self.clock[2] += 1
        if self.clock[2] >= max(_MOVES_BETWEEN_REFACTORIZATIONS, len(state)):
            visit(self, state)


@helper
def _refresh(swaps: LogdetSwaps, state: Ints, candidate: int) -> None:
    """Bring a candidate's projection and residual up to date."""
    u = swaps.projections[candidate]
    age = swaps.clock[0] - swaps.stamps[candidate]
    if age == 1:
        slot = swaps.clock[1]
        similarity = swaps.matrix[state[slot], candidate]
        swaps.residuals[candidate] += _catch_up(swaps.inverse, swaps.left, swaps.entered, slot, similarity, u)
    elif age:
        _gather(swaps.matrix, state, candidate, swaps.b)
        own = swaps.matrix[candidate, candidate] - 1
        swaps.residuals[candidate] = project(swaps.inverse, len(state), swaps.b, own, u)
    swaps.stamps[candidate] = swaps.clock[0]


@helper
def _gather(matrix: Floats, state: Ints, candidate: int, b: Floats) -> None:
    for slot in range(len(state)):
        b[slot] = matrix[state[slot], candidate]


@vector_kernel
def _catch_up(inverse: Floats, left: Floats, entered: Floats, slot: int, similarity: float, u: Floats) -> float:
    """Carry a candidate's `u` across the last move, and return the change in its residual.

    The move took l lᵀ / l_i from M, where l was its row i, and added m mᵀ / m_i, where m is its row i now. And
    mᵀb / m_i is the candidate's `similarity` to the newcomer, less what the other members explain of it.
    """
    before, added = u[slot], similarity
    for j in range(len(u)):
        added -= entered[j] * u[j]
    removed, after = before / left[slot], added * inverse[slot, slot]
    for j in range(len(u)):
        u[j] += added * inverse[slot, j] - removed * left[j]
    return float(removed * before - added * after)


@vector_kernel
def _half_logdet(matrix: Floats, rows: Ints, factor: Floats) -> float:
    """Return ½ log det of the submatrix on `rows`, by a Cholesky factorization in the scratch space `factor`."""
    total = 0.0
    for column in range(len(rows)):
        for row in range(column, len(rows)):
            entry = matrix[rows[column], rows[row]]
            for j in range(column):
                entry -= factor[row, j] * factor[column, j]
            factor[row, column] = entry
        pivot = max(factor[column, column], 1.0)
        total += 0.5 * math.log(pivot)
        scale = 1 / math.sqrt(pivot)
        for row in range(column, len(rows)):
            factor[row, column] *= scale
    return total
