"""The summarizer as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from epitomize.batch import Batch
from epitomize.compiled import Floats, Ints
from epitomize.distances import pairwise
from epitomize.neighbours import nearest
from epitomize.summarizer import Summarizer
from epitomize.summary import Summary


class ExemplarSelector(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Select k exemplars in one pass; predict the nearest, or transform rows into their distances to each.

    The parameters are the settings of `Summarizer`.

    Attributes
    ----------
    summarizer_ : the stream, which `partial_fit` continues
    summary_ : its summary, whose order the labels and the output columns follow

    Examples
    --------
    >>> ExemplarSelector(k=2).fit([[0.0], [0.1], [9.0]]).predict([[8.0], [1.0]]).tolist()
    [1, 0]
    """

    def __init__(
        self,
        k: int = 50,
        *,
        objective: str = "logdet",
        method: str = "swap",
        gamma: float | None = None,
        alpha: float | None = None,
        scale: str | None = None,
        epsilon: float | None = None,
        window_points: int | None = None,
        sample_size: int | None = None,
        seed: int = 0,
    ) -> None:
        self.k = k
        self.objective = objective
        self.method = method
        self.gamma = gamma
        self.alpha = alpha
        self.scale = scale
        self.epsilon = epsilon
        self.window_points = window_points
        self.sample_size = sample_size
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Summarize `X`, forgetting any earlier rows."""
        return self._add(Summarizer(**self.get_params()), X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows to those seen so far."""
        return self._add(self.summarizer_, X) if hasattr(self, "summarizer_") else self.fit(X)

    def predict(self, X: Any) -> Ints:
        """Return the place in `summary_` of each row's nearest exemplar."""
        return nearest(*self._coordinates(X))[0]

    def transform(self, X: Any) -> Floats:
        """Return each row's distance to each exemplar, after scaling."""
        return np.sqrt(pairwise(*self._coordinates(X)))

    @property
    def summary_(self) -> Summary:
        """The summary of the rows so far."""
        return self.summarizer_.summary()

    @property
    def _n_features_out(self) -> int:
        return len(self.summary_)

    def _add(self, summarizer: Summarizer, X: Any) -> Self:
        summarizer.add(validate_data(self, X, reset=not summarizer.seen))
        self.summarizer_: Summarizer = summarizer
        return self

    def _coordinates(self, X: Any) -> tuple[Floats, Floats]:
        check_is_fitted(self, "summarizer_")
        batch, summary = Batch.of(validate_data(self, X, reset=False)), self.summary_
        batch.check_directions(self.summarizer_.settings)
        metric = self.summarizer_.metric()
        return metric.embed(batch.vectors), metric.embed(summary.vectors)
