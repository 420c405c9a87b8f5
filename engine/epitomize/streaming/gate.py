"""The gate of `swap`: which rows would improve the set as it stands. Float32 screens, and float64 settles any doubt."""

from typing import NamedTuple

import numpy as np

from epitomize import tiles
from epitomize.compiled import Flags, Floats, Ints, Reals, Singles, borrowing_kernel, kernel
from epitomize.metric import place_row
from epitomize.objectives import logdet, screen
from epitomize.streaming.panel import Panel, choose_busiest, empty_panel, seat, weigh

_BULK_FROM_K = 36
_BULK_MOST = 32
_LONGEST_PAUSE = 64
_MOST_TILES = 4
_TILES_VALUES = 1 << 17


class Terms(NamedTuple):
    """The float64 state. A row passes if it raises the determinant by a factor above `least`."""

    origin: Floats
    weights: Floats
    members: Floats
    inverse: Floats
    pins: int
    gamma: float
    alpha: float
    least: float
    capacity: int
    caution: float


class Line(NamedTuple):
    """The rows that have passed, with their coordinates. It is full at `Terms.capacity`, but can finish a tile."""

    rows: Ints
    points: Floats


class Pace(NamedTuple):
    """How the gate goes about its work, which has no effect on who passes.

    Where most rows lie near a few members, as in logs, a panel of those alone rules them out at a third of the cost.
    It is tried first for as long as that pays, on several tiles `ahead`, and again after a `pause` that grows each
    time that it does not.
    """

    use_bulk: bool
    ahead: int
    pause: int
    waited: int
    seated: bool


class _Scratch(NamedTuple):
    """Space for the rows that are still in the running, which `kept` lists."""

    kept: Ints
    cast: Singles
    products: Singles
    norms: Singles
    tallies: screen.Tallies
    sure: Flags


class Gate(NamedTuple):
    """The float32 side of the state, for one thread. Whoever swaps a member flags its slot as `changed`."""

    frame: tiles.Frame
    everyone: Panel
    bulk: Panel
    changed: Flags
    scratch: _Scratch
    exact: Floats


FIRST_PACE = Pace(use_bulk=False, ahead=1, pause=1, waited=0, seated=False)


@kernel
def tile_rows(k: int) -> int:
    """Return how many rows are judged together. OpenBLAS has a faster path while k² times that is at most 10⁶."""
    return 128 if k <= 88 else 64 if k <= 125 else 256


@kernel
def empty_line(terms: Terms) -> Line:
    """Allocate a line."""
    k, width = terms.members.shape
    room = terms.capacity + tile_rows(k)
    return Line(np.empty(room, np.int64), np.empty((room, width)))


@kernel
def open_gate(terms: Terms, rows: Reals) -> Gate:
    """Allocate a gate for rows like these."""
    k, width = terms.members.shape
    room = tile_rows(k) * max(1, min(_MOST_TILES, _TILES_VALUES // (tile_rows(k) * (k + width))))
    cast, products, each = tiles.aligned(1, room * width)[0], tiles.aligned(2, room * k), tiles.aligned(4, room)
    tallies = screen.Tallies(each[0], each[1], each[2])
    scratch = _Scratch(np.empty(room, np.int64), cast, products, each[3], tallies, np.empty(room, np.bool_))
    frame = tiles.frame(rows, terms.members, terms.origin, terms.weights, terms.gamma)
    everyone, bulk = empty_panel(k, width), empty_panel(min(k // 3, _BULK_MOST), width)
    return Gate(frame, everyone, bulk, np.ones(k, np.bool_), scratch, np.empty((2, k)))


@borrowing_kernel
def admit(
    gate: Gate, terms: Terms, rows: Reals, start: int, block: int, line: Line, count: int, pace: Pace
) -> tuple[int, int, Pace]:
    """Add the rows that pass to the `count` in line, up to the end of the block or of the tile that fills the line.

    Returns the next row, the new count and the pace. A row that repeats the one before it in its block does not pass.
    """
    frame, everyone, bulk, changed, scratch, exact = gate
    use_bulk, ahead, pause, waited, seated = pace
    k, kept = len(changed), scratch.kept
    seated &= not _recast(terms, frame, everyone, changed)
    step, first = tile_rows(k), start - start % block
    last = min(first + block, len(rows))
    while start < last and count < terms.capacity:
        stop = min(start + ahead * step, start + len(kept), last)
        left = fresh = _fresh_rows(rows, first, start, stop, kept)
        if use_bulk:
            if not seated:
                seat(bulk, everyone, terms.members, terms.gamma, terms.alpha)
                weigh(bulk, terms.inverse, terms.pins, terms.alpha, terms.least)
            left = _sift(bulk, frame, scratch, rows, left, terms.alpha, terms.caution)
            use_bulk, seated = 3 * left <= 2 * fresh, True
            pause = 1 if use_bulk else min(2 * pause, _LONGEST_PAUSE)
        unfiltered = left == fresh > 0
        left = _sift(everyone, frame, scratch, rows, left, terms.alpha, terms.caution)
        waited = 0 if use_bulk else waited + ahead
        if waited > pause and unfiltered and k >= _BULK_FROM_K:  # The products still show whom the tile resembles.
            use_bulk = choose_busiest(bulk, scratch.products[0, : k * tiles.padded(fresh)].reshape(k, -1))
            seated, waited, pause = False, 0, pause if use_bulk else min(2 * pause, _LONGEST_PAUSE)
        for i in range(left):
            row = kept[i]
            if row < stop and not (row > first and _repeats(rows, row)):
                place_row(rows, row, terms.origin, terms.weights, line.points, count)
                if scratch.sure[i] or _passes(terms, line.points, count, exact):
                    line.rows[count], count = row, count + 1
                    if count == terms.capacity:  # Verdicts past the end of this tile are void.
                        stop = min(stop, row - (row - start) % step + step)
        start, ahead = stop, min(ahead + 1, _MOST_TILES) if use_bulk and count < terms.capacity else 1
    return start, count, Pace(use_bulk, ahead, pause, waited, seated)


@borrowing_kernel
def _recast(terms: Terms, frame: tiles.Frame, everyone: Panel, changed: Flags) -> bool:
    """Bring the panel of all members up to date, and return whether any had changed."""
    stale = False
    for slot in range(len(changed)):
        if changed[slot]:
            tiles.cast_member(terms.members, slot, frame, everyone.doubled, everyone.norms)
            changed[slot], stale = False, True
    if stale:
        screen.cast_inverse(terms.inverse, everyone.narrow)
        weigh(everyone, terms.inverse, terms.pins, terms.alpha, terms.least)
    return stale


@borrowing_kernel
def _sift(
    panel: Panel, frame: tiles.Frame, scratch: _Scratch, rows: Reals, count: int, alpha: float, caution: float
) -> int:
    """Keep those of the `count` kept rows that the panel cannot rule out, and return how many.

    `sure` then flags those that clear the bar by more than the margin.
    """
    if not count:
        return 0
    kept, cast, products, norms, tallies, sure = scratch
    size, room = len(panel.slots), tiles.pad(kept, count)
    b, u = products[0, : size * room].reshape(size, room), products[1, : size * room].reshape(size, room)
    tiles.products(rows, kept, frame, panel.doubled, cast, norms, b)
    screen.exponentiate(b, panel.norms, norms)
    screen.explain(panel.narrow, panel.floors, panel.boosts, b, norms, rows.shape[1], u, tallies)
    # With a tiny α, float64's own rounding of the swap ratio is what the margin must cover.
    least = np.float32(caution * 1e-15 * (1.0 + alpha) / (alpha * alpha))
    widest, (explained, bars, margins) = np.float32(caution * panel.boosts[size]), tallies
    for i in range(count):
        bars[i], margins[i] = bars[i] - explained[i], margins[i] * widest + least
    left = np.uint64(0)
    for i in range(count):
        kept[left], sure[left] = kept[i], bars[i] > margins[i]
        left += np.uint64(not bars[i] < -margins[i])
    return int(np.int64(left))


@borrowing_kernel
def _passes(terms: Terms, points: Floats, i: int, exact: Floats) -> bool:
    k, b, u = len(terms.members), exact[0], exact[1]
    logdet.similarities(terms.members, k, points, i, terms.gamma, terms.alpha, b)
    residual = logdet.project(terms.inverse, k, b, terms.alpha, u)
    return logdet.highest_ratio(terms.inverse, terms.pins, k, u, residual) > terms.least


@kernel
def _fresh_rows(rows: Reals, first: int, start: int, stop: int, kept: Ints) -> int:
    """List rows in `kept`, and count them. In a burst of copies only the first is listed: all meet the same answer."""
    count, bursty = 0, False
    for row in range(start + 1, stop, 32):
        bursty |= _repeats(rows, row)
    for row in range(start, stop):
        kept[count] = row
        count += not (bursty and row > first and _repeats(rows, row))
    return count


@kernel
def _repeats(rows: Reals, row: int) -> bool:
    """Whether a row equals the one before it."""
    differs = False
    for column in range(rows.shape[1]):
        differs |= rows[row, column] != rows[row - 1, column]
    return not differs
