"""Subsets scored by coverage, where a move updates each ground point's two nearest exemplars."""

import math
from typing import NamedTuple, Self

import numpy as np

from epitomize.compiled import Floats, Ints, Singles, vector_kernel
from epitomize.search.landscape import Neighbour, helper

_NOBODY = -1
"""The owner of a fallback. Its point's two costs are equal, so it adds 0 to the slot that −1 indexes."""


class CoverageSwaps(NamedTuple):
    """The landscape. Neighbour j brings in candidate j, in the slot where it does most good.

    One pass over the ground set prices all k slots, as in FastPAM (Schubert and Rousseeuw 2019).
    """

    costs: Singles  # candidates × ground points
    fallback: Singles  # a ground point's cost without any candidate: to a pin, to a known row, or its highest
    empty_cost: float
    nearest: Singles  # each ground point's lowest cost in the visited state, and in row 1 its next lowest
    owners: Ints  # the slots that give those costs
    losses: Floats  # what emptying each slot would cost
    fitness: Floats  # of the visited state
    changes: Floats
    lowest: Singles

    @classmethod
    def of(cls, costs: Singles, fallback: Floats, empty_cost: float, slots: int) -> Self:
        """Build it for sets of `slots` candidates. Fitness is `empty_cost` less the sum of the lowest costs."""
        return cls(
            costs=costs,
            fallback=np.minimum(fallback, costs.max(axis=0)).astype(np.float32),
            empty_cost=empty_cost,
            nearest=np.zeros((2, len(fallback)), dtype=np.float32),
            owners=np.zeros((2, len(fallback)), dtype=np.int64),
            losses=np.zeros(slots),
            fitness=np.zeros(1),
            changes=np.zeros(slots),
            lowest=np.zeros(len(fallback), dtype=np.float32),
        )

    def evaluate(self, state: Ints) -> float:
        return self.empty_cost - _total_cost(self.costs, state, self.fallback, self.lowest)

    def visit(self, state: Ints) -> float:
        for point in range(len(self.fallback)):
            _assign(self, state, point)
        return _tally(self)

    def neighbour(self, state: Ints, index: int) -> Neighbour:
        for slot in range(len(state)):
            if state[slot] == index:
                return slot, index, -math.inf
            self.changes[slot] = self.losses[slot]
        costs, nearest, changes, saving = self.costs[index], self.nearest, self.changes, 0.0
        for point in range(len(costs)):
            if costs[point] < nearest[1, point]:
                cost, first = np.float64(costs[point]), np.float64(nearest[0, point])
                saving += max(first - cost, 0.0)
                changes[self.owners[0, point]] -= nearest[1, point] - max(cost, first)
        best = 0
        for slot in range(len(state)):
            if changes[slot] < changes[best]:
                best = slot
        return best, index, self.fitness[0] + saving - changes[best]

    def move(self, state: Ints, position: int, value: int) -> None:
        state[position] = value
        costs, nearest, owners = self.costs[value], self.nearest, self.owners
        for point in range(len(costs)):
            if owners[0, point] == position or owners[1, point] == position:
                _assign(self, state, point)
            elif costs[point] < nearest[1, point]:
                _rank(nearest, owners, point, position, costs[point])
        _tally(self)


@helper
def _assign(swaps: CoverageSwaps, state: Ints, point: int) -> None:
    """Find a ground point's two nearest slots afresh."""
    costs, nearest, owners = swaps.costs, swaps.nearest, swaps.owners
    nearest[0, point] = nearest[1, point] = swaps.fallback[point]
    owners[0, point] = owners[1, point] = _NOBODY
    for slot in range(len(state)):
        if costs[state[slot], point] < nearest[1, point]:
            _rank(nearest, owners, point, slot, costs[state[slot], point])


@helper
def _rank(nearest: Singles, owners: Ints, point: int, slot: int, cost: float) -> None:
    """Enter a cost that is among a ground point's lowest two."""
    nearest[1, point], owners[1, point] = cost, slot
    if cost < nearest[0, point]:
        nearest[1, point], owners[1, point] = nearest[0, point], owners[0, point]
        nearest[0, point], owners[0, point] = cost, slot


@helper
def _tally(swaps: CoverageSwaps) -> float:
    """Sum up `losses` and `fitness`, and return the fitness."""
    nearest, losses, fitness = swaps.nearest, swaps.losses, swaps.empty_cost
    for slot in range(len(losses)):
        losses[slot] = 0.0
    for point in range(nearest.shape[1]):
        first = np.float64(nearest[0, point])
        fitness -= float(first)
        losses[swaps.owners[0, point]] += nearest[1, point] - first
    swaps.fitness[0] = fitness
    return fitness


@vector_kernel
def _total_cost(costs: Singles, rows: Ints, fallback: Singles, lowest: Singles) -> float:
    """Sum each ground point's lowest cost among `rows`. `lowest` is scratch space."""
    for point in range(len(lowest)):
        lowest[point] = fallback[point]
    for row in rows:
        for point in range(len(lowest)):
            lowest[point] = costs[row, point] if costs[row, point] < lowest[point] else lowest[point]
    total = 0.0
    for point in range(len(lowest)):
        total += lowest[point]
    return total
