"""A problem made from a caller's own function."""

import math
from collections.abc import Callable
from typing import NamedTuple

from numba.extending import is_jitted

from epitomize import checks
from epitomize.compiled import Ints
from epitomize.errors import NumericalError
from epitomize.search.landscape import Function, Landscape, Neighbour, evaluate, numbered_move
from epitomize.search.problem import MAX_LENGTH, MAX_VALUES, Problem


class FunctionProblem(Problem):
    """Maximize any function of an integer vector.

    Parameters
    ----------
    fitness : callable
        Takes an int64 array, which is its own to keep or change, and returns a number; −∞ marks a forbidden state. It
        must give the same number for the same state. A function under `numba.njit` is compiled into the maximizer's
        loop, once in each process. Any other runs the same loop in Python.
    length : int
        The number of positions.
    values : int
        Each position holds an integer from 0 to `values` − 1.
    """

    def __init__(self, fitness: Callable[[Ints], float], length: int, values: int = 2) -> None:
        if not callable(fitness):
            raise checks.refusal("fitness", "a function", fitness)
        self._fitness = fitness
        self.length = checks.integer("length", length, 1, MAX_LENGTH)
        self.values = checks.integer("values", values, 2, MAX_VALUES)

    def landscape(self) -> Landscape:
        return _Calls(self._fitness, self.values)

    def compiled(self, loop: Function) -> Function:
        return super().compiled(loop) if is_jitted(self._fitness) else loop


class _Calls(NamedTuple):
    fitness: Callable[[Ints], float]
    values: int

    def evaluate(self, state: Ints) -> float:
        fitness = float(self.fitness(state.copy()))
        if not fitness < math.inf:
            raise NumericalError("fitness returned NaN or +inf; it must return a finite number, or -inf to forbid")
        return fitness

    def visit(self, state: Ints) -> float:
        return evaluate(self, state)

    def neighbour(self, state: Ints, index: int) -> Neighbour:
        position, value = numbered_move(state, self.values, index)
        old, state[position] = state[position], value
        fitness = evaluate(self, state)
        state[position] = old
        return position, value, fitness

    def move(self, state: Ints, position: int, value: int) -> None:
        state[position] = value
