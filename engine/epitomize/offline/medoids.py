"""Choosing for coverage: lazy greedy, and medoid steps that improve on it."""

import numpy as np

from epitomize.compiled import Floats, Ints, Reals
from epitomize.distances import distinct_rows, squared_norms
from epitomize.neighbours import nearest
from epitomize.objectives.coverage import Coverage
from epitomize.offline.costs import Costs
from epitomize.offline.greedy import NO_DRAWS

_FIRST_BATCH = 32
_MEDOID_STEPS = 8


def coverage_greedy(
    coverage: Coverage, candidates: Floats, k: int, *, given: int = 0, draws: Ints = NO_DRAWS
) -> tuple[Ints, Floats]:
    """Pick up to k distinct candidates, and return them with their gains. Arguments are as for `logdet_greedy`.

    Stale gains are computed again in batches, by matrix product. Time is at most O(k · candidates · ground · d).
    """
    costs = Costs(coverage, candidates)
    current: Reals = np.minimum(coverage.start / coverage.unit, 1e37).astype(costs.dtype)
    bounds = np.full(len(candidates), -np.inf)
    bounds[_eligible(coverage, candidates, given)] = np.inf
    picks: list[int] = []
    totals = [coverage.empty_cost / coverage.unit]
    while len(picks) < k and len(rows := np.flatnonzero(bounds > -np.inf)):
        if (picks or coverage.known is not None) and costs.too_coarse(totals[-1]):
            costs, bounds[rows] = Costs(coverage, candidates, precise=True), np.inf
            current = coverage.costs(candidates[picks]) / coverage.unit
            totals[-1] = float(current.sum())
        if rows[0] >= given and len(draws) and len(drawn := np.intersect1d(rows, draws[len(picks)])):
            rows = drawn
        if rows[0] < given:
            pick = rows[0]
        elif picks or coverage.known is not None:
            costs.thin(current, len(picks))
            pick = _best(costs, current, bounds, rows)
        else:
            pick = rows[_first_highest(-costs.totals()[rows])]
        picks.append(pick)
        bounds[pick] = -np.inf
        np.minimum(current, costs.of(pick), out=current)
        totals.append(float(current.sum(dtype=np.float64)))
    return np.array(picks, dtype=np.int64), -np.diff(totals)


def move_to_medoids(coverage: Coverage, candidates: Floats, picks: Ints, pins: int) -> Ints:
    """Move each pick to the candidate nearest the mean of the ground points that it serves, until none moves.

    No step lowers the value. The first `pins` picks stay.
    """
    picks, ground = picks.copy(), coverage.ground
    eligible = _eligible(coverage, candidates, 0)
    for _ in range(_MEDOID_STEPS if len(picks) > pins and len(ground) else 0):
        owners, squared = nearest(ground, candidates[picks])
        owners[squared > coverage.start] = -1
        order = np.argsort(owners, kind="stable")
        slots, starts = np.unique(owners[order], return_index=True)
        means = np.array([ground[group].mean(axis=0) for group in np.split(order, starts[1:])])
        slots, means = slots[slots >= pins], means[slots >= pins]
        targets, reached = nearest(means, candidates[eligible] if len(eligible) < len(candidates) else candidates)
        closer = reached < (1 - 1e-9) * squared_norms(means - candidates[picks[slots]])
        moved = False
        for slot, target in zip(slots[closer], eligible[targets[closer]], strict=True):
            if target not in picks:
                picks[slot], moved = target, True
        if not moved:
            break
    return picks


def _eligible(coverage: Coverage, candidates: Floats, given: int) -> Ints:
    """Return the first copy of each candidate, less those that are known already."""
    rows = distinct_rows(candidates)
    return rows if coverage.known is None else rows[(rows < given) | coverage.is_new(candidates[rows])]


def _best(costs: Costs, current: Reals, bounds: Floats, rows: Ints) -> int:
    """Return the row that saves most, refreshing `bounds` from the highest down until no stale one can win."""
    stale, batch, highest = rows, _FIRST_BATCH, -np.inf
    while len(stale):
        order = np.argpartition(-bounds[stale], min(batch, len(stale) - 1))
        fresh, stale = stale[order[:batch]], stale[order[batch:]]
        bounds[fresh] = costs.savings(fresh, current)
        highest = max(highest, bounds[fresh].max())
        stale, batch = stale[bounds[stale] >= highest * (1 - 1e-9)], 2 * batch
    return int(rows[_first_highest(bounds[rows])])


def _first_highest(scores: Floats) -> int:
    """Return the first of the highest scores, so that rounding does not break a tie."""
    highest = scores.max()
    return int(np.argmax(scores >= highest - 1e-9 * abs(highest)))
