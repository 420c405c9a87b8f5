"""Choosing the rows that stand for a large training set in the eigenproblem."""

import numpy as np

from epitomize import select
from epitomize.classification.kernels import Kernel, VectorKernel
from epitomize.classification.options import Options
from epitomize.classification.splits import with_every_class
from epitomize.compiled import Ints, Reals
from epitomize.objectives.coverage import Coverage
from epitomize.offline.medoids import coverage_greedy

_CANDIDATES_PER_LANDMARK = 8
_COLUMNS = 384
"""Enough to tell which rows are alike."""


def choose_landmarks(X: Reals, labels: Ints, kernel: Kernel, options: Options) -> Ints:
    """Return up to `n_landmarks` row numbers: random ones, or greedy's picks from a sample that holds every class."""
    random = np.random.default_rng(options.seed)
    shuffled = random.permutation(len(X))
    if options.landmarks == "random":
        return shuffled[: options.n_landmarks]
    candidates = with_every_class(shuffled[: _CANDIDATES_PER_LANDMARK * options.n_landmarks], labels)
    if isinstance(kernel, VectorKernel):
        points = kernel.standardize(X[candidates])
        if kernel.width > _COLUMNS:  # a random projection keeps distances roughly in proportion
            points = points @ random.standard_normal((kernel.width, _COLUMNS))
    else:  # a matrix has no vectors, but alike rows have alike entries
        points = X[np.ix_(candidates, shuffled[:_COLUMNS])].astype(np.float64)
    if options.landmarks == "coverage":  # a whole summary takes twice as long, and classifies no better
        return candidates[coverage_greedy(Coverage(points), points, options.n_landmarks)[0]]
    return candidates[select(points, k=options.n_landmarks, scale="none", seed=options.seed).indices]
