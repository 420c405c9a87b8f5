"""The 0/1 knapsack. A neighbour is scored from the total weight and worth."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from epitomize import checks
from epitomize.compiled import Floats, Ints
from epitomize.errors import InvalidInputError
from epitomize.search.landscape import Landscape, Neighbour, helper
from epitomize.search.problem import MAX_LENGTH, Problem


class Knapsack(Problem):
    """Bits that choose items, scored by their total value.

    A load above `capacity` scores minus its excess weight, which leads a search back to the loads that fit.

    Parameters
    ----------
    weights, values : array-like of shape (items,)
        Positive numbers.
    capacity : float
        The most that the chosen items may weigh.
    """

    values = 2
    cached = True

    def __init__(self, weights: ArrayLike, values: ArrayLike, capacity: float) -> None:
        self._weights, self._worths = _positive("weights", weights), _positive("values", values)
        self.length = len(self._weights)
        if len(self._worths) != self.length:
            raise InvalidInputError(f"values must have one entry per weight, {self.length}; got {len(self._worths)}")
        self._capacity = checks.number("capacity", capacity, 0, 1e100)

    def landscape(self) -> Landscape:
        return _Load(self._weights, self._worths, self._capacity, np.zeros(2))


def _positive(name: str, numbers: ArrayLike) -> Floats:
    if not isinstance(numbers, list | tuple):
        numbers = np.asarray(numbers).tolist()
    if not isinstance(numbers, list | tuple) or not 1 <= len(numbers) <= MAX_LENGTH:
        raise checks.refusal(name, f"a list of 1 to {MAX_LENGTH:,} positive numbers", numbers)
    return np.array([checks.number(f"{name}[{item}]", number, 1e-100, 1e100) for item, number in enumerate(numbers)])


class _Load(NamedTuple):
    weights: Floats
    worths: Floats
    capacity: float
    totals: Floats  # the visited state's weight and worth

    def evaluate(self, state: Ints) -> float:
        return _load_fitness(_weigh(self, state), self.capacity)

    def visit(self, state: Ints) -> float:
        self.totals[0], self.totals[1] = totals = _weigh(self, state)
        return _load_fitness(totals, self.capacity)

    def neighbour(self, state: Ints, index: int) -> Neighbour:
        return index, 1 - state[index], _load_fitness(_toggled(self, state, index), self.capacity)

    def move(self, state: Ints, position: int, value: int) -> None:
        self.totals[0], self.totals[1] = _toggled(self, state, position)
        state[position] = value


@helper
def _weigh(load: _Load, state: Ints) -> tuple[float, float]:
    weight = worth = 0.0
    for item in range(len(state)):
        weight += state[item] * load.weights[item]
        worth += state[item] * load.worths[item]
    return weight, worth


@helper
def _toggled(load: _Load, state: Ints, item: int) -> tuple[float, float]:
    sign = 1 - 2 * state[item]
    return load.totals[0] + sign * load.weights[item], load.totals[1] + sign * load.worths[item]


@helper
def _load_fitness(totals: tuple[float, float], capacity: float) -> float:
    # Weights of 0.1 and 0.2 fit a capacity of 0.3, however their sum was rounded.
    return totals[1] if totals[0] <= capacity * (1 + 1e-12) else capacity - totals[0]
