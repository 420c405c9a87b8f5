"""Each row's nearest target. Float32 rules targets out, and those that it leaves in doubt are measured."""

import numpy as np
from numpy.typing import NDArray

from epitomize import tiles
from epitomize.compiled import Floats, Ints, Reals, Singles, kernel, readable
from epitomize.distances import squared_distance
from epitomize.errors import InvalidInputError
from epitomize.metric import Metric, place_row
from epitomize.vectors import Matrix

_TILE_ROWS = 128
_UNDERFLOW = np.float32(1e-30)


def nearest(queries: Matrix, targets: Floats, metric: Metric | None = None) -> tuple[Ints, Floats]:
    """Return each query's nearest target, the first of equals, and the exact squared distance to it.

    The targets are coordinates. So are the queries, unless a `metric` is given to embed them. Memory does not grow
    with queries × targets.
    """
    if not len(targets):
        raise InvalidInputError("there are no points of which one could be the nearest")
    if metric:
        return _nearest(metric.prepare(queries), metric.origin, metric.weights, targets)
    return _nearest(readable(queries), np.zeros(targets.shape[1]), np.ones(targets.shape[1]), targets)


@kernel
def _nearest(rows: Reals, origin: Floats, weights: Floats, targets: Floats) -> tuple[Ints, Floats]:
    size, width = targets.shape
    frame = tiles.frame(rows, targets, origin, weights, _rate(targets))
    doubled, target_norms = tiles.cast_members(targets, frame)
    cast, products = tiles.aligned(1, _TILE_ROWS * width)[0], tiles.aligned(1, _TILE_ROWS * size)[0]
    each = tiles.aligned(4, _TILE_ROWS)
    norms, cutoffs, close, last = each[0], each[1], each[2], each[3].view(np.int32)
    kept, point, error = np.empty(_TILE_ROWS, np.int64), np.empty((1, width)), np.float32(2.0**-23 * (width + 8))
    for factor in frame.factors:
        error = error if factor > _UNDERFLOW else np.float32(np.inf)  # Float32 rows would lose their digits.
    found, squared = np.empty(len(rows), np.int64), np.empty(len(rows))
    for start in range(0, len(rows), _TILE_ROWS):
        count = min(_TILE_ROWS, len(rows) - start)
        for i in range(count):
            kept[i] = start + i
        bounds = products[: size * tiles.pad(kept, count)].reshape(size, -1)
        tiles.products(rows, kept, frame, doubled, cast, norms, bounds)
        _narrow_down(bounds, target_norms, norms, error, cutoffs, close, last)
        for i in range(count):
            place_row(rows, start + i, origin, weights, point, 0)
            best, least = int(last[i]), squared_distance(point, 0, targets, last[i])
            for target in range(best - 1 if close[i] > 1 else -1, -1, -1):
                exact = np.inf if bounds[target, i] > cutoffs[i] else squared_distance(point, 0, targets, target)
                if exact <= least:
                    best, least = target, exact
            found[start + i], squared[start + i] = best, least
    return found, squared


@kernel
def _rate(targets: Floats) -> float:
    """Return a γ whose frame has the farthest targets about 1 apart, whatever their units."""
    reach = 0.0
    for target in range(len(targets)):
        reach = max(reach, squared_distance(targets, 0, targets, target))
    return 1.0 / reach if reach > 1e-200 else 1.0


@kernel
def _narrow_down(
    bounds: Singles,
    target_norms: Singles,
    norms: Singles,
    error: np.float32,
    cutoffs: Singles,
    close: Singles,
    last: NDArray[np.int32],
) -> None:
    """Turn products into lower bounds, and find for each row how many targets are within its cutoff, and the last."""
    size, count = bounds.shape
    for i in range(count):
        cutoffs[i], close[i], last[i] = np.inf, 0, 0
    for target in range(size):
        norm = target_norms[target]
        low, high = norm - error * norm, norm + error * norm
        for i in range(count):
            upper, bounds[target, i] = high - bounds[target, i], low - bounds[target, i]
            cutoffs[i] = upper if upper < cutoffs[i] else cutoffs[i]
    for i in range(count):
        cutoffs[i] += np.float32(2) * error * norms[i] + _UNDERFLOW
    for target in range(size):
        for i in range(count):
            within = not bounds[target, i] > cutoffs[i]
            close[i], last[i] = close[i] + np.float32(within), np.int32(target) if within else last[i]
