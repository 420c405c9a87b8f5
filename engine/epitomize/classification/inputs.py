"""Checks on the rows and labels that are trained on or classified."""

import numpy as np

from epitomize.classification.options import MATRIX_KERNELS, Options
from epitomize.compiled import Ints, Reals
from epitomize.errors import InvalidInputError
from epitomize.settings import MAX_MAGNITUDE


class ConstantKernelError(InvalidInputError):
    """All similarities are alike. In a validation fold this only means that the fold has nothing to say."""


def check_training(X: Reals, labels: Ints, options: Options) -> None:
    """Refuse training input that can be seen to be wrong before any work is done."""
    rows, columns = X.shape
    check_values(X, options.kernel)
    if options.kernel in MATRIX_KERNELS and rows != columns:
        raise InvalidInputError(f"a precomputed matrix must be square; got {rows:,} rows of {columns:,} columns")
    if len(labels) != rows:
        raise InvalidInputError(f"there are {len(labels):,} labels for {rows:,} rows; give one label for each row")
    if not labels.any():
        raise InvalidInputError("the labels hold only one class; training needs at least two")
    if options.kernel == "auto" and rows == columns and np.abs(X - X.T).max() <= 1e-6 * np.abs(X).max():
        raise InvalidInputError(
            "the rows form a square symmetric matrix, which is seldom a table of vectors: use kernel 'precomputed' for "
            "similarities or 'precomputed_dissimilarity' for distances; if they are vectors, use 'rbf' or 'sigmoid'"
        )


def check_values(X: Reals, kernel: str) -> None:
    """Refuse NaN, infinity, overflowing values and negative dissimilarities, naming the first."""
    low = 0.0 if kernel == "precomputed_dissimilarity" else -MAX_MAGNITUDE
    if not X.size or (low <= float(X.min()) and float(X.max()) <= MAX_MAGNITUDE):
        return
    allowed = (np.float64(low) <= X) & (np.float64(MAX_MAGNITUDE) >= X)
    row, column = np.unravel_index(allowed.argmin(), X.shape)
    value = float(X[row, column])
    place = f"row {row}, column {column} is {'NaN' if np.isnan(value) else value}"
    if -MAX_MAGNITUDE <= value < 0:
        raise InvalidInputError(f"Negative values in data: {place}, but a dissimilarity must be 0 or more")
    raise InvalidInputError(f"{place}; values must be finite, and at most {MAX_MAGNITUDE:g} in size")
