"""Training from start to end: check the rows, choose landmarks and settings, solve, and report."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from epitomize.classification.inputs import ConstantKernelError, check_training
from epitomize.classification.kernels import fit_kernels
from epitomize.classification.landmarks import choose_landmarks
from epitomize.classification.model import Model
from epitomize.classification.options import EXACT_ROWS, MATRIX_KERNELS, Options, Pulse
from epitomize.classification.solvers import Problem
from epitomize.classification.splits import folds
from epitomize.classification.validation import ENOUGH_TO_COMPARE, choose
from epitomize.compiled import Floats, Ints, Reals


@dataclass(frozen=True)
class SpectrumReport:
    """How indefinite the centred kernel is, and how much of it the model keeps.

    Attributes
    ----------
    eigenvalues
        Those that are not negligible, by falling magnitude, in units of the mean magnitude.
    components, negative_components
        How many the model keeps, and how many of those are negative.
    negative_share
        The negative eigenvalues' part of the total magnitude: 0 for a positive semidefinite kernel.
    """

    eigenvalues: Floats
    components: int
    negative_components: int
    negative_share: float

    @classmethod
    def of(cls, eigenvalues: Floats, components: int) -> "SpectrumReport":
        """Describe eigenvalues, of which the first `components` are kept."""
        share = np.abs(eigenvalues[eigenvalues < 0]).sum() / np.abs(eigenvalues).sum()
        return cls(eigenvalues, components, int((eigenvalues[:components] < 0).sum()), float(share))


@dataclass(frozen=True)
class Trained:
    """A model, and what was chosen and found on the way. `landmarks` is None if training was exact."""

    model: Model
    C: float
    energy: float
    landmarks: Ints | None
    spectrum: SpectrumReport


def train(X: Reals, labels: Ints, options: Options, pulse: Pulse = lambda: None) -> Trained:
    """Train on rows whose `labels` number the classes from 0, none missing."""
    check_training(X, labels, options)
    return _train(X, labels, options, pulse, exact=len(X) <= EXACT_ROWS)


def held_out_accuracy(X: Reals, labels: Ints, options: Options, pulse: Pulse) -> tuple[float | None, int]:
    """Return the accuracy of `train` on rows that it has not seen, and their number. None if no row can be spared.

    Each fold repeats all of training, the choice of kernel and settings too, so the estimate does not flatter.
    """
    correct = tested = 0
    for known, unseen in folds(labels, ENOUGH_TO_COMPARE, options.seed):
        part = X[:, known] if options.kernel in MATRIX_KERNELS else X
        with suppress(ConstantKernelError):
            model = _train(part[known], labels[known], options, pulse, exact=len(X) <= EXACT_ROWS).model
            correct += int((model.predict(part[unseen]) == labels[unseen]).sum())
            tested += len(unseen)
    return correct / tested if tested else None, tested


def _train(X: Reals, labels: Ints, options: Options, pulse: Pulse, *, exact: bool) -> Trained:
    if options.kernel in MATRIX_KERNELS:
        X = np.add(X, X.T, dtype=np.float64)
        X /= 2
    kernels = fit_kernels(X, options)
    landmarks = None if exact else choose_landmarks(X, labels, kernels[0], options)
    problem = Problem(X, labels, options, landmarks, pulse)
    choice = choose(problem, kernels)
    solver = problem.solver(kernels[choice.kernel], np.arange(len(X)))
    spectrum = SpectrumReport.of(solver.spectrum.values[: solver.spectrum.rank], solver.components(choice.energy))
    return Trained(solver.solve(choice.energy, choice.C), choice.C, choice.energy, landmarks, spectrum)
