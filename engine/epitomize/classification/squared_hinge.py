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
_GRAM_FROM = 1000
_FULL_STEPS = {"initial_trust_radius": 1e3, "max_trust_radius": 1e9, "maxiter": 200}


def squared_hinge_svm(features: Singles, labels: Ints, C: float, tol: float, pulse: Pulse) -> Floats:
    """Minimize ½ ‖w‖² + C Σ max(0, 1 − y zᵀw)² over the rows z of `features`, for each class against the rest."""
    strides = [stride for stride in _STRIDES if stride == 1 or len(features) >= stride * _LEAST_ROWS]
    samples, columns = [np.ascontiguousarray(features[::stride]) for stride in strides], []
    for y in one_against_rest(labels):
        w = np.zeros(features.shape[1])
        for stride, rows in zip(strides, samples, strict=True):
            loss = _Loss(rows, y[::stride].astype(np.float32), C, pulse)
            options = _FULL_STEPS | {"gtol": tol * min(1, 4 / C) * (1 if stride == 1 else 100)}
            w = minimize(loss, w, jac=True, hessp=loss.curve, method="trust-ncg", options=options).x
        columns.append(w)
    return np.column_stack(columns)


class _Loss:
    """The objective over 2C. Only the rows inside the margin have a part in its gradient and Hessian."""

    def __init__(self, features: Singles, y: Singles, C: float, pulse: Pulse) -> None:
        self._features, self._y, self._ridge, self._pulse = features, y, 1 / (2 * C), pulse
        self._curved_at = b""
        self._latest: tuple[bytes, Singles] = b"", y
        self._factors: list[Singles] = []

    def __call__(self, w: Floats) -> tuple[float, Floats]:
        self._pulse()
        slack = self._slack(w)
        inside = np.flatnonzero(slack)
        rows = inside if 4 * len(inside) < len(slack) else slice(None)
        value = self._ridge * (w @ w) + np.square(slack, dtype=np.float64).sum()
        return float(value) / 2, self._ridge * w - (self._y * slack)[rows] @ self._features[rows]

    def curve(self, w: Floats, direction: Floats) -> Floats:
        """Multiply a direction by the Hessian at `w`."""
        if w.tobytes() != self._curved_at:
            self._curved_at, self._factors = w.tobytes(), self._hessian(np.flatnonzero(self._slack(w)))
        product = direction.astype(np.float32)
        for factor in self._factors:
            product = factor @ product
        return self._ridge * direction + product

    def _slack(self, w: Floats) -> Singles:
        if w.tobytes() != self._latest[0]:
            self._latest = w.tobytes(), np.maximum(1 - self._y * (self._features @ w.astype(np.float32)), 0)
        return self._latest[1]

    def _hessian(self, inside: Ints) -> list[Singles]:
        """Return ZᵀZ for these rows: as its two factors if they are few, and otherwise multiplied out in parts."""
        parts = (self._features[rows] for rows in np.array_split(inside, 1 + len(inside) // (4 * _GRAM_FROM)))
        if len(inside) < _GRAM_FROM:
            return [only := next(parts), only.T]
        return [sum((part.T @ part for part in parts), np.zeros(1, np.float32))]
