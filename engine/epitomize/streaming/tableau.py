"""Swapping in a line of points, with matrix products in place of a pass over M for each point and each swap.

Let B hold the similarities of some points to the members, and G those among them. The tableau
[[M, M Bᵀ], [B M, B M Bᵀ − G − I]] has each point's u in its row, and minus its residual on the diagonal. A swap is the
same rank-two update on the tableau as on M alone. So the updates are only noted down, a row is brought up to date when
it is needed, and M takes them all at the end.
"""

import math

import numpy as np

from epitomize.compiled import Flags, Floats, Ints, borrowing_kernel, kernel
from epitomize.distances import exact_pairwise
from epitomize.objectives import logdet
from epitomize.streaming.gate import Terms

_ROWS_AT_ONCE = 64


@kernel
def swap_in(terms: Terms, rows: Ints, points: Floats, holders: Ints, changed: Flags) -> float:
    """Give each point its best slot, if it still improves the set and copies no member, and return the gain.

    Changes the members and the inverse. For each slot that it fills, it sets `changed` and puts the row in `holders`.
    """
    b, among = exact_pairwise(points, terms.members, False), exact_pairwise(points, points, True)
    kinds, seated = _kinds(b, among), np.arange(len(holders))
    tableau = _rows_of_points(b, among, terms.inverse, terms.gamma, terms.alpha)
    updates, slots = np.zeros((2 * len(points), tableau.shape[1])), np.full(len(points), -1)
    noted, gain = _take_turns(terms, tableau, kinds, seated, updates, slots)
    if noted:
        _apply(terms.inverse, updates[:noted])
    for i, slot in enumerate(slots):
        if slot >= 0:
            holders[slot], changed[slot] = rows[i], True
            for column in range(points.shape[1]):
                terms.members[slot, column] = points[i, column]
    return gain


@borrowing_kernel
def _take_turns(
    terms: Terms, tableau: Floats, kinds: Ints, seated: Ints, updates: Floats, slots: Ints
) -> tuple[int, float]:
    """Write into `slots` where each point goes, and return the count of `updates` noted and the gain."""
    inverse, k, noted, gain = terms.inverse, len(seated), 0, 0.0
    for i in range(len(tableau)):
        u = tableau[i]
        _catch_up(u, k + i, updates, noted)
        residual = max(-u[k + i], 1.0)
        if logdet.highest_ratio(inverse, terms.pins, k, u, residual) > terms.least and not _holds(seated, kinds[i]):
            slot, ratio = logdet.best_slot(inverse, terms.pins, k, u, residual)
            _note_swap(inverse, tableau, i, slot, residual, updates, noted)
            slots[i], seated[slot], noted, gain = slot, kinds[i], noted + 2, gain + 0.5 * math.log(ratio)
    return noted, gain


@kernel
def _kinds(to_members: Floats, among: Floats) -> Ints:
    """Number each point as the first of the members and then the points from which its distance is 0."""
    count, k = to_members.shape
    kinds = np.empty(count, np.int64)
    for i in range(count):
        kind = k + i
        for slot in range(k):
            kind = min(kind, slot if to_members[i, slot] == 0.0 else k + i)
        for earlier in range(i):
            kind = min(kind, k + earlier if among[i, earlier] == 0.0 else k + i)
        kinds[i] = kind
    return kinds


@kernel
def _holds(seated: Ints, kind: int) -> bool:
    found = False
    for slot in range(len(seated)):
        found |= seated[slot] == kind
    return found


@kernel
def _rows_of_points(b: Floats, among: Floats, inverse: Floats, gamma: float, alpha: float) -> Floats:
    """Return the tableau's lower rows, padded to whole SIMD vectors. Both distances are turned into similarities."""
    count, k = b.shape
    logdet.to_similarities(b.reshape(-1), b.size, gamma, alpha)
    logdet.to_similarities(among.reshape(-1), among.size, gamma, alpha)
    u = np.dot(b, inverse)
    explained, rows = np.dot(u, b.T), np.zeros((count, (k + count + 7) // 8 * 8))
    for i in range(count):
        for slot in range(k):
            rows[i, slot] = u[i, slot]
        after = rows[i, k:]
        for j in range(count):
            after[j] = explained[i, j] - among[i, j]
        after[i] -= 1.0
    return rows


@borrowing_kernel
def _catch_up(row: Floats, place: int, updates: Floats, noted: int) -> None:
    """Apply the updates to the tableau's row number `place`. They come in pairs: one is taken away, the next added."""
    for pair in range(0, noted, 2):
        leaving, entering = updates[pair], updates[pair + 1]
        removed, added = leaving[place], entering[place]
        for j in range(len(row)):
            row[j] += added * entering[j] - removed * leaving[j]


@borrowing_kernel
def _note_swap(
    inverse: Floats, tableau: Floats, i: int, slot: int, residual: float, updates: Floats, noted: int
) -> None:
    """Write the next pair of updates. Of M, only the diagonal is kept up to date."""
    k, u, leaving, entering = len(inverse), tableau[i], updates[noted], updates[noted + 1]
    for j in range(k):
        leaving[j] = inverse[slot, j]
    for later in range(i + 1, len(tableau)):
        leaving[k + later] = tableau[later, slot]
    _catch_up(leaving, slot, updates, noted)
    leaving[slot] = inverse[slot, slot]
    residual = logdet.vacate(leaving, k + len(tableau), slot, u, residual)
    removed, added = 1.0 / math.sqrt(leaving[slot]), 1.0 / math.sqrt(residual)
    for j in range(len(u)):
        leaving[j], entering[j] = removed * leaving[j], added * u[j]
    for j in range(k):
        inverse[j, j] += entering[j] * entering[j] - leaving[j] * leaving[j]
    inverse[slot, slot] = 1.0 / residual


@kernel
def _apply(inverse: Floats, updates: Floats) -> None:
    """Apply the updates to M, off its diagonal."""
    k = len(inverse)
    for start in range(0, k, _ROWS_AT_ONCE):
        signed = np.empty((min(_ROWS_AT_ONCE, k - start), len(updates)))
        for i in range(len(signed)):
            for pair in range(0, len(updates), 2):
                signed[i, pair], signed[i, pair + 1] = -updates[pair, start + i], updates[pair + 1, start + i]
        changes = np.dot(signed, updates)
        for i in range(len(signed)):
            row = np.uint64(start + i)
            own = inverse[row, row]
            for j in range(k):
                inverse[row, j] += changes[i, j]
            inverse[row, row] = own
