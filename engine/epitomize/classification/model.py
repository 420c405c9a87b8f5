"""A trained classifier: a kernel, and one matrix that turns its similarities into decisions."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from epitomize import checks
from epitomize.classification.inputs import check_values
from epitomize.classification.kernels import Kernel, MatrixKernel, blocks, read_kernel
from epitomize.compiled import Floats, Ints, Reals
from epitomize.container import Tree, array_at
from epitomize.errors import InvalidInputError
from epitomize.lazy import lazy


@dataclass(frozen=True)
class Model:
    """Decisions are `kernel(X) @ weights + bias`. Classes are numbered from 0.

    Two classes have one decision, positive for the second. More have one for each class against the rest, or, if
    `pairwise`, one for each pair i < j, positive for j. A row costs O(anchors · (width + decisions)).
    """

    kernel: Kernel
    weights: Floats
    bias: Floats
    classes: int
    pairwise: bool

    def scores(self, X: Reals) -> Floats:
        """Return a score for each row and class; the highest wins. With two classes they are −f and f."""
        if X.shape[1] != self.kernel.width:
            meaning = ", one for each training row" if isinstance(self.kernel, MatrixKernel) else ""
            raise InvalidInputError(f"rows have {X.shape[1]} columns, but the model takes {self.kernel.width}{meaning}")
        check_values(X, self.kernel.name)
        scores = np.empty((len(X), self.classes))
        for block in blocks(len(X), max(self.weights.shape)):
            scores[block] = self._tally(self.kernel(X[block]) @ self.weights + self.bias)
        return scores

    def predict(self, X: Reals) -> Ints:
        """Return the number of each row's class."""
        return self.scores(X).argmax(axis=1)

    def to_tree(self) -> Tree:
        """Return the model as arrays and JSON values, for `epitomize.container`."""
        return asdict(self)

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        """Rebuild a model, checking that its parts fit together."""
        kernel = read_kernel(tree["kernel"])
        classes, pairwise = checks.integer("classes", tree["classes"], 2, 2**31), bool(tree["pairwise"])
        decisions = classes * (classes - 1) // 2 if pairwise or classes == 2 else classes
        weights = array_at(tree, "weights", np.float64, len(kernel.anchors), decisions)
        return cls(kernel, weights, array_at(tree, "bias", np.float64, decisions), classes, pairwise)

    def _tally(self, decisions: Floats) -> Floats:
        if self.classes == 2:
            return np.hstack([-decisions, decisions])
        if not self.pairwise:
            return decisions
        wins: Floats = (np.where(decisions > 0, 1.0, -1.0) @ self._contests + self.classes - 1) / 2
        margins = decisions @ self._contests
        wins += margins / (3 * (np.abs(margins) + 1))  # under a third of a vote, so it only breaks ties
        return wins

    @lazy
    def _contests(self) -> Floats:
        """A row for each pair of classes, with −1 at the first and 1 at the second."""
        first, second = np.triu_indices(self.classes, 1)
        identity = np.eye(self.classes)
        return identity[second] - identity[first]
