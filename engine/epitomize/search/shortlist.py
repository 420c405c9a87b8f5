"""Which rows of a large pool a search looks at."""

import numpy as np

from epitomize.compiled import Floats, Ints, vector_kernel
from epitomize.distances import distinct_rows
from epitomize.neighbours import nearest
from epitomize.objectives.logdet import FastIVM, best_slot, project, similarities
from epitomize.offline.pool import Pool

SHORTLIST_SIZE = 2048
"""How many rows are searched, beyond the sets that the search starts from."""


def shortlist(pool: Pool, greedy: Ints, start: Ints) -> Ints:
    """Return distinct candidates in order, among them the points of both sets but no copy of a pin or a known row.

    A pool that is too large gives the rows that lead either of two rankings, both made against greedy's set.
    """
    rows = _eligible(pool, np.arange(len(pool.points)))
    if len(rows) <= SHORTLIST_SIZE + len(greedy):
        return rows
    rank = _rank_for_coverage if pool.settings.objective == "coverage" else _rank_for_logdet
    in_turn = np.argsort(-rank(pool, greedy)[rows], axis=0, kind="stable").ravel()[: 2 * SHORTLIST_SIZE]
    leaders = in_turn[np.sort(np.unique(in_turn, return_index=True)[1])][:SHORTLIST_SIZE]
    return _eligible(pool, np.unique(np.concatenate([greedy, start, rows[leaders]])))


def _eligible(pool: Pool, rows: Ints) -> Ints:
    """Thin out ordered rows, which include the pins."""
    rows = rows[distinct_rows(pool.coordinates[rows])]
    rows = rows[rows >= pool.pins]
    return rows if pool.backdrop.known is None else rows[pool.backdrop.coverage.is_new(pool.coordinates[rows])]


def _rank_for_coverage(pool: Pool, greedy: Ints) -> Floats:
    """Score each row by its nearness to an exemplar, for small corrections, and at random, for large ones."""
    squared = nearest(pool.coordinates, pool.coordinates[greedy])[1]
    return np.column_stack([-squared, np.random.default_rng(pool.settings.seed).random(len(squared))])


def _rank_for_logdet(pool: Pool, greedy: Ints) -> Floats:
    """Score each row by its best swap, for small corrections, and by its gain, for large ones."""
    state = FastIVM.of(pool.coordinates[greedy], pool.gamma, pool.settings.alpha or 1.0)
    return _swap_and_gain(state.members, state.inverse, pool.pins, pool.coordinates, state.gamma, state.alpha)


@vector_kernel
def _swap_and_gain(members: Floats, inverse: Floats, pins: int, rows: Floats, gamma: float, alpha: float) -> Floats:
    size = len(members)
    scores, b, u = np.empty((len(rows), 2)), np.empty(size), np.empty(size)
    for row in range(len(rows)):
        similarities(members, size, rows, row, gamma, alpha, b)
        scores[row, 1] = residual = project(inverse, size, b, alpha, u)
        scores[row, 0] = best_slot(inverse, pins, size, u, residual)[1]
    return scores
