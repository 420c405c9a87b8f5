"""Phase one: the eigendecomposition of a centred kernel matrix, negative eigenvalues included."""

from dataclasses import dataclass

import numpy as np

from epitomize.classification.inputs import ConstantKernelError
from epitomize.compiled import Floats
from epitomize.lazy import lazy

_NEGLIGIBLE = 1e-10


@dataclass(frozen=True)
class Spectrum:
    """Kc = U diag(l) Uᵀ, where Kc is the kernel matrix centred and divided by `scale`.

    `values` (l) fall in magnitude, and negligible ones are exactly 0. `scale` makes their mean magnitude 1, so that C
    does not depend on the kernel's units. Takes O(n³) time and O(n²) memory.
    """

    values: Floats
    vectors: Floats
    offsets: Floats
    scale: float

    @classmethod
    def of(cls, K: Floats) -> "Spectrum":
        """Decompose a symmetric matrix."""
        offsets = K.mean(axis=0) - K.mean()
        centred = K - K.mean(axis=1, keepdims=True)
        centred -= offsets
        values, vectors = np.linalg.eigh(centred)  # unlike SciPy's, it releases the GIL
        order = np.argsort(-np.abs(values), kind="stable")
        values, largest = values[order], np.abs(values).max()
        if largest <= max(1e-12 * len(K) * np.abs(K).max(), 1e-200):
            raise ConstantKernelError("constant kernel: all rows are equally similar, so nothing tells them apart")
        values[np.abs(values) <= _NEGLIGIBLE * largest] = 0.0
        scale = float(np.abs(values).mean())
        return cls(values / scale, vectors[:, order], offsets, scale)

    @property
    def rank(self) -> int:
        """The number of eigenvalues that are not negligible."""
        return int(np.count_nonzero(self.values))

    @lazy
    def matrix(self) -> Floats:
        """Kc."""
        return self.compose(self.values)

    def compose(self, values: Floats, *factors: Floats) -> Floats:
        """Return the matrix with the same eigenvectors and these eigenvalues, times any `factors` on its right."""
        values = np.trim_zeros(values, "b")
        vectors = self.vectors[:, : len(values)]
        return np.linalg.multi_dot([vectors * values, vectors.T, *factors])

    def components(self, energy: float) -> int:
        """Return how many leading eigenvalues hold this share of the total magnitude."""
        if energy == 1:
            return self.rank
        held = np.cumsum(np.abs(self.values))
        return int(np.searchsorted(held, energy * held[-1])) + 1

    def uncentre(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return W and b such that r W + b = centre(r) `weights` for any row r of raw similarities.

        Centring and scaling are linear, so they fold into the weights and cost nothing per row.
        """
        return (weights - weights.mean(axis=0)) / self.scale, -(self.offsets @ weights) / self.scale
