"""Random numbers and random states inside kernels.

The generator is SplitMix64 (Steele, Lea and Flood 2014), whose state is one word that the caller owns. Handing a NumPy
`Generator` to Numba costs more than a whole climb on a small problem.
"""

import numpy as np
from numpy.typing import NDArray

from epitomize.compiled import Ints, kernel
from epitomize.sample import scramble

Generator = NDArray[np.uint64]


def seeded(seed: int) -> Generator:
    """Return a new generator."""
    return np.array([seed], dtype=np.uint64)


@kernel
def uniform(generator: Generator) -> float:
    """Draw from [0, 1), advancing `generator`."""
    generator[0] += np.uint64(0x9E3779B97F4A7C15)
    return float(np.int64(scramble(generator[0]) >> np.uint64(11))) * 2.0**-53


@kernel
def below(generator: Generator, count: int) -> int:
    """Draw an integer from 0 to `count` − 1."""
    return int(uniform(generator) * count)


@kernel
def holds(state: Ints, value: int) -> bool:
    """Tell whether `value` occurs in `state`."""
    count = 0
    for position in range(len(state)):
        count += state[position] == value
    return count > 0


@kernel
def randomize(generator: Generator, states: Ints, values: int, distinct: bool) -> None:
    """Overwrite each row of `states` with a uniformly random state; a set is drawn by Floyd's algorithm."""
    length = states.shape[1]
    for row in range(len(states)):
        for position in range(length):
            top = values - length + position if distinct else values - 1
            value = below(generator, top + 1)
            states[row, position] = top if distinct and holds(states[row, :position], value) else value
