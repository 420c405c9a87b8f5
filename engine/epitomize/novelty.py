"""How unusual a point is, by the distance to its near neighbours in the sample."""

import numpy as np

from epitomize.compiled import Floats, Reals, kernel
from epitomize.distances import centre_of, squared_distance, squared_norms

MIN_POINTS = 100
_NEIGHBOUR = 20
_MOST_RANKED = 8192
_TILE_VALUES = 1 << 17


class Novelty:
    """Ranks a point's distance to its 20th neighbour in the sample among the sample's own such distances.

    The exemplars play no part: log-det makes exemplars of anomalies, and later ones would then look familiar.
    """

    def __init__(self, ground: Floats, count: int) -> None:
        self._ground, self._rank = ground, min(_NEIGHBOUR, len(ground) // 4)
        self._ready = count >= MIN_POINTS and self._rank > 0
        # A sampled point is its own first neighbour.
        ranked = ground[:: len(ground) // _MOST_RANKED + 1].copy()
        self._usual = np.sort(neighbour_distances(ranked, ground, self._rank + 1)) if self._ready else np.empty(0)

    def of(self, coordinates: Floats) -> Floats:
        """Return a novelty from 0 to 1 for each row."""
        if not self._ready:
            return np.full(len(coordinates), np.nan)
        squared, usual = neighbour_distances(coordinates, self._ground, self._rank), self._usual
        # Points beyond every sampled one share the last step, in order of distance.
        beyond = 1 - np.sqrt(np.divide(usual[-1], squared, out=np.ones(len(squared)), where=squared > usual[-1]))
        return (np.searchsorted(usual, squared) + beyond) / (len(usual) + 1)


def neighbour_distances(queries: Floats, targets: Floats, rank: int) -> Floats:
    """Return the exact squared distance from each query to its `rank`-th nearest target, a tile at a time."""
    centre = centre_of(targets)
    centred = targets - centre
    target_norms, squared = squared_norms(centred), np.empty(len(queries))
    step = max(128, _TILE_VALUES // sum(targets.shape))
    for start in range(0, len(queries), step):
        part = slice(start, start + step)
        tile = queries[part] - centre
        _search(tile @ centred.T, squared_norms(tile), target_norms, queries[part], targets, rank, squared[part])
    return squared


@kernel
def _search(
    products: Floats, norms: Reals, target_norms: Reals, queries: Floats, targets: Floats, rank: int, squared: Floats
) -> None:
    """Fill `squared`. Products rule targets out, and those that rounding leaves in doubt are measured.

    The targets are dealt into lanes. The lanes' least bounds give a cutoff, and only the lanes within it are searched.
    """
    count, error = len(targets), 1e-15 * (queries.shape[1] + 8)
    lanes = min(count, 3 * rank + 4)
    least, best = np.empty(lanes), np.empty(rank)
    for i in range(len(queries)):
        bounds = products[i]
        for j in range(count):
            bounds[j] = (1.0 - error) * (norms[i] + target_norms[j]) - 2.0 * bounds[j]
        cutoff = _rank_of_lanes(bounds, least, rank)
        cutoff += 8.0 * error * (norms[i] + abs(cutoff))
        for place in range(rank):
            best[place] = np.inf
        for lane in range(lanes):
            for j in range(lane, count if least[lane] <= cutoff else 0, lanes):
                # Which of two all but equal neighbours counts is of no matter.
                if bounds[j] <= cutoff and max(bounds[j], 0.0) < (1.0 - 1e-9) * best[rank - 1]:
                    _insert(best, squared_distance(queries, i, targets, j))
        squared[i] = best[rank - 1]


@kernel
def _rank_of_lanes(values: Floats, least: Floats, rank: int) -> float:
    """Fill `least` with each lane's least value, and return the `rank`-th least of those."""
    lanes = len(least)
    for lane in range(lanes):
        least[lane] = values[lane]
    for start in range(lanes, len(values), lanes):
        part = values[start : start + lanes]
        for lane in range(len(part)):
            least[lane] = part[lane] if part[lane] < least[lane] else least[lane]
    answer = -np.inf
    for lane in range(lanes):
        below = 0
        for other in range(lanes):
            below += least[other] < least[lane]
        answer = least[lane] if below < rank and least[lane] > answer else answer
    return answer


@kernel
def _insert(best: Floats, value: float) -> None:
    """Put a value in its place in the ascending `best`, if it has one. The last entry drops out."""
    place = len(best) - 1
    if value < best[place]:
        while place > 0 and best[place - 1] > value:
            best[place], place = best[place - 1], place - 1
        best[place] = value
