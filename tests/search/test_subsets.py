import itertools
import json

import numpy as np
import pytest
from numba import njit
from scipy.spatial.distance import cdist

from benchmarks import baseline, datasets
from epitomize import InvalidInputError, Settings, select
from epitomize.offline.pool import Pool
from epitomize.search.landscape import move, neighbour, visit
from epitomize.search.subset_problems import CoverageSubsets, LogdetSubsets
from epitomize.settings import SEARCH_METHODS

every_method = pytest.mark.parametrize("method", SEARCH_METHODS)
LINE = np.array([[0], [0.5], [1], [2], [3.5], [4]])
LOGDET, COVERAGE = {"gamma": 0.5}, {"objective": "coverage", "scale": "none"}
either_objective = pytest.mark.parametrize("objective", [LOGDET, COVERAGE], ids=["logdet", "coverage"])


compiled_visit = njit(lambda landscape, state: visit(landscape, state))
compiled_neighbour = njit(lambda landscape, state, index: neighbour(landscape, state, index))
compiled_move = njit(lambda landscape, state, position, value: move(landscape, state, position, value))


def cloud(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 2))


def true_value(X, rows, objective, known=None):
    if "gamma" in objective:
        return baseline.value(X[list(rows)], objective["gamma"], objective.get("alpha", 1))
    unit = 2 * X.var(axis=0).sum()
    if known is None:
        return 1 - cdist(X, X[list(rows)], "sqeuclidean").min(axis=1).mean() / unit
    before, after = (cdist(X, held, "sqeuclidean").min(axis=1).mean() for held in (known, [*known, *X[list(rows)]]))
    return (before - after) / unit


def short(method):
    return {} if method in ("hill_climbing", "random_restart") else {"max_evaluations": 2000}


@every_method
@pytest.mark.parametrize("start", ["greedy", "random"])
def test_runs_repeat_and_their_curves_end_at_the_optimum(method, start):
    first, second = (select(LINE, 3, method, gamma=0.5, seed=7, start=start, **short(method)) for _ in range(2))
    assert json.dumps(first.to_dict()) == json.dumps(second.to_dict())
    assert sorted(first.vectors.ravel()) == [0, 2, 4]
    assert first.value == pytest.approx(1.035122, abs=1e-6)
    assert (np.diff(first.curve) >= 0).all()
    assert first.curve[-1] == first.value


@pytest.mark.parametrize("steps", [0, 50])
def test_annealing_returns_the_best_state_and_not_the_last(steps):
    for seed in range(10):
        options = {"start": [0, 3, 5], "temperature": 1e9, "cooling": 1, "max_evaluations": steps, "seed": seed}
        summary = select(LINE, 3, "annealing", gamma=0.5, **options)
        assert (sorted(summary.vectors.ravel()), summary.evaluations) == ([0, 2, 4], steps)


@every_method
@either_objective
@pytest.mark.parametrize("instance", range(2))
def test_19_of_20_seeds_find_the_optimum_from_a_random_start(method, objective, instance):
    X = cloud(12, instance)
    best = max(true_value(X, rows, objective) for rows in itertools.combinations(range(12), 4))
    options = {"start": "random", **objective, **short(method)}
    assert np.isclose([select(X, 4, method, seed=seed, **options).value for seed in range(20)], best).sum() >= 19


@either_objective
def test_a_climb_among_few_points_leaves_optima_that_pairs_of_swaps_cannot(objective):
    for instance in range(12):
        X = cloud(12, instance)
        best = max(true_value(X, rows, objective) for rows in itertools.combinations(range(12), 3))
        climbs = [select(X, 3, "hill_climbing", seed=seed, start="random", **objective) for seed in range(20)]
        assert [climb.value for climb in climbs] == pytest.approx([best] * 20)


@pytest.mark.parametrize(
    ("kind", "objective", "pins", "known"),
    [
        (LogdetSubsets, LOGDET, 0, None),
        (LogdetSubsets, {"gamma": 0.05, "alpha": 100}, 2, None),
        (CoverageSubsets, COVERAGE, 0, None),
        (CoverageSubsets, COVERAGE, 2, cloud(3, 9)),
    ],
)
@pytest.mark.parametrize("slots", [1, 4])
def test_incremental_values_match_fresh_ones_over_many_moves(kind, objective, pins, known, slots):
    X, random = cloud(16), np.random.default_rng(1)
    pool = Pool.of(X, Settings.of(k=slots + pins, **objective), known)
    problem = kind(Pool(pool.points, pins, pool.backdrop), np.arange(pins, 16), slots)
    landscape, state = problem.landscape(), np.arange(slots)

    def truth(slot, candidate):
        chosen = np.where(np.arange(slots) == slot, candidate, state)
        return true_value(X, [*range(pins), *(pins + chosen)], objective, known)

    assert compiled_visit(landscape, state) == pytest.approx(truth(0, 0), abs=1e-6)
    for step in range(300):
        outside = np.setdiff1d(range(problem.values), state)
        for candidate in outside[: 2 if step % 3 else 1].tolist():  # so that projections are of every age
            slot, _, fitness = compiled_neighbour(landscape, state, candidate)
            truths = [truth(each, candidate) for each in range(slots)]
            assert (truths[slot], max(truths)) == pytest.approx((fitness, fitness), abs=1e-6)
        assert compiled_neighbour(landscape, state, int(state[0]))[2] == -np.inf
        compiled_move(landscape, state, int(random.integers(slots)), int(random.choice(outside)))


@every_method
@either_objective
def test_the_default_start_is_never_worse_than_greedy(method, objective):
    X = cloud(300)
    greedy = select(X, 12, "greedy", **objective)
    for budget in 0, 3000:
        summary = select(X, 12, method, max_evaluations=budget, **objective)
        assert summary.value >= summary.greedy_value == pytest.approx(greedy.value)
        assert summary.value == pytest.approx(true_value(X, summary.indices, objective))
        assert len(set(summary.indices)) == 12


@every_method
@either_objective
def test_pins_stay_and_copies_never_share_the_summary(method, objective):
    X = np.repeat(cloud(9), 3, axis=0)
    ids = [f"row {row}" for row in range(27)]
    summary = select(X, 5, method, start="random", pinned=[4], ids=ids, **objective, **short(method))
    others = itertools.combinations(range(0, 27, 3), 4)
    assert summary.value == pytest.approx(max(true_value(X, [4, *rows], objective) for rows in others if 3 not in rows))
    assert summary.ids[0] == "row 4"
    assert all(index % 3 == 0 and index != 3 for index in summary.indices[1:])


def test_picks_complement_the_known_rows():
    X = cloud(12)
    known = X[:3]
    summary = select(X, 3, "annealing", known=known, start="random", max_evaluations=2000, **COVERAGE)
    best = max(true_value(X, rows, COVERAGE, known) for rows in itertools.combinations(range(3, 12), 3))
    assert summary.value == pytest.approx(best)


@every_method
@either_objective
@pytest.mark.parametrize(
    ("X", "pinned", "indices"),
    [(np.empty((0, 1)), None, []), ([[7], [7], [9]], None, [0, 2]), ([[1], [2], [3], [4]], [0, 1, 2], [0, 1, 2])],
)
def test_with_no_choice_to_make_nothing_is_searched(method, objective, X, pinned, indices):
    summary = select(X, 3, method, start="random", pinned=pinned, **objective)
    assert (sorted(summary.indices), summary.evaluations, summary.curve[-1]) == (indices, 0, summary.value)


def test_a_short_start_is_completed_and_copies_stand_for_each_other():
    summary = select(np.vstack([LINE, LINE]), 3, "hill_climbing", gamma=0.5, start=[7], max_evaluations=0)
    assert sorted(summary.indices) == [1, 3, 5]


@either_objective
def test_a_large_input_is_searched_on_a_shortlist_that_beats_greedy(objective, monkeypatch):
    monkeypatch.setattr("epitomize.search.shortlist.SHORTLIST_SIZE", 150)
    X = cloud(1500)
    summary = select(X, 20, "hill_climbing", pinned=[1499], **objective)
    assert summary.value == pytest.approx(true_value(X, summary.indices, objective))
    assert summary.value > 1.001 * summary.greedy_value
    assert summary.curve_evaluations[1] <= 170


def test_a_climb_ends_where_similarities_are_nearly_singular():
    grid = np.array(list(itertools.product(range(7), repeat=2)), dtype=float)
    summary = select(grid, 20, "random_restart", gamma=1e-4, alpha=1e6, max_evaluations=10**6, restarts=3)
    assert summary.stopped == "finished"
    assert summary.value == pytest.approx(baseline.value(summary.vectors, 1e-4, 1e6))


@pytest.mark.parametrize("reference", datasets.REFERENCES, ids=lambda reference: reference.name)
@pytest.mark.usefixtures("data_folder")
def test_from_a_random_start_each_method_nears_greedy_on_real_data(reference):
    X, k, gamma = reference.load()[:2000], reference.k, reference.gamma
    greedy = baseline.value(X[baseline.greedy(X, k, gamma)], gamma)
    for method, budget, share in (
        ("hill_climbing", None, 0.999),
        ("annealing", None, 0.999),
        ("genetic", 30_000, 0.98),
        ("mimic", 30_000, 0.98),
    ):
        summary = select(X, k, method, gamma=gamma, start="random", max_evaluations=budget)
        assert baseline.value(summary.vectors, gamma) >= share * greedy, method


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": "best"}, '"greedy", "random" or up to 3 indices from 0 to 5'),
        ({"start": [0, 6]}, "start"),
        ({"start": [0, 1, 2, 3]}, "start"),
        ({"restarts": 3}, "restarts does not apply to method annealing"),
        ({"steps": 3}, "max_evaluations.*got 'steps'"),
        ({"window_points": 3}, "window_points does not apply"),
        ({"method": "greedy", "max_seconds": 1}, "max_seconds"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InvalidInputError, match=message):
        select(LINE, 3, **{"method": "annealing"} | options)


def test_a_table_of_distances_that_would_not_fit_is_refused():
    with pytest.raises(InvalidInputError, match="lower k, or lower sample_size"):
        select(np.zeros((100_000, 1)), 4000, "annealing", objective="coverage")


def test_a_start_outside_the_sample_of_coverage_is_refused():
    with pytest.raises(InvalidInputError, match="not among the points that were retained"):
        select(cloud(500), 8, "annealing", objective="coverage", sample_size=10, start=range(100, 108))
