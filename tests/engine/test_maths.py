"""The kernels against plain definitions, and each guarantee against brute force."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from benchmarks import baseline
from epitomize import Settings, Summarizer, select
from epitomize.compiled import readable
from epitomize.distances import exact_pairwise, pairwise
from epitomize.metric import Metric
from epitomize.neighbours import nearest
from epitomize.novelty import neighbour_distances
from epitomize.objectives import screen
from epitomize.objectives.logdet import FastIVM, to_similarities
from epitomize.ranges import Ranges
from epitomize.streaming.swap import Swap
from epitomize.streaming.thresholds import Thresholds
from tests.engine.truth import coverage, drifting, logdet, optimum, squared, streamed


def test_the_polynomial_is_as_exact_as_exp():
    distances = np.linspace(0, 40, 10_001)
    similarities = distances.copy()
    to_similarities(similarities, len(distances), 0.7, 3.0)
    np.testing.assert_allclose(similarities, 3 * np.exp(-0.7 * distances), rtol=1e-14)


@pytest.mark.parametrize("alpha", [0.01, 1, 100])
def test_fastivm_tracks_slogdet_through_many_changes(alpha):
    random = np.random.default_rng(0)
    state = FastIVM.of(random.normal(size=(5, 3)), 0.3, alpha, k=12)
    for point in random.normal(size=(500, 3)):
        if state.size < 12:
            expected = state.value + state.gain(point)
            state.add(point)
            assert state.value == pytest.approx(expected)
        elif random.random() < 0.2:
            state.remove(random.integers(12))
        else:
            state.replace(random.integers(12), point)
        assert state.value == pytest.approx(logdet(state.coordinates, 0.3, alpha), abs=1e-8)


@pytest.mark.parametrize("rank", [1, 2, 20])
@pytest.mark.parametrize("spread", [1, 1e-9])
def test_distances_are_exact_even_in_tight_clusters_far_apart(rank, spread):
    random = np.random.default_rng(0)
    points = random.normal(size=(500, 5)) * spread + random.integers(3, size=(500, 1)) * 100
    queries, targets = points[:300], points[200:]
    truth = squared(queries, targets)
    np.testing.assert_allclose(neighbour_distances(queries, targets, rank), np.sort(truth)[:, rank - 1], rtol=1e-9)
    np.testing.assert_allclose(exact_pairwise(queries, targets, False), truth, rtol=1e-14)
    np.testing.assert_allclose(
        exact_pairwise(queries[: rank * 9], queries[: rank * 9], True),
        squared(queries, queries)[: rank * 9, : rank * 9],
        rtol=1e-14,
    )
    np.testing.assert_allclose(pairwise(queries, targets), truth, rtol=1e-9)


NEAREST_CASES = {
    "plain": lambda points: points,
    "tight clusters far apart": lambda points: points * 1e-9 + np.arange(500)[:, None] % 3 * 100,
    "ties": lambda points: points.round(),
    "tiny": lambda points: points * 1e-120,
    "huge": lambda points: points * 1e90,
    "far from the origin": lambda points: points + 1.7e9,
    "one wild query and target": lambda points: points * np.where(np.arange(500) % 400 == 7, 1e60, 1)[:, None],
    "float32 sentinels": lambda points: np.where(points > 2.5, 3e38, points).astype(np.float32),
}


@pytest.mark.parametrize("width", [1, 5, 70])
@pytest.mark.parametrize("case", NEAREST_CASES)
def test_nearest_is_exact_and_takes_the_first_of_equals(case, width):
    points = NEAREST_CASES[case](np.random.default_rng(0).normal(size=(500, width)))
    queries, targets = points[:300], points[200:].astype(float)
    truth = squared(queries.astype(float), targets)
    found, distances = nearest(queries, targets)
    np.testing.assert_allclose(distances, truth.min(axis=1), rtol=1e-14)
    np.testing.assert_allclose(truth[np.arange(300), found], distances, rtol=1e-14)
    assert case != "ties" or np.array_equal(found, truth.argmin(axis=1))


def test_nearest_to_float32_rows_among_targets_that_float32_cannot_hold():
    rows = np.float32([[3e38], [-3e38], [1e30]])
    assert nearest(rows, np.array([[-1e45], [1e45 + 1e38], [-1e45], [1e45 + 2e38], [-1e45]]))[0].tolist() == [1, 0, 0]


def test_ranges_ignore_four_extremes_only_in_dense_columns():
    random = np.random.default_rng(0)
    rows = np.column_stack([random.normal(size=3000), np.arange(3000) == 77, np.full(3000, 5)])
    points = streamed(rows, 1, sample_size=3000).sample()
    ordered = np.sort(rows[:, 0])
    divisors = Ranges.empty(3).absorb(points)[0].judged_by(rows).scale(3000)[1]
    assert divisors.tolist() == [ordered[-5] - ordered[4], 1, 1]


SCREEN_CASES = {
    "plain": (1, 3, 1.0),
    "wide": (1, 300, 1.0),
    "far from the centre": (3000, 3, 1.0),
    "small alpha": (1, 3, 1e-3),
    "tiny alpha": (1, 3, 1e-6),
    "large alpha": (1, 3, 300.0),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", SCREEN_CASES)
def test_the_screen_cannot_change_a_result(case, dtype, monkeypatch):
    gap, width, alpha = SCREEN_CASES[case]
    random = np.random.default_rng(0)
    rows = (random.normal(size=(6000, width)) + gap * random.integers(3, size=(6000, 1)) + 1e4).astype(dtype)
    gamma = 0.5 / width

    screened = streamed(rows, 20, gamma=gamma, alpha=alpha).summary()
    monkeypatch.setattr(Swap, "caution", np.inf)
    assert streamed(rows, 20, gamma=gamma, alpha=alpha).summary().to_dict() == screened.to_dict()

    state = FastIVM.of(screened.vectors, gamma, alpha)
    frame = np.zeros(width), np.ones(width), state.members, gamma
    b, norms = screen.block_similarities(readable(rows), np.arange(512), *frame)
    bounds = screen.residual_bounds(state.inverse, b, norms, width, alpha)
    residuals = np.exp([2 * state.gain(row) for row in rows[:512]])
    assert (bounds >= residuals - 1e-12).all()
    assert case != "plain" or (bounds < residuals + 1e-3).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("count", [300, 20_000])
def test_greedy_picks_the_rows_of_the_plain_algorithm(seed, count):
    rows = drifting(count, width=2 + 13 * seed, seed=seed)
    gamma = 2 / rows.var(axis=0).sum()
    assert select(rows, 30, "greedy", gamma=gamma).indices.tolist() == baseline.greedy(rows, 30, gamma)


def test_greedy_takes_the_first_of_a_flood_of_copies_and_of_rows_that_all_tie():
    distinct = np.random.default_rng(0).normal(size=(40, 2))
    picks = select(np.tile(distinct, (500, 1)), 10, "greedy", gamma=0.3).indices
    assert picks.tolist() == baseline.greedy(distinct, 10, 0.3)
    assert select(np.arange(9000.0)[:, None], 5, "greedy", gamma=1e3).indices.tolist() == [0, 1, 2, 3, 4]


def test_coverage_greedy_picks_the_rows_of_the_plain_algorithm():
    rows, picks = drifting(150), []
    for _ in range(8):
        picks.append(max(range(150), key=lambda row: coverage(rows[[*picks, row]], rows)))
    assert select(rows, 8, "greedy", objective="coverage", scale="none").indices.tolist() == picks


@pytest.mark.parametrize("budget", [0, 3 << 20])
def test_coverage_gives_the_same_with_no_cache_or_a_sparse_one(monkeypatch, budget):
    cached = select(drifting(700), 30, objective="coverage")
    monkeypatch.setattr("epitomize.offline.costs._CACHE_BYTES", budget)
    assert select(drifting(700), 30, objective="coverage").ids == cached.ids


def small_instances():
    for seed in range(12):
        random = np.random.default_rng(seed)
        # Near-copies come first, which is what tempts a threshold method to fill up too early.
        yield np.vstack([random.normal(size=(6, 2)) * 0.05, random.normal(size=(6, 2)) * 2])


def sieve_winner(rows, method, k, gamma, alpha):
    """The method's own set, before any top-up."""
    settings = Settings.of(k=k, method=method, gamma=gamma, alpha=alpha)
    points = streamed(rows, 1, sample_size=len(rows)).sample()
    return Thresholds(settings, Metric.unscaled(settings, rows.shape[1])).feed(points).picks()


def test_each_guarantee_holds_against_brute_force():
    for rows in small_instances():
        best = optimum(rows, 4, lambda subset: logdet(subset, 1, 50))
        for method in "greedy", "buffered_greedy":
            assert select(rows, 4, method, gamma=1, alpha=50).value >= (1 - 1 / np.e) * best
        runs = [select(rows, 4, "stochastic_greedy", gamma=1, alpha=50, seed=seed).value for seed in range(10)]
        assert np.mean(runs) >= (1 - 1 / np.e - 0.1) * best
        for method in "sieve", "sieve++", "salsa":
            assert logdet(sieve_winner(rows, method, 4, 1, 50).vectors, 1, 50) >= (0.5 - 0.1) * best
        best = optimum(rows, 4, lambda subset, rows=rows: coverage(subset, rows))
        assert select(rows, 4, "greedy", objective="coverage", scale="none").value >= (1 - 1 / np.e) * best


@pytest.mark.parametrize("method", ["sieve", "sieve++"])
def test_shared_and_screened_sieves_equal_the_plain_algorithm(method):
    rows, k, gamma = drifting(600, width=2), 5, 0.01
    best = 0
    for goal in k * np.log(2) / 1.1 ** np.arange(26):
        members, value = [], 0
        for row in rows:
            needed = (goal / 2 - value) / (k - len(members)) if method == "sieve" else goal / (2 * k)
            if (grown := logdet([*members, row], gamma)) - value >= needed - 1e-13:
                members, value = [*members, row], grown
            if len(members) == k:
                break
        best = max(best, value)
    assert logdet(sieve_winner(rows, method, k, gamma, 1).vectors, gamma) == pytest.approx(best)


def test_three_sieves_lowers_its_threshold_only_after_its_patience():
    rows = np.random.default_rng(0).normal(size=(40_000, 2)) * 0.01
    indices = sieve_winner(rows, "three_sieves", 5, 1, 1).indices
    assert indices[0] == 0
    assert indices[1] > 10_000
    assert (indices[1] - 1) % 10_000 == 0


def test_salsa_fills_a_sieve_that_a_fixed_threshold_leaves_short():
    rows = np.random.default_rng(0).normal(size=(3000, 2))
    salsa, fixed = (logdet(sieve_winner(rows, method, 20, 0.3, 1).vectors, 0.3) for method in ("salsa", "sieve++"))
    assert salsa > fixed


def is_uniform(counts):
    return stats.chisquare(counts).pvalue > 1e-3


def test_the_sample_and_the_reservoir_are_uniform():
    rows, sampled, picked = np.arange(200.0)[:, None], Counter(), Counter()
    for seed in range(300):
        stream = streamed(rows, 4, method="reservoir", gamma=1, sample_size=20, block_size=64, seed=seed)
        sampled.update(stream.sample().indices // 10)
        picked.update(stream.summary().indices // 10)
    assert is_uniform([sampled[bin] for bin in range(20)])
    assert is_uniform([picked[bin] for bin in range(20)])


def test_the_sample_stays_uniform_through_a_merge_of_unequal_streams_with_one_seed():
    counts = np.zeros(20)
    for seed in range(200):
        stream, other = (Summarizer(1, gamma=1, sample_size=20, block_size=16, seed=seed) for _ in range(2))
        stream.add(np.zeros((30, 1)))
        other.add(np.zeros((270, 1)))
        stream.merge(other)
        stream.add(np.zeros((100, 1)))
        assert len(np.unique(stream.sample().indices)) == 20
        counts += np.bincount(stream.sample().indices // 20, minlength=20)
    assert is_uniform(counts)


@pytest.mark.parametrize("seed", range(3))
def test_the_bulk_panel_and_screening_ahead_cannot_change_a_result(seed, monkeypatch):
    random = np.random.default_rng(seed)
    rows = random.standard_t(3, size=(60_000, 6)) + np.repeat(random.normal(size=(6, 6)), 10_000, axis=0)
    rows = np.repeat(rows, np.where(np.arange(60_000) % 5000 == 0, 300, 1), axis=0)
    screened = streamed(rows, 48, gamma=0.01).to_bytes()
    monkeypatch.setattr(Swap, "caution", np.inf)
    assert streamed(rows, 48, gamma=0.01).to_bytes() == screened
