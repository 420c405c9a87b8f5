"""Similarity kernels: from input rows to their similarities with the anchors, which are chosen training rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from epitomize import checks
from epitomize.classification.inputs import ConstantKernelError
from epitomize.classification.options import MATRIX_KERNELS, VECTOR_KERNELS, Options
from epitomize.compiled import Floats, Ints, Reals
from epitomize.container import Tree, array_at
from epitomize.distances import squared_norms
from epitomize.lazy import lazy

_BLOCK_VALUES = 2**17


@dataclass(frozen=True)
class VectorKernel:
    """tanh(γ (x·z − ½)), exp(−γ ‖x − z‖²) or x·z, on columns standardized as in training."""

    name: str
    gamma: float
    mean: Floats
    deviation: Floats
    anchors: Floats

    @classmethod
    def fit(cls, name: str, X: Reals, gamma: float | None) -> Self:
        """Learn the columns' scales. γ defaults to one over the mean squared length of a standardized row."""
        mean = X.mean(axis=0, dtype=np.float64)
        squares = sum(np.square(X[block] - mean).sum(axis=0) for block in blocks(*X.shape))
        deviation = np.sqrt(squares / len(X))
        # A constant column has some deviation, since its mean is rounded, but it has no range.
        spread = X.max(axis=0).astype(np.float64) - X.min(axis=0)
        varies = (spread > 1e-14 * np.abs(mean)) & (deviation > 0)
        if not varies.any():
            raise ConstantKernelError("every training row is the same, so nothing tells the classes apart")
        gamma = float(gamma or 1 / varies.sum())
        return cls(name, gamma, mean, np.where(varies, deviation, 1.0), np.empty((0, len(mean))))

    @property
    def width(self) -> int:
        """The number of columns in an input row."""
        return len(self.mean)

    def anchored(self, X: Reals, rows: Ints) -> Self:
        """Return this kernel with these training rows as its anchors."""
        return replace(self, anchors=self.standardize(X[rows]))

    def standardize(self, X: Reals) -> Floats:
        """Give each column the mean 0 and deviation 1 that it had in training."""
        standard = X - self.mean
        standard /= self.deviation
        return standard

    def __call__(self, X: Reals) -> Floats:
        X = self.standardize(X)
        K = X @ self.anchors.T
        if self.name == "sigmoid":
            K -= 0.5
            K *= self.gamma
            np.tanh(K, out=K)
        elif self.name == "rbf":
            K -= self._half_squares
            K -= squared_norms(X)[:, None] / 2
            K *= 2 * self.gamma
            np.exp(K.clip(-200.0, 0.0, out=K), out=K)  # rounding can pass 0, and denormals are slow
        return K

    @lazy
    def _half_squares(self) -> Floats:
        return squared_norms(self.anchors) / 2


@dataclass(frozen=True)
class MatrixKernel:
    """Columns of the user's own matrix: similarities as they are, and a dissimilarity d as −d²/2."""

    name: str
    width: int
    anchors: Ints

    def anchored(self, X: Reals, rows: Ints) -> Self:
        """Return this kernel with these training rows as its anchors."""
        return replace(self, anchors=rows)

    def __call__(self, X: Reals) -> Floats:
        K = X[:, self.anchors].astype(np.float64, copy=False)
        return K if self.name == "precomputed" else -0.5 * K * K


Kernel = VectorKernel | MatrixKernel


def fit_kernels(X: Reals, options: Options) -> list[Kernel]:
    """Return the kernels to choose from for these training rows, with no anchors yet."""
    if options.kernel in MATRIX_KERNELS:
        if X.min() == X.max():
            raise ConstantKernelError("constant kernel: every entry is the same, so nothing tells the classes apart")
        return [MatrixKernel(options.kernel, len(X), np.empty(0, np.int64))]
    if options.kernel != "auto":
        return [VectorKernel.fit(options.kernel, X, options.gamma)]
    rbf = VectorKernel.fit("rbf", X, options.gamma)
    return [rbf, replace(rbf, name="sigmoid")]


def read_kernel(tree: Tree) -> Kernel:
    """Rebuild a kernel from its saved fields."""
    name = checks.choice("kernel", tree["name"], (*VECTOR_KERNELS, *MATRIX_KERNELS))
    if name in MATRIX_KERNELS:
        columns = array_at(tree, "anchors", np.int64, None)
        checks.integer("the first anchor", columns.min(), 0, columns.max())
        return MatrixKernel(name, checks.integer("width", tree["width"], columns.max() + 1, 2**31), columns)
    mean = array_at(tree, "mean", np.float64, None)
    deviation = array_at(tree, "deviation", np.float64, len(mean))
    anchors = array_at(tree, "anchors", np.float64, None, len(mean))
    return VectorKernel(name, float(tree["gamma"]), mean, deviation, anchors)


def blocks(count: int, width: int) -> Iterator[slice]:
    """Cut `count` rows into blocks that stay in cache, yet are tall enough for a fast matrix product."""
    step = max(128, _BLOCK_VALUES // width)
    return (slice(start, start + step) for start in range(0, count, step))
