"""Choosing among a pool's candidates, as a `Problem` for each objective."""

import numpy as np

from epitomize.compiled import Ints
from epitomize.distances import pairwise
from epitomize.neighbours import nearest
from epitomize.objectives.logdet import gram
from epitomize.offline.costs import Costs
from epitomize.offline.pool import Pool
from epitomize.search.coverage_swaps import CoverageSwaps
from epitomize.search.landscape import Landscape
from epitomize.search.logdet_swaps import LogdetSwaps
from epitomize.search.problem import Problem


class _Subsets(Problem):
    """Sets of `slots` candidates, which join the pins. There is one neighbour for each candidate."""

    distinct = True
    cached = True

    def __init__(self, pool: Pool, candidates: Ints, slots: int) -> None:
        self.length, self.values = slots, len(candidates)
        self._pool = pool
        self._pins, self._candidates = pool.coordinates[: pool.pins], pool.coordinates[candidates]

    @property
    def neighbours(self) -> int:
        return self.values


class LogdetSubsets(_Subsets):
    """Subsets scored by log-det."""

    def landscape(self) -> Landscape:
        pool = self._pool
        matrix = gram(pairwise(np.vstack([self._pins, self._candidates])), pool.gamma, pool.settings.alpha or 1.0)
        return LogdetSwaps.of(matrix, pool.pins, self.length)


class CoverageSubsets(_Subsets):
    """Subsets scored by coverage."""

    def landscape(self) -> Landscape:
        coverage = self._pool.backdrop.coverage
        costs, table = Costs(coverage, self._candidates), np.empty((self.values, len(coverage.ground)), np.float32)
        for candidate in range(self.values):
            table[candidate] = costs.of(candidate)
        fallback = coverage.start
        if len(self._pins):
            fallback = np.minimum(fallback, nearest(coverage.ground, self._pins)[1])
        return CoverageSwaps.of(table, fallback / coverage.unit, coverage.empty_cost / coverage.unit, self.length)
