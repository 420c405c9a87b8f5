"""Training on more rows than the eigenproblem can take."""

import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.svm import SVC

from epitomize import IKSVMClassifier
from epitomize.classification.options import LANDMARK_METHODS, METHODS

ROWS = np.random.default_rng(0).normal(size=(30_000, 3))
SIDES = (ROWS[:, 0] * ROWS[:, 1] + 0.5 * ROWS[:, 2] > 0).astype(int)
X, Y, X_NEW, Y_NEW = ROWS[:2001], SIDES[:2001], ROWS[-1000:], SIDES[-1000:]


@pytest.mark.parametrize("landmarks", LANDMARK_METHODS)
def test_landmarks_are_as_accurate_as_an_exact_svm(landmarks):
    model = IKSVMClassifier(landmarks=landmarks, n_landmarks=64).fit(X, Y)
    assert (len(set(model.landmarks_)), model.energy_) == (64, 1)
    assert model.score(X_NEW, Y_NEW) > SVC(C=4).fit(X, Y).score(X_NEW, Y_NEW) - 0.02


def test_the_seed_decides_the_landmarks():
    first, again, other = (IKSVMClassifier("rbf", n_landmarks=16, seed=seed).fit(X, Y) for seed in (1, 1, 2))
    assert first.decision_function(X_NEW).tolist() == again.decision_function(X_NEW).tolist()
    assert set(first.landmarks_) != set(other.landmarks_)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_scales_and_keeps_a_rare_class(method):
    y = Y.copy()
    y[1234] = 2
    model = IKSVMClassifier("rbf", method, n_landmarks=100).fit(X, y)
    assert model.decision_function(X_NEW).shape == (1000, 3)
    assert model.score(X_NEW, Y_NEW) > 0.8


def test_a_large_matrix_still_takes_a_column_for_each_training_row():
    model = IKSVMClassifier("precomputed_dissimilarity", n_landmarks=100).fit(cdist(X, X) ** 0.75, Y)
    assert model.score(cdist(X_NEW, X) ** 0.75, Y_NEW) > 0.9


def test_a_glitch_in_a_row_that_is_no_landmark_spoils_nothing():
    D, new = cdist(X, X), cdist(X_NEW, X)
    model = IKSVMClassifier("precomputed_dissimilarity", landmarks="random", n_landmarks=50)
    clean = model.fit(D, Y).score(new, Y_NEW)
    row = np.setdiff1d(np.arange(len(X)), model.landmarks_)[0]
    D[row] *= 1e30
    assert model.fit(D, Y).score(new, Y_NEW) > clean - 0.02


def test_wide_rows_are_told_apart_by_their_last_columns():
    ends, y = make_blobs(2001, 8, centers=12, cluster_std=0.1, random_state=0)
    wide = np.hstack([np.zeros((len(y), 500)), ends])
    assert len(set(y[IKSVMClassifier("rbf", n_landmarks=12).fit(wide, y).landmarks_])) == 12


def test_tuning_with_landmarks():
    plain, tuned = (IKSVMClassifier("rbf", n_landmarks=40, tune=tune).fit(X, Y) for tune in (False, True))
    assert tuned.C_ > plain.C_  # the classes do not overlap, so a harder margin is better
    assert tuned.score(X_NEW, Y_NEW) > 0.97


def test_few_distinct_rows():
    corners = np.sign(ROWS[:3000, :2])
    y = corners[:, 0] == corners[:, 1]
    model = IKSVMClassifier().fit(corners, y)
    assert (len(model.landmarks_), model.score(corners, y)) == (4, 1)


def test_one_odd_row_among_copies_is_found():
    X = np.zeros((20_000, 2))
    X[[77, 15_000]] = 1
    assert IKSVMClassifier(n_landmarks=8).fit(X, X[:, 0]).predict([[0, 0], [1, 1]]).tolist() == [0, 1]


def test_memory_is_little_more_than_the_features():
    IKSVMClassifier(n_landmarks=128).fit(X, Y)  # compiles first
    tracemalloc.start()
    IKSVMClassifier(n_landmarks=128).fit(ROWS, SIDES).predict(ROWS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 4 * 128 * len(ROWS)
