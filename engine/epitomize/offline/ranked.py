"""Greedy on any semidefinite kernel, and with relevance scores: the diverse search results."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from epitomize import checks
from epitomize.compiled import Floats, Ints, kernel
from epitomize.errors import InvalidInputError, NumericalError
from epitomize.objectives.logdet import to_similarities
from epitomize.offline.kernels import Gaussian, distances_to

_TOLERANCE = 1e-5
"""Relative to the diagonal. It allows for a kernel that was computed in float32."""


class Kernel(Protocol):
    """A similarity kernel on n rows, read a column at a time."""

    diagonal: Floats

    def column(self, pick: int) -> tuple[Floats, Floats, Gaussian]:
        """Return every row's similarity to a pick, and its squared distance, which is 0 for a copy.

        Then comes the kernel in the form from which compiled code can read further columns, or `NOT_GAUSSIAN`.
        """


class _Ranking(NamedTuple):
    """A pivoted Cholesky factorization under way, with each row's nearest pick and its squared distance."""

    picks: Ints
    gains: Floats
    factor: Floats
    residuals: Floats
    closest: Floats
    owners: Ints


def ranked_greedy(
    similarity: Kernel, k: int, alpha: float, pins: Ints, relevance: Floats | None, diversity: float
) -> tuple[Ints, Floats, Ints]:
    """Pick up to k distinct rows, and return them, their log-det gains, and the pick that is nearest to each row.

    With `relevance` from 0 to 1, a step maximizes (1 − diversity) · relevance + diversity · freshness. Freshness is the
    gain, mapped so that it is 1 for a row like no pick and 0 for a near-copy of one. The most relevant row leads.
    """
    count, residuals = len(similarity.diagonal), 1 + alpha * similarity.diagonal
    most, top = min(k, count), float(residuals.max(initial=1))
    steepness = diversity / (math.log(top / (2 - 1 / top)) or 1.0)
    merit = np.zeros(count) if relevance is None else max(1 - diversity, 1e-9) * relevance
    picks, owners = np.empty(most, dtype=np.int64), np.zeros(count, dtype=np.int64)
    ranking = _Ranking(picks, np.empty(most), np.empty((most, count)), residuals, np.full(count, np.inf), owners)
    pick = int(pins[0] if len(pins) else (residuals if relevance is None else merit).argmax() if count else -1)
    size = 0
    while pick >= 0:
        pick, size, lowest = _steps(ranking, size, pick, *similarity.column(pick), pins, merit, alpha, steepness)
        if not lowest >= 1 - _TOLERANCE * top:
            raise NumericalError(
                f"the kernel is not positive semidefinite: a gain is negative after row {picks[size - 1]}"
            )
    return picks[:size], ranking.gains[:size], owners


@kernel
def _steps(
    ranking: _Ranking,
    size: int,
    pick: int,
    similarities: Floats,
    squared: Floats,
    gaussian: Gaussian,
    pins: Ints,
    merit: Floats,
    alpha: float,
    steepness: float,
) -> tuple[int, int, float]:
    """Take a pick, and go on while `gaussian` has the columns. Returns the next pick or −1, the size and a residual."""
    while True:
        _take(ranking, size, pick, similarities, squared, alpha)
        size += 1
        pick, lowest = _best(ranking, pins, merit, steepness)
        if size == len(ranking.picks) or pick < 0:
            return -1, size, lowest
        if not len(gaussian.rows):
            return pick, size, lowest
        distances_to(gaussian, pick, squared)
        for i in range(len(squared)):
            similarities[i] = squared[i]
        to_similarities(similarities, len(squared), gaussian.gamma, 1.0)


@kernel
def _take(ranking: _Ranking, size: int, pick: int, similarities: Floats, squared: Floats, alpha: float) -> None:
    picks, gains, factor, residuals, closest, owners = ranking
    entries, pivot = factor[size], math.sqrt(max(residuals[pick], 1.0))
    picks[size], gains[size] = pick, math.log(pivot)
    for i in range(len(entries)):
        entries[i] = alpha * similarities[i]
    for earlier in range(size):
        weight = factor[earlier, pick]
        for i in range(len(entries)):
            entries[i] -= weight * factor[earlier, i]
    for i in range(len(entries)):
        entries[i] /= pivot
        residuals[i] -= entries[i] ** 2
    for i in range(len(entries)):
        owners[i], closest[i] = (size, squared[i]) if squared[i] < closest[i] else (owners[i], closest[i])


@kernel
def _best(ranking: _Ranking, pins: Ints, merit: Floats, steepness: float) -> tuple[int, float]:
    """Of the rows that copy no pick, return the first pin or else the best, and the lowest residual."""
    best, highest, lowest, floor = -1, -np.inf, np.inf, (np.inf, np.inf)
    for i, residual in enumerate(ranking.residuals):
        if ranking.closest[i] > 0:
            lowest = min(lowest, residual)
            # A row that beats the best in neither merit nor residual needs no logarithm.
            if best < 0 or merit[i] > floor[0] or residual > floor[1]:
                score = merit[i] + steepness * math.log(max(residual, 1.0))
                if score > highest:
                    best, highest, floor = i, score, (merit[i], residual)
    for pin in pins:
        if ranking.closest[pin] > 0:
            return pin, lowest
    return best, lowest


def unit_relevance(scores: Any, count: int) -> Floats:
    """Map scores onto 0 to 1, so that their shift and units do not matter."""
    values = np.asarray(scores, dtype=object if isinstance(scores, list | tuple) else None)
    if values.shape != (count,):
        raise InvalidInputError(f"relevance has shape {values.shape} for {count} rows; give one score for each row")
    if values.dtype.kind not in "fiu" or not np.isfinite(values).all():
        limit = np.finfo(float).max
        values = np.array(
            [checks.number(f"the relevance of row {row}", x, -limit, limit) for row, x in enumerate(values.tolist())]
        )
    halves = np.multiply(values, 0.5, dtype=np.float64)  # Their difference cannot overflow.
    halves -= halves.min(initial=np.inf)
    return halves / (halves.max(initial=0) or 1.0)
