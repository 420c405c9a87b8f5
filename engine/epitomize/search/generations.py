"""The loop that `genetic` and `mimic` share: score a generation, and replace all but its fittest with offspring."""

from typing import Protocol

import numpy as np

from epitomize.compiled import Floats, Ints, kernel
from epitomize.search.draws import Generator
from epitomize.search.landscape import Landscape, compiled_by_type, evaluate
from epitomize.search.run import Run


class Breeder(Protocol):
    """A named tuple of settings, whose method Numba compiles as it does a landscape's."""

    def offspring(self, generator: Generator, states: Ints, fitness: Floats, ranking: Ints) -> Ints:
        """Return new states, or none to end the search. They replace the last rows in `ranking`, which it may reorder.

        `ranking` lists the rows of `states` from the fittest down. Ties go to the newer, so that plateaus are crossed.
        """


def evolve(run: Run, breeder: Breeder) -> None:
    """Run generations until a budget or the breeder ends them. The first is the start and random states."""
    size, loop = run.options.population, run.problem.compiled(_evolve)
    states = np.vstack([run.start, run.random_states(size - 1)])
    fitness, queue, scored = np.full(size, run.start_fitness), np.arange(size), 1
    population = run.landscape, run.generator, breeder, states, fitness, queue
    while scored and run.allowance:
        made, scored = loop(*population, scored, run.allowance, run.bar)
        run.spend(made)
        latest = queue[scored - 1]
        run.offer(states[latest], float(fitness[latest]))


def _evolve(
    landscape: Landscape,
    generator: Generator,
    breeder: Breeder,
    states: Ints,
    fitness: Floats,
    queue: Ints,
    scored: int,
    count: int,
    record: float,
) -> tuple[int, int]:
    """Make `count` evaluations, or stop at a fitness above `record`. Return how many were made, and the new `scored`.

    The first `scored` rows in `queue` have their fitness, and 0 means that the breeder has ended.
    It changes all three arrays.
    """
    for made in range(count):
        if scored == len(queue):
            scored = _renew(breeder, generator, states, fitness, queue)
        if scored == len(queue):
            return made, 0
        row = queue[scored]
        fitness[row] = evaluate(landscape, states[row])
        scored += 1
        if fitness[row] > record:
            return made + 1, scored
    return count, scored


@kernel
def _renew(breeder: Breeder, generator: Generator, states: Ints, fitness: Floats, queue: Ints) -> int:
    """Put the survivors first in `queue` and offspring in the other rows of `states`. Return how many survive."""
    rows, keys = queue.copy(), np.empty(len(queue))
    for place in range(len(rows)):
        keys[place] = fitness[rows[place]]
    for place, rank in enumerate(np.argsort(keys, kind="mergesort")):
        queue[len(queue) - 1 - place] = rows[rank]
    children = offspring(breeder, generator, states, fitness, queue)
    survivors = len(queue) - len(children)
    for child in range(len(children)):
        for position in range(children.shape[1]):
            states[queue[survivors + child], position] = children[child, position]
    return survivors


@compiled_by_type
def offspring(breeder: Breeder, generator: Generator, states: Ints, fitness: Floats, ranking: Ints) -> Ints:
    return breeder.offspring(generator, states, fitness, ranking)
