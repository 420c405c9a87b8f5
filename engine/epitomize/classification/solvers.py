"""From a kernel and labelled rows to models. The costly first phase runs once, and serves every C and energy."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from epitomize.classification.corrections import correct
from epitomize.classification.direct import DIRECT_METHODS
from epitomize.classification.kernels import Kernel, blocks
from epitomize.classification.model import Model
from epitomize.classification.options import FEATURE_METHODS, Options, Pulse
from epitomize.classification.spectrum import Spectrum
from epitomize.classification.splits import one_against_rest, with_every_class
from epitomize.classification.squared_hinge import squared_hinge_svm
from epitomize.classification.svm import pairwise_svm
from epitomize.compiled import Floats, Ints, Reals, Singles

_PAIRWISE_CLASSES = 100
"""Above this many classes, a column of weights for each pair would make the model too large."""
_MAX_FEATURE = 1e6
"""The landmarks' features have a length of about 1. A glitch far beyond them must not overflow the solver."""


@dataclass(frozen=True)
class Problem:
    """Checked training input. `labels` number the classes from 0, and `landmarks` are rows of X, or None if exact."""

    X: Reals
    labels: Ints
    options: Options
    landmarks: Ints | None
    pulse: Pulse

    def solver(self, kernel: Kernel, rows: Ints) -> "Solver":
        """Prepare to learn the labels of these rows, which hold every class."""
        if self.landmarks is None:
            return ExactSolver(self, kernel, rows, rows)
        if self.options.method in FEATURE_METHODS:
            return LandmarkSolver(self, kernel, self.landmarks, rows)
        rows = rows[with_every_class(np.flatnonzero(np.isin(rows, self.landmarks)), self.labels[rows])]
        return ExactSolver(self, kernel, rows, rows)


class Solver(ABC):
    """Decomposes the kernel among `anchors`, and then learns the labels of `rows`."""

    def __init__(self, problem: Problem, kernel: Kernel, anchors: Ints, rows: Ints) -> None:
        problem.pulse()
        self.problem = problem
        self.rows = rows
        self.kernel = kernel.anchored(problem.X, anchors)
        self.spectrum = Spectrum.of(self.kernel(problem.X[anchors]))
        self._labels = problem.labels[rows]
        self._classes = int(self._labels.max()) + 1
        self._method = problem.options.method

    def components(self, energy: float) -> int:
        """Return how many components the method keeps."""
        if self._method != "two_phase":
            return self.spectrum.rank
        return min(self.problem.options.n_components or self.spectrum.components(energy), self.spectrum.rank)

    def solve(self, energy: float, C: float) -> Model:
        """Train a model, with centring, projection and the SVM's weights folded into one matrix."""
        weights, bias, pairwise = self._learn(self.components(energy), C)
        weights, offset = self.spectrum.uncentre(weights)
        return Model(self.kernel, weights, bias + offset, self._classes, pairwise)

    @abstractmethod
    def _learn(self, components: int, C: float) -> tuple[Floats, Floats, bool]:
        """Return weights on centred similarities, biases, and whether the decisions are between pairs of classes."""


class ExactSolver(Solver):
    """Every row is an anchor."""

    def _learn(self, components: int, C: float) -> tuple[Floats, Floats, bool]:
        spectrum, pulse, tol = self.spectrum, self.problem.pulse, self.problem.options.tol
        if direct := DIRECT_METHODS.get(self._method):
            return *self._each_against_rest(lambda signs: direct(spectrum, signs, C, pulse)), False
        pulse()
        correction = correct(self._method, spectrum, components)
        gram = spectrum.compose(correction.values)
        if pairwise := self._classes <= _PAIRWISE_CLASSES:
            duals, bias = pairwise_svm(gram, self._labels, C, tol)
        else:
            duals, bias = self._each_against_rest(lambda signs: pairwise_svm(gram, signs.astype(np.int64), C, tol))
        return spectrum.compose(correction.gains, duals), bias, pairwise

    def _each_against_rest(self, learn: Callable[[Floats], tuple[Floats, Any]]) -> tuple[Floats, Floats]:
        answers = []
        for signs in one_against_rest(self._labels):
            self.problem.pulse()
            answers.append(learn(signs))
        weights, biases = zip(*answers, strict=True)
        return np.column_stack(weights), np.hstack(biases)


class LandmarkSolver(Solver):
    """A Nyström approximation: the landmarks define features, and a linear SVM learns from those of every row."""

    _prepared: tuple[int, Floats, Singles] | None = None

    def _learn(self, components: int, C: float) -> tuple[Floats, Floats, bool]:
        if self._prepared is None or self._prepared[0] != components:
            projection = correct(self._method, self.spectrum, components).projection(self.spectrum)
            self._prepared = components, projection, self._features(projection)
        _, projection, features = self._prepared
        weights = squared_hinge_svm(features, self._labels, C, self.problem.options.tol, self.problem.pulse)
        return projection @ weights[:-1], weights[-1], False

    def _features(self, projection: Floats) -> Singles:
        """Project every row, and append a column of ones for the bias.

        The projection magnifies rounding along small eigenvalues, so only its result may be float32.
        """
        weights, offset = self.spectrum.uncentre(projection)
        features = np.ones((len(self.rows), len(offset) + 1), dtype=np.float32)
        for block in blocks(len(self.rows), len(weights)):
            self.problem.pulse()
            projected = self.kernel(self.problem.X[self.rows[block]]) @ weights
            projected += offset
            features[block, :-1] = projected.clip(-_MAX_FEATURE, _MAX_FEATURE, out=projected)
        return features
