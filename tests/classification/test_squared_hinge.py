"""The linear SVM behind landmarks, against scikit-learn's solver for the same problem."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.svm import LinearSVC

from epitomize.classification.squared_hinge import squared_hinge_svm


def blobs(rows, columns, classes, spread):
    Z, y = make_blobs(rows, columns, centers=classes, cluster_std=spread, shuffle=False, random_state=0)
    return np.column_stack([Z / np.sqrt(np.square(Z).sum(axis=1).mean()), np.ones(rows)]).astype(np.float32), y


def assert_is_linear_svc(Z, y, C, tol):
    weights = squared_hinge_svm(Z, y, C, tol, lambda: None)
    linear = LinearSVC(C=C, dual=False, tol=1e-12, fit_intercept=False).fit(Z.astype(float), y)
    np.testing.assert_allclose(Z @ weights, Z @ linear.coef_.T, rtol=0, atol=max(5 * tol, 5e-4))  # float32 features


def test_many_distinct_classes():
    assert_is_linear_svc(*blobs(1500, 60, 35, spread=1), C=4, tol=1e-3)


@pytest.mark.parametrize(("classes", "C", "tol"), [(2, 4, 1e-3), (4, 4, 1e-12), (3, 1e-4, 1e-6), (3, 1e4, 1e-6)])
def test_overlapping_classes(classes, C, tol):
    assert_is_linear_svc(*blobs(6000, 12, classes, spread=12), C, tol)


def test_columns_of_very_unequal_size_reach_the_optimum():
    random = np.random.default_rng(0)
    Z = random.standard_t(3, size=(3000, 80))
    y = (Z.sum(axis=1) + 5 * random.normal(size=3000) > 0).astype(int)
    Z = (Z * np.geomspace(1e-2, 1e3, 80)).astype(np.float32)
    w, signs = squared_hinge_svm(Z, y, 4, 1e-3, lambda: None)[:, 0], 2 * y - 1
    inside = signs * (Z @ w) < 1
    rows = Z[inside].astype(float)
    best = np.linalg.solve(rows.T @ rows + np.eye(80) / 8, signs[inside] @ rows)
    np.testing.assert_allclose(Z @ w, Z @ best, rtol=0, atol=5e-3)


def test_the_loosest_tolerance_still_learns():
    Z, y = blobs(200, 5, 2, spread=1)
    assert np.array_equal(Z @ squared_hinge_svm(Z, y, 4, 1, lambda: None)[:, 0] > 0, y)


def test_a_pulse_stops_it():
    def pulse():
        raise TimeoutError

    with pytest.raises(TimeoutError):
        squared_hinge_svm(*blobs(100, 2, 2, spread=1), 4, 1e-3, pulse)
