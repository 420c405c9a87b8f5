"""Lazy greedy for log-det: a pivoted Cholesky factorization of a shortlist, which the float32 screen keeps honest."""

import math

import numpy as np
from scipy.linalg import blas, lapack

from epitomize.compiled import Floats, Ints, kernel
from epitomize.distances import exact_pairwise, pairwise, squared_distances
from epitomize.metric import Metric
from epitomize.objectives import screen
from epitomize.objectives.logdet import to_similarities
from epitomize.vectors import Matrix

NO_DRAWS: Ints = np.empty((0, 0), dtype=np.int64)

_DENSE_ROWS = 2560
_SHORTLIST = 512
_DRAWN_SHORTLIST = 16
_SCREEN_ROWS = 1024
_TIE = 1e-13
"""A later row wins only by this fraction of what the picks explain of it, so that rounding does not break a tie."""


def logdet_greedy(
    vectors: Matrix, metric: Metric, k: int, alpha: float, *, given: int = 0, draws: Ints = NO_DRAWS
) -> tuple[Ints, Floats]:
    """Pick up to k distinct rows, each with the highest gain, and return them with their gains.

    Greedy reaches 1 − 1/e of the optimum (Nemhauser, Wolsey and Fisher 1978). Gains only fall as the set grows, so a
    row's last gain bounds its next one (Minoux 1978). Exact gains are computed for a shortlist, for as long as
    its best beats every other row's bound. Memory is O(n + k(k + d)).

    Parameters
    ----------
    given : the first so many rows are taken first, whatever their gain.
    draws : (k, s) rows. If present, each step looks only at its own s rows.

    >>> metric = Metric(gamma=1.0, origin=np.zeros(1), divisors=np.ones(1), unit=False)
    >>> logdet_greedy(np.array([[0.0], [0.5], [1.5], [4.0]]), metric, 3, 1.0)[0].tolist()
    [0, 3, 2]
    """
    count = len(vectors)
    greedy, rest = _Greedy(vectors, metric, min(k, count), alpha), np.arange(given, count)
    if given:
        greedy.extend(np.arange(given), k, in_order=True)
    bounds = np.full(count, 1.0 + alpha)
    bounds[:given] = 0.0
    for drawn in draws[len(greedy.picks) : count]:
        greedy.pick_among(bounds, np.sort(drawn))
    if len(rest) > max(_DENSE_ROWS, 2 * k):
        greedy.finish(bounds, k)
    elif len(rest) and len(greedy.picks) < k:
        greedy.extend(rest, k)
    return greedy.picks, np.log(greedy.cholesky.diagonal()[: len(greedy.picks)])


def random_draws(count: int, k: int, epsilon: float, seed: int) -> Ints:
    """Return the rows at which each step of stochastic greedy looks, for 1 − 1/e − ε of the optimum on average.

    From Mirzasoleiman et al. (2015), "Lazier than lazy greedy".
    """
    size = math.ceil(count / k * math.log(1 / epsilon))
    return np.random.default_rng(seed).integers(max(count, 1), size=(k, size))


class _Greedy:
    """The picks so far, with the Cholesky factor of their I + αK."""

    def __init__(self, vectors: Matrix, metric: Metric, k: int, alpha: float) -> None:
        self.rows, self.metric, self.gamma, self.alpha = metric.prepare(vectors), metric, metric.gamma, alpha
        self.picks, self.cholesky = np.empty(0, dtype=np.int64), np.zeros((k, k))

    def extend(self, candidates: Ints, most: int, bar: float = 0.0, *, in_order: bool = False) -> Floats:
        """Pick among `candidates`, up to `most` in all, while the best residual is above `bar`.

        Returns the candidates' residuals, which are 0 for a pick and its copies.
        """
        before, points = len(self.picks), self._coordinates(candidates)
        most = min(most, before + len(candidates))
        factor, residuals = np.empty((most, len(points))), np.full(len(points), 1.0 + self.alpha)
        if before:
            b = pairwise(self._coordinates(self.picks), points)
            copies = (b == 0).any(axis=0)
            to_similarities(b.reshape(-1), b.size, self.gamma, self.alpha)
            known = factor[:before] = blas.dtrsm(1.0, self.cholesky[:before, :before].T, b.T, side=1, overwrite_b=1).T
            residuals = np.where(copies, 0.0, np.maximum(residuals - np.einsum("ij,ij->j", known, known), 1.0))
        new = _steps(points, factor, residuals, self.cholesky, before, bar, in_order, self.gamma, self.alpha)
        self.picks = np.concatenate([self.picks, candidates[new]])
        return residuals

    def tighten(self, bounds: Floats, candidates: Ints) -> None:
        """Lower these rows' bounds to what the float32 screen shows under the current picks."""
        size, metric, members = len(self.picks), self.metric, self._coordinates(self.picks)
        root = lapack.dtrtri(self.cholesky[:size, :size].T)[0]
        inverse = root @ root.T
        for start in range(0, len(candidates), _SCREEN_ROWS):
            part = candidates[start : start + _SCREEN_ROWS]
            b, norms = screen.block_similarities(self.rows, part, metric.origin, metric.weights, members, metric.gamma)
            screened = screen.residual_bounds(inverse, b, norms, members.shape[1], self.alpha)
            bounds[part] = np.minimum(bounds[part], screened[: len(part)])

    def finish(self, bounds: Floats, most: int) -> None:
        """Pick up to `most` in all, looking closely only at the rows whose bounds are highest."""
        top, usual = 1.0 + self.alpha, max(_SHORTLIST, 2 * (most - len(self.picks)))
        length, stale, level = usual, True, 0.0
        while len(self.picks) < most:
            if stale and len(self.picks):
                self.tighten(bounds, np.flatnonzero(bounds > level))
            shortlist, bar = _highest(bounds, length)
            if not len(shortlist):
                return
            before = len(self.picks)
            # No row can beat the ceiling, and those left out at the ceiling come later.
            residuals = self.extend(shortlist, most, min(bar + _TIE * (top - bar), np.nextafter(top, 0)))
            bounds[shortlist], stale = residuals, len(self.picks) > before
            # A row whose bound is below most of this shortlist will hardly make the next.
            level, length = np.sort(residuals)[len(residuals) // 4], usual if stale else 2 * length

    def pick_among(self, bounds: Floats, drawn: Ints) -> None:
        """Pick the best of these rows, to the screen's precision."""
        if len(self.picks):
            self.tighten(bounds, drawn)
        shortlist = drawn[_highest(bounds[drawn], _DRAWN_SHORTLIST)[0]]
        if len(shortlist):
            bounds[shortlist] = self.extend(shortlist, len(self.picks) + 1)

    def _coordinates(self, rows: Ints) -> Floats:
        return self.metric.place(self.rows.take(rows, axis=0))


def _highest(values: Floats, count: int) -> tuple[Ints, float]:
    """Return the places of the `count` highest positive values, the earliest of equals, and the next value."""
    bar = float(np.partition(values, -count - 1)[-count - 1]) if len(values) > count else 0.0
    if bar == 0:
        return np.flatnonzero(values), bar
    places = np.flatnonzero(values >= bar)
    above = values[places] > bar
    return places[above | (np.cumsum(~above) <= count - above.sum())], bar


@kernel
def _steps(
    points: Floats,
    factor: Floats,
    residuals: Floats,
    cholesky: Floats,
    size: int,
    bar: float,
    in_order: bool,
    gamma: float,
    alpha: float,
) -> Ints:
    """Add rows to `factor` from `size` on, a pivot each, and return the pivots. Changes `residuals` and `cholesky`."""
    count = len(points)
    picks, squared, overlap = np.empty(len(factor) - size, dtype=np.int64), np.empty(count), np.zeros(count)
    # Where many of the points will be picked, all their distances at once cost less than a pass for each pick.
    table = exact_pairwise(points, points, True) if count <= 4 * len(picks) else np.empty((0, 0))
    for step in range(len(picks)):
        pick, highest = -1, bar
        for i in range(count):
            if residuals[i] > highest:
                pick, highest = i, np.inf if in_order else residuals[i] + _TIE * (1.0 + alpha - residuals[i])
        if pick < 0:
            return picks[:step]
        picks[step], row = pick, cholesky[size]
        for j in range(size):
            row[j] = factor[j, pick]
        row[size] = math.sqrt(residuals[pick])
        if size:
            np.dot(row[:size], factor[:size], overlap)
        if len(table):
            squared = table[pick]
        else:
            squared_distances(points, count, points, pick, squared)
        for i in range(count):
            residuals[i] = residuals[i] if squared[i] > 0.0 else 0.0
        to_similarities(squared, count, gamma, alpha)
        scale = 1.0 / row[size]
        for i in range(count):
            entry = factor[size, i] = (squared[i] - overlap[i]) * scale
            residuals[i] = max(residuals[i] - entry * entry, 1.0) if residuals[i] > 0.0 else 0.0
        size += 1
    return picks
