"""Several threads at the gate. The set stands still until the line is full, so they can judge blocks in any order."""

from functools import partial

import numpy as np

from epitomize import threads
from epitomize.compiled import Ints, Reals, kernel
from epitomize.streaming.gate import FIRST_PACE, Terms, admit, empty_line, open_gate

_UNCLAIMED, _CLAIMED = -1, -2


def scout_ahead(terms: Terms, rows: Reals, block: int, waiting: int) -> tuple[int, Ints]:
    """Return how many rows precede the block that fills a line of so many `waiting`, and those of them that pass."""
    counts, room = np.full(-(-len(rows) // block), _UNCLAIMED), terms.capacity - waiting
    passed = np.empty((len(counts), room), dtype=np.int64)
    threads.together(partial(_scout, terms, rows, block, room, counts, passed))
    blocks, found = _gather(counts, passed, room)
    return min(blocks * block, len(rows)), found


@kernel
def _scout(terms: Terms, rows: Reals, block: int, room: int, counts: Ints, passed: Ints) -> None:
    """Judge the blocks that no thread has claimed, until those judged are known to fill the `room` in the line.

    Claims need no lock: if two threads take one block, they write the same answer.
    """
    gate, line, pace = open_gate(terms, rows), empty_line(terms), FIRST_PACE
    settled = 0
    for place in range(len(counts)):
        while settled < place and counts[settled] >= 0:
            room, settled = room - counts[settled], settled + 1
        if room <= 0:
            return
        if counts[place] == _UNCLAIMED:
            counts[place] = _CLAIMED
            _, count, pace = admit(gate, terms, rows, place * block, block, line, 0, pace)
            for i in range(min(count, passed.shape[1])):
                passed[place, i] = line.rows[i]
            counts[place] = count


@kernel
def _gather(counts: Ints, passed: Ints, room: int) -> tuple[int, Ints]:
    """Return how many blocks leave `room` to spare, and the rows that passed in them."""
    found, blocks, total = np.empty(room, np.int64), 0, 0
    while blocks < len(counts) and 0 <= counts[blocks] < room - total:
        for i in range(counts[blocks]):
            found[total + i] = passed[blocks, i]
        blocks, total = blocks + 1, total + counts[blocks]
    return blocks, found[:total]
