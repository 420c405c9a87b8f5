"""Four peaks. A neighbour is scored from the lengths of the two runs."""

from typing import NamedTuple

import numpy as np

from epitomize import checks
from epitomize.compiled import Ints
from epitomize.search.landscape import Landscape, Neighbour, helper
from epitomize.search.problem import MAX_LENGTH, Problem


class FourPeaks(Problem):
    """Bits that score the longer of their leading ones and trailing zeros, plus `length` if both pass a threshold.

    Two wide local optima (all ones, all zeros) hide two narrow global ones (Baluja and Caruana 1995).

    Parameters
    ----------
    length : int
        The number of bits.
    threshold : int, optional
        Both runs must be longer than this for the bonus. The default is a tenth of the length, rounded up.
    """

    values = 2
    cached = True

    def __init__(self, length: int, threshold: int | None = None) -> None:
        self.length = checks.integer("length", length, 1, MAX_LENGTH)
        self.threshold = checks.integer("threshold", -(-length // 10) if threshold is None else threshold, 0, length)

    def landscape(self) -> Landscape:
        return _Peaks(self.threshold, np.zeros(2, dtype=np.int64))


class _Peaks(NamedTuple):
    threshold: int
    runs: Ints  # the visited state's leading ones and trailing zeros

    def evaluate(self, state: Ints) -> float:
        return _peak_fitness(_extend_runs(state, 0, 0), self.threshold, len(state))

    def visit(self, state: Ints) -> float:
        self.runs[0], self.runs[1] = runs = _extend_runs(state, 0, 0)
        return _peak_fitness(runs, self.threshold, len(state))

    def neighbour(self, state: Ints, index: int) -> Neighbour:
        runs = _flip(state, self.runs, index)
        state[index] ^= 1
        return index, 1 - state[index], _peak_fitness(runs, self.threshold, len(state))

    def move(self, state: Ints, position: int, value: int) -> None:
        self.runs[0], self.runs[1] = _flip(state, self.runs, position)


@helper
def _extend_runs(state: Ints, ones: int, zeros: int) -> tuple[int, int]:
    """Return the lengths of the leading ones and the trailing zeros, which are known to be at least these."""
    while ones < len(state) and state[ones] == 1:
        ones += 1
    while zeros < len(state) and state[len(state) - 1 - zeros] == 0:
        zeros += 1
    return ones, zeros


@helper
def _flip(state: Ints, runs: Ints, position: int) -> tuple[int, int]:
    """Flip one bit of `state`, and return what its runs become."""
    state[position] ^= 1
    return _extend_runs(state, min(runs[0], position), min(runs[1], len(state) - 1 - position))


@helper
def _peak_fitness(runs: tuple[int, int], threshold: int, length: int) -> float:
    return float(max(runs[0], runs[1]) + (length if min(runs[0], runs[1]) > threshold else 0))
