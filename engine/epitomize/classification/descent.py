"""Coordinate descent on the dual of the squared-hinge SVM (Hsieh, Chang, Lin, Keerthi and Sundararajan 2008).

Row i has a dual a_i ≥ 0, and w = Σ a_i y_i z_i. Its *pull* is 1 − y_i z_iᵀw − a_i / 2C. At the optimum that is 0 for
the support, which are the rows with a_i > 0, and no more than 0 for the rest.
"""

import numpy as np

from epitomize.compiled import Ints, Singles, vector_kernel
from epitomize.search.draws import Generator, below, seeded

_FIRST_ROWS = 512
# Past either limit, which are for each column of the features, Newton's method is the quicker way to the end.
_MAX_SUPPORT = 4
_MAX_VISITS = 600


class Descent:
    """The descent for one vector of signs y. Whoever drives it scores the rows, so that many can share one product."""

    def __init__(self, features: Singles, y: Singles, C: float, tol: float, seed: int) -> None:
        self.y = y
        self.weights = np.zeros(features.shape[1], dtype=np.float32)
        self.converged = False
        self._features = features
        self._duals = np.zeros_like(y)
        self._ridge = 1 / (2 * C)
        self._tol = min(tol, 0.5)  # every row pulls by 1 at the start, which must not pass for the end
        self._generator = seeded(seed)
        self._visits_left = _MAX_VISITS * features.shape[1]

    def advance(self, decisions: Singles) -> bool:
        """Given every row's zᵀw, descend on the support and on some rows that pull. Return False if it has ended."""
        pull, held = 1 - self.y * decisions - self._ridge * self._duals, self._duals > 0
        support, pulling = np.flatnonzero(held), np.flatnonzero(~held & (pull > self._tol))
        worst = float(max(pull.max(), -pull[support].min(initial=0)))
        self.converged = worst <= self._tol
        if self.converged or self._visits_left <= 0 or len(support) > _MAX_SUPPORT * len(self.weights):
            return False
        # Most rows that pull now will not once a few of their like have entered.
        entering = pulling[:: 1 + len(pulling) // max(_FIRST_ROWS, 2 * len(support))]
        rows = np.concatenate([support, entering])
        # While many rows enter, precision would be wasted.
        goal = max(self._tol / 2, min(worst, 1.0) * len(entering) / len(rows))
        problem = self._features, self.y, self._ridge
        self._visits_left -= _sweep(*problem, rows, goal, self._visits_left, self._generator, self._duals, self.weights)
        return True


@vector_kernel
def _sweep(
    Z: Singles,
    y: Singles,
    ridge: float,
    rows: Ints,
    goal: float,
    budget: int,
    generator: Generator,
    duals: Singles,
    w: Singles,
) -> int:
    """Visit `rows` in random order, over and over, until no pull exceeds `goal`. Return the number of visits.

    It changes `duals` and `w`, and overwrites `rows` as those that lie well outside the margin drop out.
    """
    count, visits = len(rows), 0
    while count and visits < budget:
        worst, kept = 0.0, 0
        for place in range(count):
            drawn = place + below(generator, count - place)
            row, rows[drawn] = rows[drawn], rows[place]
            decision = square = np.float32(0)
            for j in range(len(w)):
                decision += Z[row, j] * w[j]
                square += Z[row, j] * Z[row, j]
            pull = 1 - y[row] * decision - ridge * duals[row]
            change = max(pull / (square + ridge), -duals[row])
            if change:
                worst = max(worst, abs(pull))
                factor = np.float32(change * y[row])
                duals[row] += change
                for j in range(len(w)):
                    w[j] += factor * Z[row, j]
            if change or pull > -goal:
                rows[kept] = row
                kept += 1
        visits += count
        count = kept if worst > goal else 0
    return visits
