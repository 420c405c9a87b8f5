"""Accuracy on public data, against figures from an independent implementation of each method."""

import numpy as np
import pytest

from benchmarks.classification import COMPARED, accuracy, halves
from epitomize import IKSVMClassifier

# In the order of COMPARED.
DEFAULTS = {
    "leukemia": [95.0, 95.3, 95.3, 95.3, 95.3, 95.3, 93.9, 95.0, 93.9],
    "allaml": [95.0, 95.8, 95.8, 95.8, 95.8, 93.1, 92.5, 95.0, 93.1],
    "colon": [75.5, 69.0, 77.7, 76.5, 67.4, 65.8, 74.2, 73.5, 77.4],
    "prostate_ge": [90.2, 72.4, 87.3, 88.8, 75.7, 78.8, 87.3, 81.0, 88.6],
    "tox_171": [98.6, 98.8, 99.1, 99.0, 98.1, 93.0, 96.0, 95.6, 95.5],
    "catcortex": [90.0, 87.3, 93.6, 90.3, 90.3, 93.6, 91.2, 84.5, 94.2],
    "protein": [99.8, 99.8, 99.8, 99.8, 99.8, 99.8, 100.0, 99.8, 100.0],
    "newsgroups": [84.3, 84.6, 84.2, 82.7, 85.1, 85.8, 84.0, 84.9, 86.5],
    "woodyplants50": [92.5, 79.3, 91.6, 90.7, 85.8, 89.7, 91.2, 90.9, 92.5],
}
TUNED = {"colon": [75.5, 70.0], "prostate_ge": [88.0, 76.9], "catcortex": [90.3, 90.6]}
ALL_CLASSES = {"tox_171": 84.8, "catcortex": 82.7, "protein": 99.4, "newsgroups": 72.5, "woodyplants50": 91.6}

pytestmark = pytest.mark.usefixtures("data_folder")


@pytest.mark.parametrize("name", DEFAULTS)
def test_every_method_with_its_defaults(name):
    kernel, splits = halves(name)
    measured = [accuracy(IKSVMClassifier(kernel, method), splits) for method in COMPARED]
    np.testing.assert_allclose(measured, DEFAULTS[name], atol=1)


@pytest.mark.parametrize("name", TUNED)
def test_tuned(name):
    kernel, splits = halves(name)
    measured = [accuracy(IKSVMClassifier(kernel, method, tune=True), splits) for method in ("two_phase", "plain")]
    np.testing.assert_allclose(measured, TUNED[name], atol=2)


@pytest.mark.parametrize("name", ALL_CLASSES)
def test_the_original_classes(name):
    kernel, splits = halves(name, binary=False)
    assert accuracy(IKSVMClassifier(kernel), splits) == pytest.approx(ALL_CLASSES[name], abs=1)
