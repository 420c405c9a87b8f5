"""The k points that best represent a stream of vectors, in one pass and bounded memory."""

import importlib
from typing import TYPE_CHECKING, Any

from epitomize.errors import (
    ConflictError,
    EpitomizeError,
    InvalidInputError,
    NumericalError,
    SnapshotError,
    UnknownPointError,
)
from epitomize.settings import Settings

if TYPE_CHECKING:
    from epitomize.batch import Batch
    from epitomize.classification.estimator import IKSVMClassifier
    from epitomize.estimator import ExemplarSelector
    from epitomize.points import Points
    from epitomize.scores import Scores
    from epitomize.selection import select
    from epitomize.summarizer import Summarizer
    from epitomize.summary import Summary

# These load on first use: Numba and scikit-learn are slow to import, and a client needs only the errors.
_HOMES = {
    "Batch": "batch",
    "ExemplarSelector": "estimator",
    "IKSVMClassifier": "classification.estimator",
    "Points": "points",
    "Scores": "scores",
    "Summarizer": "summarizer",
    "Summary": "summary",
    "select": "selection",
}

__all__ = [
    "Batch",
    "ConflictError",
    "EpitomizeError",
    "ExemplarSelector",
    "IKSVMClassifier",
    "InvalidInputError",
    "NumericalError",
    "Points",
    "Scores",
    "Settings",
    "SnapshotError",
    "Summarizer",
    "Summary",
    "UnknownPointError",
    "select",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'epitomize' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"epitomize.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
