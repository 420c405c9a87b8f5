"""The linear SVM behind landmarks: `LinearSVC`'s problem, handed to SciPy's trust-region Newton method.

`LinearSVC` itself copies the features into a sparse form of four times their size, and takes several times as long.
"""

import numpy as np
from scipy.optimize import minimize

from epitomize.classification.options import Pulse
from epitomize.classification.splits import one_against_rest
from epitomize.compiled import Floats, Ints, Singles

_STRIDES = (64, 8, 1)
"""Each solution starts the next, so most of the rows that end outside the margin never enter a Hessian."""

_LEAST_ROWS = 500
_FEW_ROWS = 4000
_FULL_STEPS = {"initial_trust_radius": 1e3, "max_trust_radius": 1e9}


def squared_hinge_svm(features: Singles, labels: Ints, C: float, tol: float, pulse: Pulse) -> Floats:
    """Minimize ½ ‖w‖² + C Σ max(0, 1 − y zᵀw)² over the rows z of `features`, for each class against the rest."""
    strides = [stride for stride in _STRIDES if stride == 1 or len(features) >= stride * _LEAST_ROWS]
    samples, columns = [np.ascontiguousarray(features[::stride]) for stride in strides], []
    for y in one_against_rest(labels):
        w = np.zeros(features.shape[1])
        for stride, rows in zip(strides, samples, strict=True):
            loss = _Loss(rows, y[::stride].astype(np.float32), C, pulse)
            w = _minimize(loss, w, tol * min(1, 4 / C) * (1 if stride == 1 else 100))
        columns.append(w)
    return np.column_stack(columns)


def _minimize(loss: "_Loss", w: Floats, gradient: float) -> Floats:
    """Take cheap, inexact steps while few rows are inside the margin. Exact ones finish what is ill-conditioned."""
    options = _FULL_STEPS | {"gtol": gradient}
    if np.count_nonzero(loss.slack(w)) <= _FEW_ROWS:
        result = minimize(loss, w, jac=True, hessp=loss.curve, method="trust-ncg", options=options | {"maxiter": 60})
        if result.success:
            return result.x
        w = result.x
    return minimize(loss, w, jac=True, hess=loss.hessian, method="trust-exact", options=options | {"maxiter": 200}).x


class _Loss:
    """The objective over 2C. Only the rows inside the margin have a part in its gradient and Hessian."""

    def __init__(self, features: Singles, y: Singles, C: float, pulse: Pulse) -> None:
        self._features, self._y, self._ridge, self._pulse = features, y, 1 / (2 * C), pulse
        self._slack: tuple[bytes, Singles] = b"", y
        self._inside: tuple[bytes, Singles] = b"", features
        self._counted, self._gram = np.zeros(len(y), dtype=bool), np.zeros((1, 1))

    def __call__(self, w: Floats) -> tuple[float, Floats]:
        self._pulse()
        slack = self.slack(w)
        inside = np.flatnonzero(slack)
        rows = inside if 4 * len(inside) < len(slack) else slice(None)
        value = self._ridge * (w @ w) + np.square(slack, dtype=np.float64).sum()
        return float(value) / 2, self._ridge * w - (self._y * slack)[rows] @ self._features[rows]

    def slack(self, w: Floats) -> Singles:
        """Return how far each row is inside the margin."""
        if w.tobytes() != self._slack[0]:
            self._slack = w.tobytes(), np.maximum(1 - self._y * (self._features @ w.astype(np.float32)), 0)
        return self._slack[1]

    def curve(self, w: Floats, direction: Floats) -> Floats:
        """Multiply a direction by the Hessian at `w`."""
        if w.tobytes() != self._inside[0]:
            self._inside = w.tobytes(), self._features[self.slack(w) > 0]
        rows = self._inside[1]
        return self._ridge * direction + (rows @ direction.astype(np.float32)) @ rows

    def hessian(self, w: Floats) -> Floats:
        """Return the Hessian, by correcting the last one for the few rows that have crossed the margin since."""
        inside = self.slack(w) > 0
        for sign, crossed in (1, inside & ~self._counted), (-1, self._counted & ~inside):
            for rows in np.array_split(np.flatnonzero(crossed), 1 + np.count_nonzero(crossed) // _FEW_ROWS):
                part = self._features[rows].astype(np.float64)
                self._gram = self._gram + sign * (part.T @ part)
        self._counted = inside
        return self._gram + self._ridge * np.eye(len(w))
