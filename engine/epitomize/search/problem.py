"""What a maximizer needs to know of a problem.

A state is a vector of integers, and a move sets one position to one value. A `Problem` describes the states, and its
`Landscape` scores them.
"""

from abc import ABC, abstractmethod
from typing import cast

import numpy as np

from epitomize import checks
from epitomize.compiled import Ints
from epitomize.search.landscape import Function, Landscape, compile_loop

MAX_LENGTH = 100_000
MAX_VALUES = 100_000


class Problem(ABC):
    """A fitness to maximize over vectors of `length` integers from 0 to `values` − 1."""

    length: int
    values: int
    distinct = False
    """Whether a state is a set: no value twice, in any order."""
    cached = False
    """Whether compiled loops are kept on disk. Numba would not notice an edit to the landscape's code."""

    @property
    def neighbours(self) -> int:
        """The number of neighbours that a state has."""
        return self.length * (self.values - 1)

    @abstractmethod
    def landscape(self) -> Landscape:
        """Return a landscape for one run, which shares nothing writable with another."""

    def compiled(self, loop: Function) -> Function:
        """Return a maximizer's loop in the form that takes this problem's landscape."""
        return cast(Function, compile_loop(loop, type(self).__name__, self.cached))

    def checked_state(self, name: str, state: object) -> Ints:
        """Return a caller's state as a fresh array."""
        array = integers(state)
        if array is None or array.shape != (self.length,) or array.min() < 0 or array.max() >= self.values:
            raise checks.refusal(name, f'"random" or {self.length:,} integers from 0 to {self.values - 1:,}', state)
        return array


def integers(value: object) -> Ints | None:
    """Return a copy of `value` as an array, or None if it is ragged or holds anything but integers."""
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return array.astype(np.int64, order="C") if array.dtype.kind in "iu" or array.size == 0 else None
