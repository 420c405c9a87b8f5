"""Each method against what the algebra says it must equal, worked out here by other means."""

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer, StandardScaler
from sklearn.svm import SVC, LinearSVC

from epitomize import IKSVMClassifier
from epitomize.classification.corrections import correct
from epitomize.classification.direct import constrained_ridge, dc_rounds, one_norm
from epitomize.classification.kernels import fit_kernels
from epitomize.classification.options import Options
from epitomize.classification.solvers import Problem
from epitomize.classification.spectrum import Spectrum

ROWS = np.random.default_rng(0).normal(size=(90, 5)) * [1, 2, 3, 4, 5] + 10
X, X_NEW = ROWS[:60], ROWS[60:]
STANDARD, STANDARD_NEW = StandardScaler().fit(X).transform(X), StandardScaler().fit(X).transform(X_NEW)
Y = np.where(STANDARD[:, 0] * STANDARD[:, 1] + STANDARD[:, 2] > 0, 1.0, -1.0)
K, R = np.tanh(STANDARD @ STANDARD.T - 0.5), np.tanh(STANDARD_NEW @ STANDARD.T - 0.5)


def centred(K, R):
    centerer = KernelCenterer().fit(K)
    scale = np.abs(np.linalg.eigvalsh(centerer.transform(K))).mean()
    return centerer.transform(K) / scale, centerer.transform(R) / scale, scale


KC, RC, _ = centred(K, R)
VALUES, VECTORS = np.linalg.eigh(KC)
VALUES[np.abs(VALUES) < 1e-10] = 0


def composed(values):
    return VECTORS * values @ VECTORS.T


def decisions(K=K, R=R, y=Y, kernel="precomputed", **options):
    return IKSVMClassifier(kernel, tol=1e-9, **options).fit(K, y).decision_function(R)


def svm(train, test, C=4):
    return SVC(kernel="precomputed", C=C, tol=1e-9).fit(train, Y).decision_function(test)


def features(K, R, components=None):
    spectrum = Spectrum.of(K)
    projection = correct("two_phase", spectrum, components or spectrum.rank).projection(spectrum)
    weights, offset = spectrum.uncentre(projection)
    return R @ weights + offset


def similarities(name, train, test):
    kernel = fit_kernels(train, Options(name))[0].anchored(train, np.arange(len(train)))
    return kernel(train), kernel(test)


def assert_close(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def test_the_kernel_of_these_tests_is_indefinite():
    assert -VALUES[VALUES < 0].sum() > 0.1 * np.abs(VALUES).sum()


def test_kernels_follow_their_formulas():
    products = STANDARD_NEW @ STANDARD.T
    assert_close(similarities("linear", X, X_NEW)[1], products, 1e-12)
    assert_close(similarities("sigmoid", X, X_NEW)[1], np.tanh((products - 0.5) / 5), 1e-12)
    assert_close(similarities("rbf", X, X_NEW)[1], rbf_kernel(STANDARD_NEW, STANDARD, gamma=1 / 5), 1e-12)
    assert_close(decisions(X, X_NEW, kernel="sigmoid", gamma=1.0), decisions())


def test_training_rows_project_to_their_scores():
    spectrum, Z = Spectrum.of(K), features(K, K)
    values = spectrum.values[: spectrum.rank]
    assert_close(np.sort(spectrum.values), VALUES, 1e-8)
    assert_close(Z, spectrum.vectors[:, : spectrum.rank] * np.sqrt(np.abs(values)), 1e-8)
    assert_close(Z.mean(axis=0), 0, 1e-8)
    assert_close(Z.T @ Z, np.diag(np.abs(values)), 1e-8)
    assert_close(Z * np.sign(values) @ Z.T, KC, 1e-8)
    assert_close(np.square(Z).sum(axis=1).mean(), 1, 1e-8)


def test_two_phase_flip_and_esvm_agree():
    values, vectors = np.linalg.eigh(KC * np.outer(Y, Y))
    dual = SVC(kernel="precomputed", C=4, tol=1e-9).fit(vectors * np.abs(values) @ vectors.T * np.outer(Y, Y), Y)
    alphas = np.zeros(len(Y))
    alphas[dual.support_] = np.abs(dual.dual_coef_[0])
    esvm = RC @ (Y * (vectors * np.sign(values) @ vectors.T @ alphas)) + dual.intercept_
    assert_close(decisions(energy=1), esvm)
    assert_close(decisions(method="flip"), esvm)
    assert_close(decisions(method="esvm"), esvm)
    assert np.abs(svm(composed(np.abs(VALUES)), RC) - esvm).max() > 0.5


@pytest.mark.parametrize("method", ["two_phase", "clip", "flip", "shift", "plain"])
def test_a_semidefinite_kernel_gives_an_ordinary_svm(method):
    K, R = rbf_kernel(STANDARD), rbf_kernel(STANDARD_NEW, STANDARD)
    assert_close(decisions(K, R, method=method, energy=1), svm(K, R, C=4 / centred(K, R)[2]))


def test_a_semidefinite_kernel_gives_an_ordinary_svm_for_many_classes():
    y = np.digitize(STANDARD[:, 0], [-0.7, 0, 0.7])
    K, R = rbf_kernel(STANDARD), rbf_kernel(STANDARD_NEW, STANDARD)
    ordinary = SVC(kernel="precomputed", C=4 / centred(K, R)[2], tol=1e-9).fit(K, y)
    assert_close(decisions(K, R, y, energy=1), ordinary.decision_function(R))


def test_corrections_of_an_indefinite_kernel():
    positive, h = VALUES > 0, np.square(VALUES).mean()
    assert_close(decisions(method="clip"), svm(composed(VALUES * positive), RC @ composed(positive)))
    assert_close(decisions(method="shift"), svm(KC - VALUES.min() * np.eye(len(Y)), RC))
    assert_close(decisions(method="square"), svm(KC @ KC / h, RC @ KC / h))


def test_linear_kernel_and_euclidean_distances_give_pca_scores():
    K, R = similarities("linear", X, X_NEW)
    scores = PCA().fit(STANDARD).transform(STANDARD_NEW) / np.sqrt(centred(K, R)[2])
    distances = similarities("precomputed_dissimilarity", cdist(STANDARD, STANDARD), cdist(STANDARD_NEW, STANDARD))
    for T in features(K, R), features(*distances):
        assert_close(T * np.sign(T[0] * scores[0]), scores, 1e-8)


def test_units_sign_order_and_other_rows_do_not_matter():
    expected, order = decisions(), np.random.default_rng(1).permutation(len(Y))
    assert_close(decisions(7 * K + 3, 7 * R + 3), expected)
    assert_close(decisions(-K, -R), expected)
    assert_close(decisions(K[np.ix_(order, order)], R[:, order], Y[order]), expected)
    assert_close(decisions(K, R[3:4]), expected[3:4], 1e-8)


def test_the_folded_model_is_a_linear_svm_on_the_features():
    model = IKSVMClassifier("precomputed", tol=1e-9).fit(K, Y)
    held = np.cumsum(np.sort(np.abs(VALUES))[::-1]) / np.abs(VALUES).sum()
    kept = int((held < 0.95).sum()) + 1
    linear = SVC(kernel="linear", C=4, tol=1e-9).fit(features(K, K, kept), Y)
    assert model.spectrum_.components == kept
    assert_close(model.decision_function(R), linear.decision_function(features(K, R, kept)))
    assert_close(decisions(n_components=kept, energy=0.5), model.decision_function(R), 1e-12)


def test_with_every_row_a_landmark_the_features_are_the_exact_ones():
    rows, options = np.arange(len(Y)), Options("precomputed", tol=1e-9)
    solver = Problem(K, (Y > 0).astype(int), options, rows, lambda: None).solver(fit_kernels(K, options)[0], rows)
    linear = LinearSVC(C=4, dual=False, tol=1e-12).fit(features(K, K), Y)
    assert_close(solver.solve(1.0, 4.0).scores(R)[:, 1], linear.decision_function(features(K, R)))


def test_one_norm_reaches_the_optimum_of_the_dual_program():
    weights, bias = one_norm(Spectrum.of(K), Y, 4.0, lambda: None)
    hinge = np.maximum(1 - Y * (KC @ weights + bias), 0).sum()
    ones = np.ones(len(Y))
    dual = linprog(-ones, A_ub=KC * np.outer(Y, Y), b_ub=ones, A_eq=[Y], b_eq=[0], bounds=(0, 4))
    assert (Y * weights).min() >= -1e-9
    assert_close((Y * weights).sum() + 4 * hinge, -dual.fun)
    assert_close(decisions(method="one_norm"), RC @ weights + bias)


def test_dc_never_rises():
    spectrum, values = Spectrum.of(K), [len(Y) / 2]
    for point in dc_rounds(spectrum, Y, 4.0):
        weights = spectrum.vectors[:, : spectrum.rank] @ point[:-1]
        slack = np.maximum(1 - Y * (KC @ weights + point[-1]), 0)
        values.append(weights @ KC @ weights / 8 + slack @ slack / 2)
    assert len(values) > 3
    assert np.diff(values).max() <= 1e-9
    assert values[-1] >= 0
    assert_close(decisions(method="dc"), RC @ weights + point[-1])


def test_krein_has_its_spread_and_contains_ridge_regression():
    assert_close((decisions(K, K, method="krein") - Y.mean()).std(), 0.9 * Y.std())
    targets, flipped = Y - Y.mean(), np.abs(VALUES)
    spread = np.linalg.norm(targets @ VECTORS * flipped / (flipped + 1)) / np.sqrt(len(Y))
    ridge = KernelRidge(alpha=1, kernel="precomputed").fit(composed(flipped), targets)
    weights = constrained_ridge(Spectrum.of(K), targets, 1.0, spread)
    assert_close(RC @ weights, ridge.predict(RC @ composed(np.sign(VALUES))))


def test_krein_has_its_spread_when_the_targets_miss_the_leading_component():
    spectrum = Spectrum.of(K)
    weights = constrained_ridge(spectrum, 1e-3 * spectrum.vectors[:, 5], 1.0, 0.7)
    assert_close((KC @ weights).std(), 0.7)


def test_a_star_is_not_euclidean():
    D = np.array([[0.0, 1, 1, 1], [1, 0, 2, 2], [1, 2, 0, 2], [1, 2, 2, 0]])
    report = IKSVMClassifier("precomputed_dissimilarity").fit(D, [0, 0, 1, 1]).spectrum_
    assert_close(Spectrum.of(-0.5 * D**2).scale, 1.0625, 1e-12)
    assert_close(report.eigenvalues * 1.0625, [2, 2, -0.25], 1e-12)
    assert (report.components, report.negative_components) == (3, 1)
    assert_close(report.negative_share, 0.25 / 4.25, 1e-12)


def test_catcortex_gives_the_figures_of_an_independent_implementation(data_folder):
    with np.load(data_folder / "iksvm" / "catcortex.npz") as archive:
        D, y = archive["D"].astype(float), np.where(np.isin(archive["y"], np.unique(archive["y"])[:2]), 1, -1)
    train, test = np.split(np.random.RandomState(0).permutation(65), [32])
    model = IKSVMClassifier("precomputed_dissimilarity", C=1, tol=1e-9).fit(D[np.ix_(train, train)], y[train])
    assert train[:5].tolist() == [45, 29, 43, 62, 34]
    assert_close(Spectrum.of(-0.5 * D[np.ix_(train, train)] ** 2).scale, 8.888902)
    assert (model.spectrum_.components, model.spectrum_.negative_components) == (23, 6)
    assert_close(model.decision_function(D[np.ix_(test[:3], train)]), [1.200561, 0.722449, 0.560689])


def test_an_indefinite_kernel_does_not_reverse_the_labels():
    K = np.tanh(np.outer([1.0, 2.0], [1.0, 2.0]))
    assert_close(np.linalg.eigvalsh(K), [-0.090867, 1.851790], 1e-6)
    assert IKSVMClassifier("precomputed").fit(K, [1, -1]).predict(K).tolist() == [1, -1]
    assert IKSVMClassifier("precomputed", "plain").fit(K, [1, -1]).predict(K).tolist() == [-1, 1]
