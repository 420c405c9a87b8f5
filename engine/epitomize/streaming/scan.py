"""The inner loop of `swap`: rows that pass the gate wait in line, and a full line is swapped in."""

import numpy as np

from epitomize.compiled import Floats, Ints, Reals, kernel
from epitomize.metric import place_row
from epitomize.streaming.gate import FIRST_PACE, Terms, admit, empty_line, open_gate
from epitomize.streaming.tableau import swap_in

_LEAST_BATCH = 12


@kernel
def scan(
    terms: Terms,
    value: float,
    waiting: Floats,
    rows: Reals,
    block: int,
    band: tuple[float, float],
    scouted: tuple[int, Ints],
    finish: bool,
) -> tuple[int, float, Floats, Ints, Ints, bool]:
    """Offer rows block by block until the value leaves `band`. Changes the members and the inverse.

    Parameters
    ----------
    waiting : the coordinates of the points in line
    scouted : how many rows have been judged already, and those of them that passed
    finish : whether to swap in at the end even a line that is not full

    Returns the rows taken, the value and the new `waiting`. Then come the rows that are now kept, and the places of
    the members and the line among the old ones followed by those. Last is whether the line never filled.
    """
    k, line, count = len(terms.members), empty_line(terms), 0
    holders, calm = np.arange(-k - len(waiting), -len(waiting)), True
    for i in range(len(waiting)):
        line.rows[count], count = i - len(waiting), count + 1
        for column in range(waiting.shape[1]):
            line.points[i, column] = waiting[i, column]
    start, passed = scouted
    for row in passed:
        place_row(rows, row, terms.origin, terms.weights, line.points, count)
        line.rows[count], count = row, count + 1
    gate, pace = open_gate(terms, rows), FIRST_PACE
    while start < len(rows) or (finish and count):
        if start < len(rows):
            start, count, pace = admit(gate, terms, rows, start, block, line, count, pace)
        if count >= terms.capacity or (finish and start == len(rows)):
            batches = -(-count // max(_LEAST_BATCH, 3 * terms.capacity // 2))
            for batch in range(batches):
                part = slice(batch * count // batches, (batch + 1) * count // batches)
                value += swap_in(terms, line.rows[part], line.points[part], holders, gate.changed)
            count, calm = 0, False
        if start % block == 0 and not band[0] <= value <= band[1]:
            break
    kept, order = _arrange(holders, line.rows[:count], k + len(waiting))
    return start, value, line.points[:count].copy(), kept, order, calm


@kernel
def _arrange(holders: Ints, waiting: Ints, held: int) -> tuple[Ints, Ints]:
    """Return the new rows, and each point's place among the `held` points, which count from −held, and those rows."""
    order = np.empty(len(holders) + len(waiting), np.int64)
    kept, count = np.empty(len(order), np.int64), 0
    for place in range(len(order)):
        row = holders[place] if place < len(holders) else waiting[place - len(holders)]
        order[place], kept[count] = held + (row if row < 0 else count), row
        count += row >= 0
    return kept[:count], order
