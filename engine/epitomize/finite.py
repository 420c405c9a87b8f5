"""The check that every value is a finite number within bounds, at the speed of memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from epitomize import threads
from epitomize.compiled import Reals, kernel, readable
from epitomize.settings import MAX_MAGNITUDE

_PART_VALUES = 1 << 20


def all_bounded(matrix: NDArray[Any]) -> bool:
    """Whether every value of a matrix of floats is within ±`MAX_MAGNITUDE`. NaN is not."""
    rows = matrix.T if matrix.flags.f_contiguous and not matrix.flags.c_contiguous else matrix
    if rows.size <= _PART_VALUES:
        return _bounded(readable(rows).ravel())
    step = max(1, _PART_VALUES // rows.shape[1])
    starts, verdicts = reversed(range(0, len(rows), step)), []

    def check() -> None:
        verdicts.extend([_bounded(readable(rows[start : start + step]).ravel()) for start in starts])

    threads.together(check)
    return all(verdicts)


@kernel
def _bounded(values: Reals) -> bool:
    # Four stretches are read side by side, since memory serves four streams faster than one.
    size, limit = (len(values) + 3) // 4, min(MAX_MAGNITUDE, float(np.finfo(values.dtype).max))
    last = len(values) - size
    first, second, third, fourth = (
        values[:size],
        values[min(size, last) :],
        values[min(2 * size, last) :],
        values[last:],
    )
    bounded = True
    for i in range(size):
        bounded &= (abs(first[i]) <= limit) & (abs(second[i]) <= limit)
        bounded &= (abs(third[i]) <= limit) & (abs(fourth[i]) <= limit)
    return bounded
