"""The scikit-learn face of the classifier."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from epitomize.classification.options import MATRIX_KERNELS, Options
from epitomize.classification.training import train
from epitomize.compiled import Floats
from epitomize.errors import InvalidInputError

_TYPES = [np.float64, np.float32]


class IKSVMClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A support vector machine for similarities that need not be positive semidefinite.

    The default method is TP-IKSVM (Shi, Xue and Wang, "Two-phase indefinite kernel support vector machine"): kernel PCA
    that keeps the eigenvalues of largest magnitude, whatever their sign, and then a linear SVM. The scaling, the
    defaults, more than two classes and landmarks are our additions.

    Up to 2,000 rows, training is exact, in O(n³) time and O(n²) memory. Above that, m landmarks stand for the rows in
    the first phase, and training takes O(n m²) time and 4 n m bytes.

    Parameters
    ----------
    kernel : {"auto", "sigmoid", "rbf", "linear", "precomputed", "precomputed_dissimilarity"}
        The first four take vectors, and standardize their columns; "auto" is sigmoid or rbf, whichever validates
        better. The last two take similarities or plain (not squared) distances: a square matrix to train on, and a
        column for each training row to predict from.
    method : {"two_phase", "clip", "flip", "shift", "square", "plain", "one_norm", "esvm", "dc", "krein"}
        What is done about negative eigenvalues. Above 2,000 rows, "shift", "plain", "one_norm", "dc" and "krein" learn
        from the landmarks alone, and the others from every row.
    C : float, optional
        The cost of errors, 4 by default. It does not depend on the kernel's units.
    energy : float, optional
        For "two_phase": the share of the eigenvalues' total magnitude to keep. 0.95 by default, and 1 with landmarks.
    n_components : int, optional
        For "two_phase": the number of components to keep, in place of `energy`.
    gamma : float, optional
        γ in tanh(γ (x·z − ½)) or exp(−γ ‖x − z‖²). By default 1 over the number of columns that vary.
    tol : float
        The SVM's stopping tolerance, in units of the decision. "one_norm", "dc" and "krein" do not use it.
    tune : bool
        Choose `C` and `energy`, unless given, by cross-validation.
    landmarks : {"coverage", "logdet", "random"}
        How landmarks are selected.
    n_landmarks : int
        How many, from 2 to 2,000.
    seed : int
        For folds and landmarks.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    kernel_, C_, energy_ : str, float, float
        What was used, after choosing and tuning.
    landmarks_ : ndarray or None
        The landmarks' row numbers.
    spectrum_ : SpectrumReport
        `eigenvalues`, `components`, `negative_components` and `negative_share`.

    Examples
    --------
    >>> distances = [[0, 1, 5, 9], [1, 0, 2, 5], [5, 2, 0, 1], [9, 5, 1, 0]]  # no Euclidean space has these
    >>> model = IKSVMClassifier(kernel="precomputed_dissimilarity").fit(distances, ["a", "a", "b", "b"])
    >>> model.predict([[8, 6, 1, 2]]).tolist()
    ['b']
    >>> model.spectrum_.negative_share > 0.1
    True
    """

    def __init__(
        self,
        kernel: str = Options.kernel,
        method: str = Options.method,
        *,
        C: float | None = None,
        energy: float | None = None,
        n_components: int | None = None,
        gamma: float | None = None,
        tol: float = Options.tol,
        tune: bool = Options.tune,
        landmarks: str = Options.landmarks,
        n_landmarks: int = Options.n_landmarks,
        seed: int = Options.seed,
    ) -> None:
        self.kernel = kernel
        self.method = method
        self.C = C
        self.energy = energy
        self.n_components = n_components
        self.gamma = gamma
        self.tol = tol
        self.tune = tune
        self.landmarks = landmarks
        self.n_landmarks = n_landmarks
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on the rows of X. If that fails, an earlier fit stays as it was."""
        options = Options(**self.get_params())
        with _as_invalid_input():
            rows, given = check_X_y(X, y, dtype=_TYPES, ensure_all_finite=False)  # `train` names the bad row
            if given.dtype == object and len({isinstance(label, str) for label in given}) > 1:
                raise ValueError("the labels mix text with other values, such as None; use one type")
            check_classification_targets(given)
        classes, labels = np.unique(given, return_inverse=True)
        trained = train(rows, labels, options)
        validate_data(self, X, skip_check_array=True)  # records the columns' number and names
        self.classes_: NDArray[Any] = classes
        self.model_ = trained.model
        self.kernel_ = trained.model.kernel.name
        self.C_ = trained.C
        self.energy_ = trained.energy
        self.landmarks_ = trained.landmarks
        self.spectrum_ = trained.spectrum
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return a score for each row and class; with two classes, one for each row, positive for the second."""
        scores = self._scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return each row's label."""
        best = self._scores(X).argmax(axis=1)  # first, since it checks that there is a fit
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel in MATRIX_KERNELS
        tags.input_tags.positive_only = self.kernel == "precomputed_dissimilarity"
        return tags

    def _scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        with _as_invalid_input():
            rows = validate_data(self, X, reset=False, dtype=_TYPES)
        return self.model_.scores(rows)


@contextmanager
def _as_invalid_input() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InvalidInputError(str(error)) from error
