"""Squared Euclidean distances: exact for a pair or a few, and by matrix product for many."""

import numpy as np

from epitomize.compiled import Floats, Ints, Reals, kernel, vector_kernel

_CENTRE_ROWS = 9

_Four = tuple[float, float, float, float]


@vector_kernel
def squared_distance(rows: Floats, i: int, others: Floats, j: int) -> float:
    """Return ‖rows[i] − others[j]‖² from exact differences, so that it is 0 only for equal rows."""
    total = 0.0
    for column in range(rows.shape[1]):
        difference = rows[i, column] - others[j, column]
        total += difference * difference
    return total


@vector_kernel
def squared_distances(rows: Floats, count: int, others: Floats, j: int, squared: Floats) -> None:
    """Fill `squared` with the exact squared distances from the first `count` rows to others[j]."""
    # Four rows at a time share the loop's overhead, which would otherwise be most of the cost.
    for first in range(0, count, 4):
        (a, b, c, d), totals = four_rows(first, count), (0.0, 0.0, 0.0, 0.0)
        for column in range(rows.shape[1]):
            four = rows[a, column], rows[b, column], rows[c, column], rows[d, column]
            totals = add_squares(totals, four, others[j, column])
        squared[a], squared[b], squared[c], squared[d] = totals


@vector_kernel
def exact_pairwise(rows: Floats, others: Floats, same: bool) -> Floats:
    """Return the exact squared distances from `rows` to `others`. Four by four, it is not held back by memory.

    If both are the `same`, half is mirrored.
    """
    squared = np.empty((len(rows), len(others)))
    for first in range(0, len(others), 4):
        a, b, c, d = four_rows(first, len(others))
        for start in range(first if same else 0, len(rows), 4):
            p, q, r, s = four_rows(start, len(rows))
            for_p = for_q = for_r = for_s = (0.0, 0.0, 0.0, 0.0)
            for column in range(rows.shape[1]):
                four = others[a, column], others[b, column], others[c, column], others[d, column]
                for_p, for_q = add_squares(for_p, four, rows[p, column]), add_squares(for_q, four, rows[q, column])
                for_r, for_s = add_squares(for_r, four, rows[r, column]), add_squares(for_s, four, rows[s, column])
            for row, totals in (p, for_p), (q, for_q), (r, for_r), (s, for_s):
                squared[row, a], squared[row, b], squared[row, c], squared[row, d] = totals
    for i in range(len(rows) if same else 0):
        for j in range(i):
            squared[j, i] = squared[i, j]
    return squared


@kernel
def four_rows(first: int, count: int) -> tuple[np.uint64, ...]:
    """Return four rows from `first` on, of which the last of all may be repeated."""
    second, third, fourth = min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)
    return np.uint64(first), np.uint64(second), np.uint64(third), np.uint64(fourth)


@vector_kernel
def add_squares(totals: _Four, values: _Four, other: float) -> _Four:
    """Add to each total its value's squared difference from `other`."""
    a, b, c, d = values[0] - other, values[1] - other, values[2] - other, values[3] - other
    return totals[0] + a * a, totals[1] + b * b, totals[2] + c * c, totals[3] + d * d


@kernel
def centre_of(rows: Floats) -> Floats:
    """Return the median of a few rows. Centring on it keeps products small, and no outlier can drag it away."""
    count = min(len(rows), _CENTRE_ROWS)
    ranked = np.zeros((max(count, 1), rows.shape[1]))
    for new in range(count):
        for column in range(rows.shape[1]):
            ranked[new, column] = rows[new * len(rows) // count, column]
        for place in range(new, 0, -1):
            for column in range(rows.shape[1]):
                lower, upper = ranked[place - 1, column], ranked[place, column]
                ranked[place - 1, column], ranked[place, column] = min(lower, upper), max(lower, upper)
    return ranked[count // 2]


def squared_norms(rows: Reals) -> Reals:
    """Return each row's squared length."""
    return np.vecdot(rows, rows)


def pairwise(rows: Floats, others: Floats | None = None) -> Floats:
    """Return the squared distances from `rows` to `others` or themselves, exact where a product would lose digits."""
    centre = centre_of(rows)
    left = rows - centre
    right = left if others is None else others - centre
    return _finish(left @ right.T, squared_norms(left), squared_norms(right), rows, rows if others is None else others)


def first_copies(rows: Floats) -> Ints:
    """Return, for each row, the number of the first that equals it."""
    whole_rows = (rows + 0.0).view(np.dtype((np.void, rows.itemsize * rows.shape[1])))  # Adding turns -0.0 into 0.0.
    _, firsts, places = np.unique(whole_rows.ravel(), return_index=True, return_inverse=True)
    return firsts[places]


def distinct_rows(rows: Floats) -> Ints:
    """Return the number of the first of each set of equal rows, in order."""
    return np.flatnonzero(first_copies(rows) == np.arange(len(rows)))


@kernel
def _finish(products: Floats, norms: Reals, other_norms: Reals, rows: Floats, others: Floats) -> Floats:
    """Turn centred inner products into squared distances, in place."""
    for i in range(len(rows)):
        for j in range(len(others)):
            products[i, j] = norms[i] + other_norms[j] - 2.0 * products[i, j]
        for j in range(len(others)):
            if products[i, j] <= 1e-3 * (norms[i] + other_norms[j]):
                products[i, j] = squared_distance(rows, i, others, j)
    return products
