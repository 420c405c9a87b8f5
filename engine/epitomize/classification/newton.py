"""Newton's method on the primal of the squared-hinge SVM (Keerthi and DeCoste 2005)."""

import numpy as np
from scipy.optimize import minimize_scalar

from epitomize.classification.options import Pulse
from epitomize.compiled import Flags, Floats, Singles

_MAX_STEPS = 200
_GRAM_ROWS = 2048


class Newton:
    """Solves for any signs y over the same features.

    The Hessian is the Gram matrix of the rows inside the margin, plus a ridge. Few rows cross the margin from one step
    to the next, so that matrix is kept and corrected.
    """

    def __init__(self, features: Singles, C: float, tol: float, pulse: Pulse) -> None:
        self._features = features
        self._ridge = 1 / (2 * C)
        self._tol = tol
        self._pulse = pulse
        self._inside = np.zeros(len(features), dtype=bool)
        self._gram = np.zeros((features.shape[1], features.shape[1]))

    def solve(self, y: Singles, start: Singles) -> Floats:
        """Step from the weights `start` until no row crosses the margin, or no decision would move by `tol`."""
        Z, w = self._features, start.astype(np.float64)
        slack = 1 - (y * (Z @ start)).astype(np.float64)
        for _ in range(_MAX_STEPS):
            self._pulse()
            self._count(slack > 0)
            downhill = (y * np.maximum(slack, 0)).astype(np.float32) @ Z - self._ridge * w
            step = np.linalg.solve(self._gram + self._ridge * np.eye(len(w)), downhill).astype(np.float64)
            gain = (y * (Z @ step.astype(np.float32))).astype(np.float64)
            length = self._best_length(w, step, slack, gain)
            w += length * step
            slack -= length * gain
            if np.array_equal(slack > 0, self._inside) or np.abs(gain).max() <= self._tol:
                break
        return w

    def _count(self, inside: Flags) -> None:
        """Make the Gram matrix that of these rows, by correcting it or anew, whichever is less work."""
        if inside.sum() < (inside != self._inside).sum():
            self._gram[:], self._inside[:] = 0.0, False
        for correct, changed in (np.add, inside & ~self._inside), (np.subtract, self._inside & ~inside):
            rows = np.flatnonzero(changed)
            for first in range(0, len(rows), _GRAM_ROWS):
                part = self._features[rows[first : first + _GRAM_ROWS]].astype(np.float64)
                correct(self._gram, part.T @ part, out=self._gram)
        self._inside = inside

    def _best_length(self, w: Floats, step: Floats, slack: Floats, gain: Floats) -> float:
        """Return the best multiple of `step`, which lowers each row's `slack` by its `gain`."""

        def objective(length: float) -> float:
            moved, short = w + length * step, np.maximum(slack - length * gain, 0)
            return float(self._ridge * (moved @ moved) + short @ short)

        return float(minimize_scalar(objective, bounds=(0, 2)).x)
