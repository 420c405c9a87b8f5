"""The methods that work on the indefinite matrix Kc itself.

Each takes signs y of ±1 and returns weights a and a bias b, for the decision f = centre(r) a + b.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse
from scipy.optimize import brentq, linprog, minimize

from epitomize.classification.options import Pulse
from epitomize.classification.spectrum import Spectrum
from epitomize.compiled import Floats
from epitomize.errors import NumericalError

_DC_ROUNDS = 300
_KREIN_SPREAD = 0.9


def one_norm(spectrum: Spectrum, y: Floats, C: float, pulse: Pulse) -> tuple[Floats, float]:
    """Solve the 1-norm SVM of Alabdulmohsin, Gao and Zhang (2014), a linear program that is convex for any kernel.

    It minimizes Σ a + C Σ ξ subject to y ∘ (Kc (y ∘ a) + b) ≥ 1 − ξ, a ≥ 0 and ξ ≥ 0.
    """
    n = len(y)
    margins = sparse.hstack([spectrum.matrix * np.outer(y, y), sparse.eye_array(n), y[:, None]])
    costs = np.concatenate([np.ones(n), np.full(n, C), [0.0]])
    bounds = [(0, None)] * (2 * n) + [(None, None)]
    result = linprog(costs, A_ub=-margins, b_ub=-np.ones(n), bounds=bounds, options={"presolve": False})
    if result.status != 0:
        raise NumericalError(f"the linear program of method one_norm failed: {result.message}")
    return y * result.x[:n], float(result.x[-1])


def dc(spectrum: Spectrum, y: Floats, C: float, pulse: Pulse) -> tuple[Floats, float]:
    """Run IKSVM-DC (Xu, Xue, Chen and Wang, 2017), a local descent that we start from 0 and not at random."""
    for point in dc_rounds(spectrum, y, C):
        pulse()
        rotated, bias = point[:-1], point[-1]
    return spectrum.vectors[:, : spectrum.rank] @ rotated, float(bias)


def dc_rounds(spectrum: Spectrum, y: Floats, C: float) -> Iterator[Floats]:
    """Yield (Uᵀa, b) after each round of descent on F = aᵀ Kc a / 2C + ½ Σ max(0, 1 − y f)².

    F is a difference of convex functions. A round minimizes a convex bound that touches it, then searches further
    along that step. F can fall without end, so descent stops short of a negative value. In the eigenvectors' basis
    the penalty is diagonal.
    """
    values = spectrum.values[: spectrum.rank]
    design = y[:, None] * np.column_stack([spectrum.vectors[:, : spectrum.rank] * values, np.ones(len(y))])
    curvature = np.append(values, 0.0) / C
    ceiling = np.append(np.full(len(values), max(values.max(), 0.0) + 1e-4), 0.0) / C
    # L-BFGS needs far fewer steps when every coordinate has about the same curvature.
    units = 1 / np.sqrt(ceiling + np.square(design).sum(axis=0))

    def objective(point: Floats) -> float:
        slack = np.maximum(1 - design @ point, 0.0)
        return float(curvature @ point**2 + slack @ slack) / 2

    def bound(scaled: Floats, slope: Floats) -> tuple[float, Floats]:
        point = scaled * units
        slack = np.maximum(1 - design @ point, 0.0)
        value = (ceiling @ point**2 + slack @ slack) / 2 - slope @ point
        return float(value), (ceiling * point - slope - slack @ design) * units

    point = np.zeros(len(curvature))
    for done in range(_DC_ROUNDS):
        slope = (ceiling - curvature) * point
        target = minimize(bound, point / units, args=(slope,), jac=True, method="L-BFGS-B").x * units
        target = _search_beyond(objective, target, target - point)
        if done and objective(target) < 0:
            return
        yield target
        if np.square(target - point)[:-1].sum() <= 1e-3:
            return
        point = target


def _search_beyond(objective: Callable[[Floats], float], point: Floats, step: Floats) -> Floats:
    """Go on along `step` by the longest of 3, 1.5, 0.75, … times that lowers the objective enough."""
    value = objective(point)
    for length in 3 * 0.5 ** np.arange(20):
        further: Floats = point + length * step
        if objective(further) <= value - 0.4 * length * (step @ step):
            return further
    return point


def krein(spectrum: Spectrum, y: Floats, C: float, pulse: Pulse) -> tuple[Floats, float]:
    """Fit least squares in a Kreĭn space (Oglic and Gärtner, 2018), with our own penalty and spread."""
    return constrained_ridge(spectrum, y - y.mean(), 4 / C, _KREIN_SPREAD * float(y.std())), float(y.mean())


def constrained_ridge(spectrum: Spectrum, targets: Floats, penalty: float, spread: float) -> Floats:
    """Minimize ‖Kc a − targets‖² + penalty · aᵀ abs(Kc) a, where Kc a must have the root mean square `spread`.

    With v = Uᵀ Kc a this is a quadratic on a sphere, whose minimum a secular equation in one unknown gives.
    """
    values, vectors = spectrum.values[: spectrum.rank], spectrum.vectors[:, : spectrum.rank]
    pull = targets @ vectors
    poles = penalty / np.abs(values)
    poles -= poles[0]
    radius = spread * np.sqrt(len(targets))
    reach = max(float(np.linalg.norm(pull)) / radius, 1e-100)

    def excess(shift: float) -> float:
        return float(np.linalg.norm(pull / (poles + shift)) - radius)

    if excess(1e-12 * reach) > 0:
        fitted = pull / (poles + brentq(excess, 1e-12 * reach, 2 * reach, xtol=1e-15 * reach, maxiter=500))
    else:  # the targets have no part in the cheapest direction, which then takes up the rest of the radius
        fitted = pull / (poles + 1e-12 * reach)
        fitted[0] = np.sqrt(max(radius**2 - fitted[1:] @ fitted[1:], 0.0))
    return vectors @ (fitted / values)


DIRECT_METHODS = {"one_norm": one_norm, "dc": dc, "krein": krein}
