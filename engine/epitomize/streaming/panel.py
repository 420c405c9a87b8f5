"""The screen for swaps: a float32 copy of some members, which bounds the best swap ratio of each row in a tile.

Putting x in slot i multiplies the determinant by M_ii times x's residual given the other members. Fewer members can
only leave a larger residual, so any subset gives an upper bound, and all of them give the ratio itself.
"""

from typing import NamedTuple

import numpy as np

from epitomize.compiled import Floats, Ints, Singles, kernel
from epitomize.objectives import logdet, screen

_NEVER = -1e30
_STANDING_OUT = 0.8


class Panel(NamedTuple):
    """Members in the screen's frame, and their own inverse, `narrow`.

    A row beats member i if its bᵀu is below floors[i] + boosts[i] · u_i². The last floor is for the members left out,
    and the last boost is the highest.
    """

    slots: Ints
    doubled: Singles
    norms: Singles
    narrow: Singles
    floors: Singles
    boosts: Singles


@kernel
def empty_panel(size: int, width: int) -> Panel:
    """Allocate a panel on the first `size` slots."""
    doubled, narrow = np.empty((size, width), np.float32), np.empty((size, size), np.float32)
    each = np.empty((3, size + 1), np.float32)
    return Panel(np.arange(size), doubled, each[0], narrow, each[1], each[2])


@kernel
def choose_busiest(panel: Panel, b: Singles) -> bool:
    """Set the panel's slots to those that the tile behind `b` resembles most, and return whether they stand out."""
    use, total = np.zeros(len(b)), 0.0
    for i in range(0, b.shape[1], 8):
        for slot in range(len(b)):
            use[slot] += b[slot, i] ** 2
    for place in range(len(panel.slots)):
        slot = panel.slots[place] = int(use.argmax())
        total, use[slot] = total + use[slot], 0.0
    return total > _STANDING_OUT * use.sum()


@kernel
def seat(panel: Panel, everyone: Panel, members: Floats, gamma: float, alpha: float) -> None:
    """Fill the panel with the members in its slots."""
    size = len(panel.slots)
    seated, inverse, exact = np.empty((size, members.shape[1])), np.empty((size, size)), np.empty((2, size))
    for place in range(size):
        slot = panel.slots[place]
        panel.norms[place] = everyone.norms[slot]
        for column in range(members.shape[1]):
            panel.doubled[place, column] = everyone.doubled[slot, column]
        logdet.similarities(seated, place, members, slot, gamma, alpha, exact[0])
        residual = logdet.project(inverse, place, exact[0], alpha, exact[1])
        logdet.append(seated, inverse, place, members, slot, exact[1], residual)
    screen.cast_inverse(inverse, panel.narrow)


@kernel
def weigh(panel: Panel, inverse: Floats, pins: int, alpha: float, least: float) -> None:
    """Set the panel's floors and boosts from the inverse of all members."""
    size, left_out = len(panel.slots), np.empty(len(inverse))
    for slot in range(len(inverse)):
        left_out[slot] = inverse[slot, slot] if slot >= pins else 0.0
    for place in range(size + 1):
        slot = panel.slots[place] if place < size else int(left_out.argmax())
        own, left_out[slot] = left_out[slot], 0.0
        panel.floors[place] = (1.0 + alpha - least / own) / (alpha * alpha) if own else _NEVER
    panel.boosts[size] = 1.0
    for place in range(size):
        panel.boosts[place] = 1.0 / panel.narrow[place, place]
        panel.boosts[size] = max(panel.boosts[size], panel.boosts[place])
