"""The automatic scale: each column's range, without the few extreme values that a glitch would leave."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from epitomize.compiled import Flags, Floats, Ints, Reals, borrowing_kernel, kernel, readable
from epitomize.container import Tree, array_at
from epitomize.distances import four_rows
from epitomize.metric import MIN_DIVISOR
from epitomize.points import Points, Source
from epitomize.settings import MAX_MAGNITUDE

_DEPTH = 5
"""Up to four values are ignored at each end, one for every hundred points seen."""

_POINTS_PER_GLITCH = 100
_GROUP_VALUES = 128
_UNWATCHED: Floats = np.empty((0, 0))


@dataclass(frozen=True, slots=True, eq=False)
class Ranges:
    """The most extreme values of each column, and the points that they came from, with which they leave.

    Attributes
    ----------
    extremes : (2, depth, d), the highest values and then the negated lowest, descending; −∞ where there is none
    owners : the point behind each entry of `extremes`, in the same order
    dense : (d,) where the quartiles differ. Only there are extremes ignored: in a sparse column they are the signal.
    """

    extremes: Floats
    owners: Points
    dense: Flags

    @classmethod
    def empty(cls, width: int) -> "Ranges":
        """Return the ranges of no points."""
        return cls(np.full((2, _DEPTH, width), -np.inf), Points.blank(2 * _DEPTH * width, 0), np.zeros(width, bool))

    def absorb(
        self, source: Source, count: int = 0, block: int = 0, limits: Floats = _UNWATCHED
    ) -> tuple["Ranges", int]:
        """Return the ranges with these rows, which follow `count` others, and how many rows kept within `limits`.

        `limits` is (2, d): each divisor's least and most. It stops after the first block that crosses one, uncounted.
        """
        extremes, origins = self.extremes.copy(), -1 - np.arange(self.extremes.size)
        rows, block = readable(source.vectors), block or len(source) + 1
        steady, changed = _absorb(rows, extremes, origins.reshape(extremes.shape), self.dense, count, block, limits)
        if not changed:
            return self, steady
        owners, arrived = self.owners.take(np.maximum(-1 - origins, 0)), np.flatnonzero(origins >= 0)
        owners.put(arrived, source.marks(origins[arrived]))
        return Ranges(extremes, owners, self.dense), steady

    def judged_by(self, sample: Reals) -> "Ranges":
        """Return the ranges with `dense` taken from a uniform sample."""
        return replace(self, dense=_quartiles_differ(readable(sample)))

    def scale(self, count: int) -> tuple[Floats, Floats]:
        """Return each column's origin and divisor after `count` points. A constant column gets the divisor 1.

        The origin is 0 unless the column lies far from it, so that a huge sentinel cannot cancel the other values.
        """
        return _scale(self.extremes, self.dense, count)

    def moved(self, count: int, limits: Floats) -> bool:
        """Whether some divisor would be outside `limits`."""
        return _moved(self.extremes, self.dense, count, limits)

    def shifted(self, offset: int) -> "Ranges":
        """Return the ranges as if `offset` points had come before theirs."""
        return replace(self, owners=self.owners.shifted(offset))

    def without(self, leaving: Flags) -> "Ranges":
        """Return the ranges less the entries whose `owners` are flagged."""
        extremes, owners = np.where(leaving.reshape(self.extremes.shape), -np.inf, self.extremes), self.owners.copy()
        owners.put(np.flatnonzero(leaving), Points.blank(1, 0))
        return Ranges.merged([Ranges(extremes, owners, self.dense)])

    @classmethod
    def merged(cls, parts: Sequence["Ranges"]) -> "Ranges":
        """Return the ranges of several streams together."""
        stacked = np.stack([part.extremes for part in parts])
        places = np.concatenate(list(np.arange(stacked.size).reshape(stacked.shape)), axis=1)
        order = np.argsort(-stacked.ravel()[places], axis=1, kind="stable")[:, :_DEPTH]
        kept = np.ascontiguousarray(np.take_along_axis(places, order, axis=1))
        return cls(
            stacked.ravel()[kept], Points.join([part.owners for part in parts]).take(kept.ravel()), parts[0].dense
        )

    def to_tree(self) -> Tree:
        """Return the saved form, which lists each owner once."""
        _, firsts, places = np.unique(self.owners.indices, return_index=True, return_inverse=True)
        owners = self.owners.take(firsts).to_tree()
        return {"extremes": self.extremes, "owners": owners, "places": places, "dense": self.dense}

    @classmethod
    def from_tree(cls, tree: Tree, width: int) -> "Ranges":
        """Check and load what `to_tree` returned."""
        extremes = array_at(tree, "extremes", np.float64, 2, _DEPTH, width)
        if not ((np.abs(extremes) <= MAX_MAGNITUDE) | (extremes == -np.inf)).all():
            raise ValueError("an extreme value is out of range")
        owners = Points.from_tree(tree["owners"], 0, extremes.size)
        places = array_at(tree, "places", np.int64, extremes.size)
        return cls(extremes, owners.take(places), array_at(tree, "dense", np.bool_, width))


@kernel
def range_divisors(rows: Reals) -> Floats:
    """Return the divisors for rows that are all at hand, whose extremes need no owners. That is much faster."""
    extremes = np.empty((2, _DEPTH, rows.shape[1]))
    for side in range(2):
        highest = _highest_values(rows, rows.dtype.type(1 - 2 * side))
        for depth in range(_DEPTH):
            for column in range(rows.shape[1]):
                extremes[side, depth, column] = highest[depth, column]
    return _scale(extremes, _quartiles_differ(rows), len(rows))[1]


@kernel
def _highest_values(rows: Reals, sign: Any) -> Reals:
    """Return each column's highest values times `sign`, descending. Four rows at a time share the loads and stores."""
    highest, lowest = np.full((_DEPTH, rows.shape[1]), -np.inf, rows.dtype), rows.dtype.type(-np.inf)
    first, second, third, fourth, fifth = highest
    for start in range(0, len(rows), 4):
        four, left = four_rows(start, len(rows)), len(rows) - start
        for column in range(rows.shape[1]):
            a, b, c, d, e = first[column], second[column], third[column], fourth[column], fifth[column]
            for j in range(4):
                value = sign * rows[four[j], column]
                a, value = _ordered(a, value if j < left else lowest)
                b, value = _ordered(b, value)
                c, value = _ordered(c, value)
                d, value = _ordered(d, value)
                e, value = _ordered(e, value)
            first[column], second[column], third[column], fourth[column], fifth[column] = a, b, c, d, e
    return highest


@kernel
def _ordered(held: Any, value: Any) -> tuple[Any, Any]:
    return value if value > held else held, value if value < held else held


@kernel
def _absorb(
    rows: Reals, extremes: Floats, origins: Ints, dense: Flags, count: int, block: int, limits: Floats
) -> tuple[int, bool]:
    """Return the steady rows and whether anything changed. Each new entry of `extremes` has its row in `origins`."""
    changed, width = False, rows.shape[1]
    # Few rows hold a new extreme. Narrow ones are first checked in groups, as one long row, which vectorizes.
    group, values = max(1, _GROUP_VALUES // width), rows.reshape(-1)
    bars = np.empty((2, group * width))
    _repeat_bars(extremes, bars)
    for start in range(0, len(rows), block):
        stop = min(start + block, len(rows))
        for first in range(start, stop, group):
            last = min(first + group, stop)
            above, below = _beyond(values[first * width : last * width], bars)
            if above or below:
                for row in range(first, last):
                    high, low = _beyond(rows[row], bars) if group > 1 else (above, below)
                    if high:
                        _enter(rows, row, 1.0, extremes[0], origins[0])
                    if low:
                        _enter(rows, row, -1.0, extremes[1], origins[1])
                _repeat_bars(extremes, bars)
                changed = True
        if len(limits) and _moved(extremes, dense, count + stop, limits):
            return start, changed
    return len(rows), changed


@borrowing_kernel
def _repeat_bars(extremes: Floats, bars: Floats) -> None:
    """Fill `bars` with the least extreme values at each end, over and over."""
    width = extremes.shape[2]
    for side in range(2):
        least = extremes[side, _DEPTH - 1]
        for start in range(0, bars.shape[1], width):
            part = bars[side, start : start + width]
            for column in range(width):
                part[column] = least[column]


@kernel
def _beyond(values: Reals, bars: Floats) -> tuple[bool, bool]:
    above = below = False
    for i in range(len(values)):
        above |= values[i] > bars[0, i]
        below |= -values[i] > bars[1, i]
    return above, below


@borrowing_kernel
def _enter(rows: Reals, row: int, sign: float, extremes: Floats, origins: Ints) -> None:
    """Put each of a row's values in its place at one end, moving lesser ones down. Without branches, it vectorizes."""
    for depth in range(_DEPTH - 1, 0, -1):
        for column in range(rows.shape[1]):
            value, old, higher = sign * rows[row, column], extremes[depth, column], extremes[depth - 1, column]
            old_origin, higher_origin = origins[depth, column], origins[depth - 1, column]
            extremes[depth, column] = higher if value > higher else value if value > old else old
            origins[depth, column] = higher_origin if value > higher else row if value > old else old_origin
    for column in range(rows.shape[1]):
        value, old, old_origin = sign * rows[row, column], extremes[0, column], origins[0, column]
        extremes[0, column] = value if value > old else old
        origins[0, column] = row if value > old else old_origin


@kernel
def _scale(extremes: Floats, dense: Flags, count: int) -> tuple[Floats, Floats]:
    origins, divisors = np.zeros(len(dense)), np.ones(len(dense))
    for column in range(len(dense)):
        for depth in range(min(_DEPTH - 1, count // _POINTS_PER_GLITCH) if dense[column] else 0, -1, -1):
            span = extremes[0, depth, column] + extremes[1, depth, column]
            if span >= 0.0:
                nearest_zero = min(max(0.0, -extremes[1, depth, column]), extremes[0, depth, column])
                origins[column] = nearest_zero - np.fmod(nearest_zero, 16 * span if span >= MIN_DIVISOR else 1.0)
            if span >= MIN_DIVISOR:
                divisors[column] = span
                break
    return origins, divisors


@kernel
def _moved(extremes: Floats, dense: Flags, count: int, limits: Floats) -> bool:
    current = _scale(extremes, dense, count)[1]
    moved = False
    for column in range(len(dense)):
        moved |= not limits[0, column] <= current[column] <= limits[1, column]
    return moved


@kernel
def _quartiles_differ(sample: Reals) -> Flags:
    """Quartiles are equal only if one value fills the middle half, and a majority vote finds it without sorting."""
    count, width = sample.shape
    leaders, leads = np.zeros(width, sample.dtype), np.zeros(width, np.int32)
    for row in range(count):
        for column in range(width):
            value, leader, lead = sample[row, column], leaders[column], leads[column]
            leaders[column] = value if lead == 0 else leader
            leads[column] = lead + (1 if (lead == 0) | (value == leader) else -1)
    below, above = np.zeros(width, np.int32), np.zeros(width, np.int32)
    for row in range(count):
        for column in range(width):
            below[column] += sample[row, column] < leaders[column]
            above[column] += sample[row, column] > leaders[column]
    differ = np.empty(width, dtype=np.bool_)
    for column in range(width):
        differ[column] = 4 * max(below[column], above[column]) > count
    return differ
