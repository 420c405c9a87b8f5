"""A check that every value is a finite number within bounds, at the speed of memory. The client runs it too."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from epitomize import threads
from epitomize.compiled import Reals, readable
from epitomize.settings import MAX_MAGNITUDE

_PART_VALUES = 1 << 20
_STRETCH = 4096
"""BLAS starts no threads for a product this short."""


def surely_bounded(matrix: NDArray[Any]) -> bool:
    """Whether sums of products show every float to be within ±`MAX_MAGNITUDE`. Huge values may fail though they are."""
    rows = matrix.T if matrix.flags.f_contiguous and not matrix.flags.c_contiguous else matrix
    step = max(1, _PART_VALUES // max(1, rows.shape[1]))
    starts, verdicts = reversed(range(0, len(rows), step)), []  # The first rows, which are read next, stay in cache.

    def check() -> None:
        with np.errstate(all="ignore"):
            verdicts.extend([_bounded(readable(rows[start : start + step]).ravel()) for start in starts])

    threads.together(check)
    return all(verdicts)


def _bounded(values: Reals) -> bool:
    whole = len(values) - len(values) % (2 * _STRETCH)
    total = float(values[whole:] @ values[whole:])
    if whole:
        halves = values[:whole].reshape(2, -1, _STRETCH)
        # Any finite float32 is within bounds, so one half can be multiplied by the other, which is twice as fast.
        total += float((np.vecdot(*halves) if values.itemsize == 4 else np.vecdot(halves, halves)).sum())
    return abs(total) < MAX_MAGNITUDE**2
