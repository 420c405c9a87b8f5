"""Choosing the kernel, energy and C by cross-validation on the training rows."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np

from epitomize.classification.inputs import ConstantKernelError
from epitomize.classification.kernels import Kernel
from epitomize.classification.solvers import Problem
from epitomize.classification.splits import folds, with_every_class

_ENERGIES = (0.5, 0.8, 0.9, 0.95, 0.99, 1.0)
_CS = (1 / 16, 1 / 4, 1.0, 4.0, 16.0, 64.0)
_DEFAULT_C = 4.0
_SEARCH_ROWS = 8000
"""Larger training sets are searched on a sample of about this size."""
_EXACT_COMPARISON_ROWS = 1000
"""The same where only kernels are compared, and each fold of each costs a whole eigenproblem."""
ENOUGH_TO_COMPARE = 400
_ENOUGH_TO_TUNE = 1600


class Choice(NamedTuple):
    """A candidate: the kernel's place in the list on offer, and the two settings."""

    kernel: int
    energy: float
    C: float


def choose(problem: Problem, kernels: Sequence[Kernel]) -> Choice:
    """Return the candidate with the most correct predictions.

    Ties go to the fewest grid steps from the defaults, then to the first kernel, the lower energy and the lower C.
    """
    options = problem.options
    truncates = options.method == "two_phase" and options.n_components is None
    default_energy = 0.95 if truncates and problem.landmarks is None else 1.0
    energies = _axis(options.energy, default_energy, _ENERGIES, options.tune and truncates)
    Cs = _axis(options.C, _DEFAULT_C, _CS, options.tune)
    candidates = [Choice(*values) for values in product(range(len(kernels)), energies, Cs)]
    correct = _count_correct(problem, kernels, candidates) if len(candidates) > 1 else Counter()
    return min(candidates, key=lambda choice: (-correct[choice], energies[choice.energy] + Cs[choice.C], choice))


def _axis(given: float | None, default: float, grid: tuple[float, ...], search: bool) -> dict[float, int]:
    """Return the values to try for one setting, each with its steps from the default."""
    if given is not None or not search:
        return {float(given or default): 0}
    return {value: abs(place - grid.index(default)) for place, value in enumerate(grid)}


def _count_correct(problem: Problem, kernels: Sequence[Kernel], candidates: list[Choice]) -> Counter[Choice]:
    options, labels = problem.options, problem.labels
    most = _EXACT_COMPARISON_ROWS if problem.landmarks is None and not options.tune else _SEARCH_ROWS
    rows = with_every_class(np.random.default_rng(options.seed).permutation(len(labels))[:most], labels)
    correct: Counter[Choice] = Counter()
    for train, test in folds(labels[rows], _ENOUGH_TO_TUNE if options.tune else ENOUGH_TO_COMPARE, options.seed):
        X, truth = problem.X[rows[test]], labels[rows[test]]
        for place, kernel in enumerate(kernels):
            with suppress(ConstantKernelError):
                solver = problem.solver(kernel, rows[train])
                for choice in candidates:
                    if choice.kernel == place:
                        correct[choice] += int((solver.solve(choice.energy, choice.C).predict(X) == truth).sum())
    return correct
