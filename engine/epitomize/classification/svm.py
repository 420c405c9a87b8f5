"""Phase two: ordinary support vector machines, whose weights have one column for each decision."""

from itertools import combinations, islice

import numpy as np
from sklearn.svm import SVC

from epitomize.classification.descent import Descent
from epitomize.classification.newton import Newton
from epitomize.classification.options import Options, Pulse
from epitomize.classification.splits import one_against_rest
from epitomize.compiled import Floats, Ints, Singles

_CLASSES_AT_ONCE = 32


def pairwise_svm(gram: Floats, labels: Ints, C: float, tol: float) -> tuple[Floats, Floats]:
    """Train a hinge-loss SVM for each pair of classes i < j, positive for j. The weights apply to rows of `gram`."""
    machine = SVC(kernel="precomputed", C=C, tol=tol, max_iter=2_000_000).fit(gram, labels)
    classes = len(machine.classes_)
    ends = np.cumsum(machine.n_support_)
    spans = [slice(end - count, end) for end, count in zip(ends, machine.n_support_, strict=True)]
    weights = np.zeros((len(labels), len(machine.intercept_)))
    for pair, (first, second) in enumerate(combinations(range(classes), 2)):
        weights[machine.support_[spans[first]], pair] = machine.dual_coef_[second - 1, spans[first]]
        weights[machine.support_[spans[second]], pair] = machine.dual_coef_[first, spans[second]]
    sign = 1 if classes == 2 else -1  # with more classes, scikit-learn's decisions are positive for i
    return sign * weights, sign * machine.intercept_


def squared_hinge_svm(features: Singles, labels: Ints, C: float, options: Options, pulse: Pulse) -> Floats:
    """Minimize ½ ‖w‖² + C Σ max(0, 1 − y zᵀw)² over the rows z of `features`, for each class against the rest.

    This is `LinearSVC`'s problem, but its solver copies the features into a sparse form, and walks all of them many
    times for each class. Only the rows inside the margin count. Coordinate descent is quickest while they are few, as
    between well-separated classes. Where it gives up, Newton's method goes on from there.
    """
    newton = Newton(features, C, options.tol, pulse)
    descents = (Descent(features, y.astype(np.float32), C, options.tol, options.seed) for y in one_against_rest(labels))
    columns = []
    while group := list(islice(descents, _CLASSES_AT_ONCE)):
        going = group
        while going:
            pulse()
            decisions = np.array([descent.weights for descent in going]) @ features.T
            going = [descent for descent, own in zip(going, decisions, strict=True) if descent.advance(own)]
        columns += [each.weights if each.converged else newton.solve(each.y, each.weights) for each in group]
    return np.column_stack(columns).astype(np.float64)
