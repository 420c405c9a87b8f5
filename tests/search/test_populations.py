import itertools

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.metrics import mutual_info_score

from epitomize.search import FunctionProblem, draws, optimize
from epitomize.search.chow_liu import draw_from, fit_tree
from epitomize.search.genetic import breed, pick_parent

PARENTS = [0, 0, 0, 1, 1, 2, 5, 5, 7]


def planted(values, rows=3000):
    """Each variable follows its parent 80% of the time."""
    random = np.random.default_rng(0)
    samples = random.integers(values, size=(rows, len(PARENTS)))
    for child, parent in list(enumerate(PARENTS))[1:]:
        follows = random.random(rows) < 0.8
        samples[follows, child] = (samples[follows, parent] + 1) % values
    return samples


def fit(samples, values, noise=0.0):
    return fit_tree(samples, np.full(values, 1 / values), noise)


@pytest.mark.parametrize("fitness", [(-1.0, -4.0), (-1.0, 2.0), (0.0, 0.0), (0.0, -np.inf)])
def test_the_fitter_parent_is_never_less_likely(fitness):
    generator = draws.seeded(0)
    first = np.mean([pick_parent(generator, np.array(fitness)) == 0 for _ in range(4000)])
    assert first == pytest.approx(0.5 + 0.375 * np.sign(fitness[0] - fitness[1]), abs=0.03)


def test_children_of_sets_are_sets_of_the_same_size():
    generator, parents, children = draws.seeded(0), np.empty((6, 5), int), np.empty((500, 5), int)
    draws.randomize(generator, parents, 7, True)
    breed(generator, parents, np.zeros(6), children, 7, True, 0.5)
    assert all(len(set(child)) == 5 and set(child) <= set(range(7)) for child in [*parents, *children])


@pytest.mark.parametrize("mutation", [0.0, 0.1, 1.0])
def test_mutation_changes_its_share_of_positions(mutation):
    children = np.empty((500, 40), int)
    breed(draws.seeded(0), np.ones((2, 40), int), np.zeros(2), children, 3, False, mutation)
    shares = np.bincount(children.ravel(), minlength=3) / children.size
    assert shares == pytest.approx([mutation / 2, 1 - mutation, mutation / 2], abs=0.01)


def test_crossover_mixes_two_parents():
    children = np.empty((500, 40), int)
    breed(draws.seeded(0), np.repeat([[0], [1]], 40, axis=1), np.zeros(2), children, 2, False, 0.0)
    assert np.mean(children.min(axis=1) < children.max(axis=1)) == pytest.approx(0.5, abs=0.07)


def test_random_sets_are_uniform():
    states = np.empty((10_000, 2), int)
    draws.randomize(draws.seeded(0), states, 5, True)
    assert np.unique(np.sort(states), axis=0, return_counts=True)[1] == pytest.approx([1000] * 10, rel=0.1)


@pytest.mark.parametrize("values", [2, 4])
def test_a_planted_tree_is_recovered_and_its_samples_keep_the_dependencies(values):
    tree = fit(planted(values), values)
    assert tree.parents.tolist() == PARENTS
    samples = draw_from(tree, draws.seeded(0), 5000)
    follows = (samples == (samples[:, PARENTS] + 1) % values).mean(axis=0)[1:]
    assert follows == pytest.approx(0.8 + 0.2 / values, abs=0.03)


def test_the_tree_spans_the_most_mutual_information():
    samples = np.random.default_rng(1).integers(3, size=(150, 8))
    information = np.zeros((8, 8))
    for a, b in itertools.permutations(range(8), 2):
        information[a, b] = mutual_info_score(samples[:, a], samples[:, b])
    tree = fit(samples, 3)
    assert information[range(8), tree.parents].sum() == pytest.approx(-minimum_spanning_tree(-information).sum())
    assert all(tree.parents[variable] in tree.order[: place + 1] for place, variable in enumerate(tree.order))


def test_samples_with_no_variety_give_a_tree_in_which_no_value_dies():
    samples = draw_from(fit(np.tile([0, 2, 1], (30, 1)), 3, noise=0.3), draws.seeded(0), 5000)
    assert (samples == [0, 2, 1]).mean(axis=0) == pytest.approx(0.8, abs=0.03)


def test_mimic_ends_on_a_population_with_no_variety():
    result = optimize(FunctionProblem(lambda state: 7.0, 12), "mimic", population=20, max_evaluations=10**12)
    assert (result.stopped, result.value, result.evaluations) == ("finished", 7.0, 19 + 9 * 18)
