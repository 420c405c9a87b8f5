"""Phase two: an ordinary support vector machine, whose weights have one column for each pair of classes."""

from itertools import combinations

import numpy as np
from sklearn.svm import SVC

from epitomize.compiled import Floats, Ints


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
