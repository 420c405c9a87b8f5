"""What a user may choose about training, checked."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from epitomize import checks
from epitomize.errors import InvalidInputError

EXACT_ROWS = 2000
"""Up to this many rows, all of them enter the eigenproblem. Above it, only landmarks do."""

MATRIX_KERNELS = ("precomputed", "precomputed_dissimilarity")
VECTOR_KERNELS = ("sigmoid", "rbf", "linear")
KERNELS = ("auto", *VECTOR_KERNELS, *MATRIX_KERNELS)
FEATURE_METHODS = ("two_phase", "clip", "flip", "esvm", "square")
"""These treat training rows and new rows alike, so they can learn from rows that are not landmarks."""
METHODS = (*FEATURE_METHODS, "plain", "shift", "one_norm", "dc", "krein")
LANDMARK_METHODS = ("coverage", "logdet", "random")

Pulse = Callable[[], None]
"""Called between steps of a long computation, which it may stop by raising."""


@dataclass(frozen=True)
class Options:
    """The parameters of `IKSVMClassifier`, which describes them. Building one checks each value."""

    kernel: str = "auto"
    method: str = "two_phase"
    C: float | None = None
    energy: float | None = None
    n_components: int | None = None
    gamma: float | None = None
    tol: float = 1e-3
    tune: bool = False
    landmarks: str = "coverage"
    n_landmarks: int = 512
    seed: int = 0

    def __post_init__(self) -> None:
        checks.choice("kernel", self.kernel, KERNELS)
        checks.choice("method", self.method, METHODS)
        checks.choice("landmarks", self.landmarks, LANDMARK_METHODS)
        checks.integer("n_landmarks", self.n_landmarks, 2, EXACT_ROWS)
        checks.number("tol", self.tol, 1e-12, 1.0)
        checks.integer("seed", self.seed, 0, 2**32 - 1)
        if not isinstance(self.tune, bool | np.bool_):
            raise checks.refusal("tune", "true or false", self.tune)
        if self.n_components is not None:
            checks.integer("n_components", self.n_components, 1, 2**31)
        for name, low, high in (("C", 1e-6, 1e6), ("energy", 1e-6, 1.0), ("gamma", 1e-30, 1e30)):
            if getattr(self, name) is not None:
                checks.number(name, getattr(self, name), low, high)

    @classmethod
    def of(cls, /, **options: Any) -> Self:
        """Build options from a request, where None means the default and one that would be ignored is refused.

        The estimator does not come this way: a parameter grid crosses every value with every other.
        """
        for name in options:
            checks.choice("an option", name, [field.name for field in fields(cls)])
        self = cls(**{name: value for name, value in options.items() if value is not None})
        if self.gamma is not None and self.kernel in ("linear", *MATRIX_KERNELS):
            raise InvalidInputError(f"gamma does not apply to kernel {self.kernel}; it applies to sigmoid and rbf")
        truncations = [name for name in ("energy", "n_components") if getattr(self, name) is not None]
        if truncations and self.method != "two_phase":
            raise InvalidInputError(f"{truncations[0]} does not apply to method {self.method}; it applies to two_phase")
        if len(truncations) > 1:
            raise InvalidInputError("give energy or n_components, not both")
        return self
