"""IKSVMClassifier as users call it."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_blobs, make_circles
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

from epitomize import IKSVMClassifier, InvalidInputError
from epitomize.classification.options import METHODS, Options
from epitomize.classification.splits import folds
from epitomize.classification.training import held_out_accuracy

IRIS, SPECIES = load_iris(return_X_y=True)
NAMES = np.array(["setosa", "versicolor", "virginica"])[SPECIES]
MANHATTAN = cdist(IRIS, IRIS, "cityblock")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kernel", ["auto", "precomputed"])
def test_scikit_learn_accepts_it(kernel):
    statuses = {result["status"] for result in check_estimator(IKSVMClassifier(kernel))}
    assert statuses <= {"passed", "skipped"}


def test_pipeline_and_grid_search():
    pipeline = make_pipeline(MinMaxScaler(), IKSVMClassifier("rbf"))
    assert GridSearchCV(pipeline, {"iksvmclassifier__C": [1, 4]}, cv=3).fit(IRIS, NAMES).best_score_ > 0.9
    grid = {"method": ["two_phase", "clip"], "energy": np.array([0.9, 1]), "tune": np.array([False])}
    search = GridSearchCV(IKSVMClassifier("precomputed_dissimilarity"), grid, cv=3, error_score="raise")
    assert search.fit(MANHATTAN, NAMES).best_score_ > 0.9
    assert search.predict(MANHATTAN[:1]).tolist() == ["setosa"]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_many_classes_and_text_labels(method):
    model = IKSVMClassifier("precomputed_dissimilarity", method).fit(MANHATTAN[::2, ::2], NAMES[::2])
    scores = model.decision_function(MANHATTAN[1::2, ::2])
    assert model.classes_[scores.argmax(axis=1)].tolist() == model.predict(MANHATTAN[1::2, ::2]).tolist()
    assert model.score(MANHATTAN[1::2, ::2], NAMES[1::2]) > 0.8


def test_above_a_hundred_classes_each_has_one_decision():
    X, y = make_blobs(330, 20, centers=110, cluster_std=0.2, random_state=0)
    model = IKSVMClassifier("rbf", C=64).fit(X, y)
    assert model.model_.weights.shape == (330, 110)
    assert model.score(X + 0.1, y) == 1


def test_auto_takes_the_kernel_that_validates_better():
    assert IKSVMClassifier().fit(*make_circles(100, noise=0.05, factor=0.5, random_state=0)).kernel_ == "rbf"
    y = np.arange(60) % 2
    X = np.random.default_rng(0).normal(size=(60, 30)) + y[:, None]
    assert IKSVMClassifier(gamma=3.0).fit(X, y).kernel_ == "sigmoid"  # so narrow an rbf sees no neighbours


def test_tuning_agrees_with_a_plain_search():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(50, 4))
    y, K = X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=50) > 0, np.tanh((X @ X.T - 0.5) / 2)
    cv, ranked = StratifiedKFold(5, shuffle=True, random_state=0), []
    for row, energy in enumerate([0.5, 0.8, 0.9, 0.95, 0.99, 1]):
        for column, C in enumerate([1 / 16, 1 / 4, 1, 4, 16, 64]):
            wrong = (cross_val_predict(IKSVMClassifier("precomputed", C=C, energy=energy), K, y, cv=cv) != y).sum()
            ranked.append((wrong, abs(row - 3) + abs(column - 3), energy, C))
    tuned = IKSVMClassifier("precomputed", tune=True).fit(K, y)
    assert (tuned.energy_, tuned.C_) == min(ranked)[2:] != (0.95, 4)
    assert IKSVMClassifier("precomputed", tune=True, C=3).fit(K, y).C_ == 3


def test_with_one_row_a_class_the_defaults_stand():
    model = IKSVMClassifier(tune=True).fit([[0.0], [1.0], [5.0]], ["a", "b", "c"])
    assert (model.kernel_, model.energy_, model.C_) == ("rbf", 0.95, 4)
    assert model.predict([[0.0], [4.0]]).tolist() == ["a", "c"]


def test_a_fold_without_variety_is_passed_over():
    X, y = np.eye(10, 1), np.arange(10) // 5
    assert IKSVMClassifier().fit(X, y).predict([[1.0], [0.0]]).tolist() == [0, 1]


def test_stray_labels_always_train():
    labels = np.repeat([0, 1, 2, 3], [50, 50, 2, 1])
    parts = list(folds(labels, 400, 0))
    assert sorted(np.concatenate([test for _, test in parts])) == list(range(100))
    assert [np.bincount(labels[train]).tolist() for train, _ in parts] == [[40, 40, 2, 1]] * 5


@pytest.mark.parametrize(("kernel", "X"), [("auto", IRIS), ("precomputed_dissimilarity", MANHATTAN)])
def test_held_out_accuracy_is_that_of_cross_validation(kernel, X):
    cv = StratifiedKFold(5, shuffle=True, random_state=0)
    expected = np.mean(cross_val_predict(IKSVMClassifier(kernel), X, SPECIES, cv=cv) == SPECIES)
    assert held_out_accuracy(X, SPECIES, Options(kernel), lambda: None) == (pytest.approx(expected), 150)


def test_units_offsets_constant_columns_and_types_do_not_matter():
    X = IRIS.astype(np.float32)
    expected = IKSVMClassifier("rbf", tol=1e-7).fit(X, NAMES).decision_function(X)
    moved = np.column_stack([X * [1e-14, 1, 1e9, 1] + [0, 1.7e6, 0, 0], np.full(150, 0.1)])
    for same in moved, X.astype(float), pd.DataFrame(X, columns=list("abcd")):
        np.testing.assert_allclose(
            IKSVMClassifier("rbf", tol=1e-7).fit(same, NAMES).decision_function(same), expected, atol=1e-5
        )


def test_a_matrix_is_made_symmetric_and_left_unchanged():
    lopsided = MANHATTAN + np.triu(MANHATTAN)
    given = lopsided.copy()
    models = [IKSVMClassifier("precomputed_dissimilarity", tol=1e-7).fit(D, NAMES) for D in (given, 1.5 * MANHATTAN)]
    np.testing.assert_allclose(*(model.decision_function(given) for model in models), atol=1e-5)
    np.testing.assert_array_equal(given, lopsided)


def spoiled(matrix, value):
    matrix = matrix.copy()
    matrix[7, 2] = value
    return matrix


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({}, IRIS, np.zeros(150), "only one class"),
        ({}, IRIS, SPECIES[1:], r"\[150, 149\]"),
        ({}, IRIS, IRIS[:, 0], "continuous"),
        ({}, IRIS, ["a", None] * 75, "mix text with other values"),
        ({}, [[1, 2], [3]], [0, 1], "inhomogeneous"),
        ({}, spoiled(IRIS, np.nan), SPECIES, "row 7, column 2 is NaN"),
        ({}, spoiled(IRIS, -np.inf).astype(np.float32), SPECIES, "row 7, column 2 is -inf"),
        ({}, spoiled(IRIS, 1e200), SPECIES, "at most 1e"),
        ({}, np.full((150, 3), 0.1), SPECIES, "every training row is the same"),
        ({}, MANHATTAN, SPECIES, "'precomputed' for similarities or 'precomputed_dissimilarity'"),
        ({"kernel": "precomputed"}, IRIS, SPECIES, "square; got 150 rows of 4 columns"),
        ({"kernel": "precomputed"}, np.full((150, 150), 3.0), SPECIES, "constant kernel"),
        ({"kernel": "precomputed_dissimilarity"}, spoiled(MANHATTAN, -1), SPECIES, "row 7, column 2 is -1"),
        ({"kernel": "precomputed", "method": "clip"}, -np.eye(150), SPECIES, "no positive eigenvalue"),
        ({"kernel": "poly"}, IRIS, SPECIES, "kernel must be one of"),
        ({"method": "tp"}, IRIS, SPECIES, "method must be one of"),
        ({"C": 0}, IRIS, SPECIES, "C must be"),
        ({"energy": 95}, IRIS, SPECIES, "energy must be"),
        ({"tune": "no"}, IRIS, SPECIES, "tune must be"),
    ],
)
def test_bad_training_input_is_named_and_changes_nothing(options, X, y, message):
    model = IKSVMClassifier("rbf").fit(IRIS[:, :2], NAMES)
    before = model.predict(IRIS[:, :2]).tolist()
    with pytest.raises(InvalidInputError, match=message):
        model.set_params(**{"kernel": "auto", **options}).fit(X, y)
    assert model.predict(IRIS[:, :2]).tolist() == before


@pytest.mark.parametrize(
    ("X", "message"),
    [(MANHATTAN[:, 1:], "149 features"), (spoiled(MANHATTAN, np.nan), "NaN"), (spoiled(MANHATTAN, -2), "0 or more")],
)
def test_bad_rows_to_classify_are_named(X, message):
    with pytest.raises(InvalidInputError, match=message):
        IKSVMClassifier("precomputed_dissimilarity").fit(MANHATTAN, NAMES).predict(X)
