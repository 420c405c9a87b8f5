"""MIMIC (De Bonet, Isbell and Viola 1997), with a Chow-Liu tree where the paper has a chain."""

from typing import NamedTuple

import numpy as np

from epitomize.compiled import Floats, Ints, kernel
from epitomize.sample import scramble
from epitomize.search.chow_liu import draw_from, fit_tree
from epitomize.search.draws import Generator, below, uniform
from epitomize.search.generations import evolve
from epitomize.search.run import Run

_FLAT_GENERATIONS = 10


def mimic(run: Run) -> None:
    """Keep the fittest samples, fit a tree of dependencies to them, and draw the next generation from it.

    A heuristic. New samples compete with the kept ones, so the threshold for being kept only rises. It ends early when
    ten generations in a row have no variety in fitness, since there is then nothing to select.
    """
    problem = run.problem
    evolve(run, _Sampling(run.options.kept, problem.values, problem.distinct, np.zeros(1, dtype=np.int64)))


class _Sampling(NamedTuple):
    kept: int
    values: int
    distinct: bool
    flat: Ints  # how many generations in a row had no variety

    def offspring(self, generator: Generator, states: Ints, fitness: Floats, ranking: Ints) -> Ints:
        self.flat[0] = self.flat[0] + 1 if fitness[ranking[0]] == fitness[ranking[-1]] else 0
        kept = _fittest(states, ranking, self.kept, self.values, self.distinct)
        count = len(states) - len(kept) if self.flat[0] < _FLAT_GENERATIONS else 0
        noise = min(1 / states.shape[1], 0.5)  # a sample has about one position that is drawn blindly
        if self.distinct:
            return _draw_sets(generator, kept, self.values, noise, count)
        return draw_from(fit_tree(kept, np.full(self.values, 1 / self.values), noise), generator, count)


@kernel
def _fittest(states: Ints, ranking: Ints, most: int, values: int, distinct: bool) -> Ints:
    """Return the `most` best states that differ, and move their rows to the front of `ranking`."""
    kept, count, hashes = np.empty((most, states.shape[1]), dtype=np.int64), 0, set()
    for place, row in enumerate(ranking):
        digest = np.uint64(0)
        for position, value in enumerate(states[row]):
            kept[count, position] = value
            digest += scramble(np.uint64(value if distinct else value + position * values))
        hashes.add(digest)
        if len(hashes) > count:
            ranking[count], ranking[place] = row, ranking[count]
            count += 1
            if count == most:
                break
    return kept[:count]


@kernel
def _draw_sets(generator: Generator, kept: Ints, values: int, noise: float, count: int) -> Ints:
    """Model a set as one bit for each value, and bring each sample to the right size."""
    length, members, frequency = kept.shape[1], np.zeros((len(kept), values), dtype=np.int64), np.zeros(values)
    for row in range(len(kept)):
        for value in kept[row]:
            members[row, value] = 1
            frequency[value] += 1 / len(kept)
    tree = fit_tree(members, np.array([1 - length / values, length / values]), noise)
    return _resize(generator, draw_from(tree, generator, count), kept, frequency)


@kernel
def _resize(generator: Generator, drawn: Ints, kept: Ints, frequency: Floats) -> Ints:
    """Return each row of bits in `drawn` as a set of exactly the right size, changing `drawn`.

    A row that is short gains members of the `kept` sets; one that is long loses its rarer values first.
    """
    length, held = kept.shape[1], np.empty(drawn.shape[1], dtype=np.int64)
    samples = np.empty((len(drawn), length), dtype=np.int64)
    for row in range(len(samples)):
        size = 0
        for value in range(drawn.shape[1]):
            if drawn[row, value]:
                held[size] = value
                size += 1
        while size < length:
            value = kept[below(generator, len(kept)), below(generator, length)]
            if not drawn[row, value]:
                drawn[row, value], held[size] = 1, value
                size += 1
        while size > length:
            place = below(generator, size)
            if uniform(generator) > 0.9 * frequency[held[place]]:
                size -= 1
                held[place] = held[size]
        for position in range(length):
            samples[row, position] = held[position]
    return samples
