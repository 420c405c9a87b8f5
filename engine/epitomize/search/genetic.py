"""A genetic algorithm: tournaments, crossover, mutation and elitism."""

from typing import NamedTuple

import numpy as np

from epitomize.compiled import Floats, Ints, kernel
from epitomize.search.draws import Generator, below, holds, uniform
from epitomize.search.generations import evolve
from epitomize.search.run import Run

_TOURNAMENT = 3


def genetic(run: Run) -> None:
    """Keep the fittest share of each generation, and replace the rest with children.

    A heuristic. Parents win tournaments, which depend on the order of fitness alone, and so not on its sign or units.
    """
    problem, options = run.problem, run.options
    mutation = 1 / problem.length if options.mutation is None else options.mutation
    evolve(run, _Mating(options.kept, problem.values, problem.distinct, mutation))


class _Mating(NamedTuple):
    elite: int
    values: int
    distinct: bool
    mutation: float

    def offspring(self, generator: Generator, states: Ints, fitness: Floats, ranking: Ints) -> Ints:
        children = np.empty((len(states) - self.elite, states.shape[1]), dtype=np.int64)
        breed(generator, states, fitness, children, self.values, self.distinct, self.mutation)
        return children


@kernel
def pick_parent(generator: Generator, fitness: Floats) -> int:
    """Return the fittest of a few random rows."""
    winner = below(generator, len(fitness))
    for _ in range(_TOURNAMENT - 1):
        rival = below(generator, len(fitness))
        if fitness[rival] > fitness[winner]:
            winner = rival
    return winner


@kernel
def breed(
    generator: Generator, states: Ints, fitness: Floats, children: Ints, values: int, distinct: bool, mutation: float
) -> None:
    """Overwrite each row of `children`. In a set, a value that the child holds already is not taken again."""
    length = states.shape[1]
    for row in range(len(children)):
        child, mother, father = children[row], pick_parent(generator, fitness), pick_parent(generator, fitness)
        for position in range(length):
            child[position] = states[mother, position]
        _cross(generator, child, states[father], distinct)
        position = _gap(generator, mutation, length)
        while position < length:
            value = below(generator, values - 1)
            value += value >= child[position]
            if not (distinct and holds(child, value)):
                child[position] = value
            position += 1 + _gap(generator, mutation, length)


@kernel
def _cross(generator: Generator, child: Ints, father: Ints, distinct: bool) -> None:
    """Give `child` the father's values from a random cut on, or, as often, at each position on the toss of a coin."""
    one_cut = uniform(generator) < 0.5
    for position in range(below(generator, len(child)) if one_cut else 0, len(child)):
        value = father[position]
        taken = value != child[position] and (one_cut or uniform(generator) < 0.5)
        if taken and not (distinct and holds(child, value)):
            child[position] = value


@kernel
def _gap(generator: Generator, mutation: float, length: int) -> int:
    """Draw how many positions pass before the next one mutates, up to `length`."""
    gap = np.log1p(-uniform(generator)) / np.log1p(-mutation)
    return int(gap) if 0 <= gap < length else length
