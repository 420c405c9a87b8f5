import itertools
import math
import subprocess
import sys
import time

import numpy as np
import pytest
from numba import njit

from epitomize import InvalidInputError, NumericalError
from epitomize.search import FourPeaks, FunctionProblem, Knapsack, MaxKColoring, optimize
from epitomize.search.run import Run
from epitomize.settings import SEARCH_METHODS

every_method = pytest.mark.parametrize("method", SEARCH_METHODS)

RANDOM = np.random.default_rng(0)
WEIGHTS, VALUES = RANDOM.uniform(1, 9, size=(2, 10))
CAPACITY = 0.4 * WEIGHTS.sum()
EDGES = RANDOM.choice(list(itertools.combinations(range(7), 2)), 16, replace=False).tolist()


def peaks(state):
    text = "".join(map(str, state))
    ones, zeros = len(text) - len(text.lstrip("1")), len(text) - len(text.rstrip("0"))
    return max(ones, zeros) + (len(text) if min(ones, zeros) > 1 else 0)


def load(state):
    return VALUES @ state if WEIGHTS @ state <= CAPACITY else CAPACITY - WEIGHTS @ state


def coloring(state):
    return sum(state[a] != state[b] for a, b in EDGES)


CLASSICS = {
    "four_peaks": (FourPeaks(8), peaks),
    "knapsack": (Knapsack(WEIGHTS, VALUES, CAPACITY), load),
    "coloring": (MaxKColoring(EDGES, 3), coloring),
}
every_classic = pytest.mark.parametrize(("problem", "fitness"), CLASSICS.values(), ids=CLASSICS)


def optimum(problem, fitness):
    return max(map(fitness, itertools.product(range(problem.values), repeat=problem.length)))


@every_method
@every_classic
def test_the_result_is_consistent_and_repeatable(method, problem, fitness):
    result, again = (optimize(problem, method, seed=3, max_evaluations=700) for _ in range(2))
    assert result.to_dict() == again.to_dict()
    assert result.value == pytest.approx(fitness(result.state))
    assert 0 < result.evaluations <= 700
    assert (np.diff(result.curve) >= 0).all()
    assert (np.diff(result.curve_evaluations) >= 0).all()
    assert (result.curve[-1], result.curve_evaluations[-1]) == (result.value, result.evaluations)


@every_method
@pytest.mark.parametrize("name", ["four_peaks", "coloring"])
def test_incremental_scores_lead_the_same_way_as_a_python_function(method, name):
    problem, fitness = CLASSICS[name]
    plain = FunctionProblem(fitness, problem.length, problem.values)
    options = {"seed": 1, "max_evaluations": 900}
    assert optimize(problem, method, **options).to_dict() == optimize(plain, method, **options).to_dict()


@every_method
def test_the_speed_of_the_machine_does_not_change_the_result(method, monkeypatch):
    problem = CLASSICS["knapsack"][0]
    fast = optimize(problem, method, max_evaluations=900)
    monkeypatch.setattr("epitomize.search.run._STRIDE_SECONDS", 0)
    assert optimize(problem, method, max_evaluations=900).to_dict() == fast.to_dict()


@pytest.mark.parametrize("method", SEARCH_METHODS[1:])
def test_a_search_on_a_tiny_problem_seldom_returns_to_python_and_the_gil(method, monkeypatch):
    returns, spend = [], Run.spend
    monkeypatch.setattr("epitomize.search.run._STRIDE_SECONDS", 1e9)
    monkeypatch.setattr(Run, "spend", lambda run, made: returns.append(spend(run, made)))
    assert optimize(CLASSICS["knapsack"][0], method, max_evaluations=100_000).evaluations == 100_000
    assert len(returns) < 50


@pytest.mark.parametrize("method", SEARCH_METHODS[1:])
@every_classic
def test_19_of_20_seeds_find_the_optimum(method, problem, fitness):
    budget = {"max_evaluations": 5000} if method in ("genetic", "mimic") else {}
    values = [optimize(problem, method, seed=seed, **budget).value for seed in range(20)]
    assert np.isclose(values, optimum(problem, fitness)).sum() >= 19


@every_classic
def test_a_climb_ends_where_no_move_or_pair_of_moves_is_better(problem, fitness):
    for seed in range(5):
        result = optimize(problem, "hill_climbing", seed=seed)
        assert result.stopped == "finished"
        for positions in itertools.combinations(range(problem.length), 2):
            for values in itertools.product(range(problem.values), repeat=2):
                state = result.state.copy()
                state[list(positions)] = values
                assert fitness(state) <= result.value + 1e-9


def test_a_climb_takes_the_best_neighbour_first():
    problem = FunctionProblem(lambda state: state @ [1, 4, 2], 3)
    assert optimize(problem, "hill_climbing", start=[0, 0, 0]).curve.tolist() == [0, 4, 6, 7, 7]


@every_method
def test_the_best_state_ever_seen_is_returned_and_every_call_is_counted(method):
    table, seen = np.random.default_rng(1).normal(size=3**6) - 5, []

    def rugged(state):
        seen.append(table[state @ 3 ** np.arange(6)])
        state[:] = -1  # a careless function must not harm the search
        return seen[-1]

    result = optimize(FunctionProblem(rugged, 6, 3), method, max_evaluations=400)
    assert result.value == max(seen)
    assert result.evaluations == len(seen) - 2  # the start, and the final check


@every_method
def test_seeds_differ(method):
    curves = {tuple(optimize(FourPeaks(60), method, seed=seed, max_evaluations=900).state) for seed in range(3)}
    assert len(curves) == 3


def test_annealing_accepts_a_loss_with_the_metropolis_probability():
    visits = []

    def step(state):
        visits.append(state[0])
        return -float(state[0])

    optimize(FunctionProblem(step, 1), temperature=1.0, cooling=1.0, max_evaluations=20_000)
    # Each proposal of 0 comes from a stay at 1, which follows an accepted proposal of 1.
    assert visits.count(0) / visits.count(1) == pytest.approx(math.exp(-1), abs=0.015)


def test_annealing_cools_by_the_given_factor():
    visits = []
    problem = FunctionProblem(lambda state: visits.append(state[0]) or -float(state[0]), 1)
    optimize(problem, temperature=1e6, cooling=0.9, start=[0], max_evaluations=400)
    assert visits[:60] == [0, 1] * 30  # T is above 1,000
    assert set(visits[170:-1]) == {1}  # T is below 0.02


@pytest.mark.parametrize("scale", [2.0**-30, 2.0**30])
def test_annealing_calibrates_itself_to_the_units_of_fitness(scale):
    weights, values = np.random.default_rng(2).integers(1, 50, size=(2, 40))
    plain, scaled = (optimize(Knapsack(weights * unit, values * unit, 400 * unit)) for unit in (1, scale))
    assert scaled.state.tolist() == plain.state.tolist()


@every_method
def test_forbidden_states_are_left_behind(method):
    problem = FunctionProblem(lambda state: -math.inf if state[0] else state.sum(), 5)
    assert optimize(problem, method, start=[1, 0, 0, 0, 0], max_evaluations=2000).state.tolist() == [0, 1, 1, 1, 1]


@every_method
def test_no_evaluations_return_the_start(method):
    result = optimize(FourPeaks(4), method, start=[1, 1, 0, 1], max_evaluations=0)
    assert (result.state.tolist(), result.value, result.evaluations) == ([1, 1, 0, 1], 2, 0)


@every_method
def test_the_clock_stops_a_slow_function(method):
    problem = FunctionProblem(lambda state: time.sleep(0.005) or state.sum(), 500)
    result = optimize(problem, method, max_seconds=0.05)
    assert result.stopped == "max_seconds"
    assert result.evaluations <= 20


@every_method
def test_cancelling_returns_the_best_so_far_and_progress_rises(method):
    shares = []
    options = {"max_evaluations": 10**12, "progress": shares.append, "cancel": lambda: len(shares) == 3}
    result = optimize(FourPeaks(3000), method, **options)
    assert (result.stopped, result.value) == ("cancelled", result.curve[-1])
    assert 0 == shares[0] < shares[1] < shares[2] == result.evaluations / 10**12


def test_default_budgets():
    assert optimize(FourPeaks(10)).evaluations == 100_000
    calls = []
    optimize(FunctionProblem(lambda state: calls.append(0) or 0.0, 300), "random_restart")
    assert len(calls) == 21 * 301 + 1


def test_a_long_curve_is_thinned_but_keeps_its_ends():
    result = optimize(Knapsack(np.ones(3000), np.ones(3000), 3000), start=np.zeros(3000, dtype=int))
    assert len(result.curve) == len(result.curve_evaluations) <= 1000
    assert (result.curve[0], result.curve[-1]) == (0, result.value)
    assert result.value > 2900


def test_a_jitted_function_gives_the_same_run_as_its_source():
    def bowl(state):
        return -abs(state[0] - 3) - abs(state[1] - state[0])

    compiled, plain = (optimize(FunctionProblem(f, 2, 9), max_evaluations=500) for f in (njit(bowl), bowl))
    assert compiled.to_dict() == plain.to_dict()
    assert compiled.state.tolist() == [3, 3]


def test_a_second_process_compiles_nothing():
    for method in SEARCH_METHODS:
        optimize(FourPeaks(9), method, max_evaluations=500)
    script = f"""
from numba.core import event
from epitomize.search import FourPeaks, optimize
with event.install_recorder("numba:compile") as compiles:
    for method in {SEARCH_METHODS}:
        optimize(FourPeaks(9), method, max_evaluations=500)
print(len(compiles.buffer))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "0"


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_fitness_that_cannot_be_ranked_is_an_error(bad):
    with pytest.raises(NumericalError, match="NaN or"):
        optimize(FunctionProblem(lambda state: bad, 3))


def test_a_functions_own_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        optimize(FunctionProblem(lambda state: 1 / int(state[0]), 3))


def test_weights_that_fit_but_for_rounding_fit():
    assert optimize(Knapsack([0.1, 0.2], [1, 1], 0.3)).value == 2


def test_a_repeated_edge_counts_once():
    assert optimize(MaxKColoring([[0, 1], [1, 0], [0, 1], [1, 3]], 2)).value == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: optimize(FourPeaks(4), "tabu"), "method must be one of hill_climbing"),
        (lambda: optimize(FourPeaks(4), steps=5), "one of max_evaluations.*'steps'"),
        (lambda: optimize(FourPeaks(4), "genetic", cooling=0.5), "cooling does not apply to method genetic"),
        (lambda: optimize(FourPeaks(4), cooling=1.5), "cooling must be a number from 0 to 1"),
        (lambda: optimize(FourPeaks(4), max_seconds=math.nan), "max_seconds"),
        (lambda: optimize(FourPeaks(4), max_evaluations=-1), "max_evaluations"),
        (lambda: optimize(FourPeaks(4), seed=-1), "seed"),
        (lambda: optimize(FourPeaks(2), start=[0, 2]), "2 integers from 0 to 1"),
        (lambda: optimize(FourPeaks(2), start=[0.5, 1]), "start"),
        (lambda: optimize(FourPeaks(2), start=[[0], 1]), "start"),
        (lambda: optimize(FourPeaks(2), start="greedy"), "start"),
        (lambda: optimize(FourPeaks(10**5), "genetic", population=1000), "population .* from 4 to 167"),
        (lambda: optimize(FourPeaks(10**5), "mimic"), "mimic cannot fit"),
        (lambda: optimize(FunctionProblem(sum, 2, 5000), "mimic"), "mimic cannot fit"),
        (lambda: optimize(sum), "FunctionProblem"),
        (lambda: FourPeaks(10**12), "length"),
        (lambda: FourPeaks("9"), "length"),
        (lambda: Knapsack([1, math.nan], [1, 1], 1), r"weights\[1\]"),
        (lambda: Knapsack([1], [1, 1], 1), "one entry per weight"),
        (lambda: Knapsack(None, [1], 1), "weights"),
        (lambda: MaxKColoring([[0, 0]], 2), r"edges\[0\]"),
        (lambda: MaxKColoring([[0, 10**12]], 2), "edges"),
        (lambda: MaxKColoring([], 2), "edges"),
        (lambda: MaxKColoring([[0, 1]], 1), "colors"),
    ],
)
def test_bad_arguments_are_refused_by_name(call, message):
    with pytest.raises(InvalidInputError, match=message):
        call()
