"""The default method: greedy until the summary is full, then a swap for each point that improves it."""

import math
from typing import Self

import numpy as np

from epitomize import threads
from epitomize.compiled import Ints, Reals
from epitomize.container import Tree, array_at
from epitomize.metric import Metric
from epitomize.objectives.logdet import FastIVM
from epitomize.offline.greedy import logdet_greedy
from epitomize.points import Points, Source
from epitomize.settings import BLOCK_SIZE, Settings
from epitomize.streaming.gate import Terms
from epitomize.streaming.scan import scan
from epitomize.streaming.scouts import scout_ahead
from epitomize.streaming.selector import Selector

ANY_VALUE = (-math.inf, math.inf)
_GREEDY_ROWS = 128
_UNSCOUTED: tuple[int, Ints] = (0, np.empty(0, dtype=np.int64))
_SCOUTED_PRODUCTS = 1 << 23
"""Scouts pay for their start once a line takes about this many multiplications to fill."""


class Swap(Selector):
    """Local search in one pass. It is a heuristic: f never falls, but no ratio to the optimum is proven.

    A point that would raise the determinant by more than a factor 1 + δ waits in a short line. When that is full, each
    takes its best slot if it still would. So the set stands still for long stretches, which threads can share.
    A read swaps the line in on a copy. Time is O(k² + kd) a point, and so is memory.

    Attributes
    ----------
    state : the members without the line. The points held are the members, and then the line.
    """

    caution = 1.0
    """A factor on the screen's margins. No value from 1 up changes a result."""

    def __init__(self, settings: Settings, metric: Metric, pins: Points | None = None) -> None:
        super().__init__(settings, metric)
        self._calm = False  # Whether the line has lately filled seldom enough for scouts. No result depends on it.
        self._hold(self._points)
        if pins is not None:
            self._fill(pins, given=len(pins))
        self._pins = len(self._points)

    def offer(self, source: Source, block: int) -> None:
        start = 0
        while start < len(source):
            start += self.offer_within(source[start:], block, ANY_VALUE)

    def offer_within(self, source: Source, block: int, band: tuple[float, float]) -> int:
        """Take blocks until the summary has grown or its value has left `band`, and return the rows taken."""
        if len(self._points) < self.k:
            source = source[:block]
            if not self._grow(source):
                return len(source)
        rows = self.metric.prepare(source.vectors)
        return self._share(source, rows, block, band) if threads.lent() else self._scan(source, rows, block, band)

    def feed(self, *parts: Points) -> Self:
        for part in parts:
            if len(part) and (len(self._points) >= self.k or self._grow(part)):
                self._scan(part, self.metric.prepare(part.vectors), len(part), ANY_VALUE, finish=True)
        return self

    def finish(self) -> bool:
        """Swap in the line, though it is not full, and return whether any point was in it."""
        if waited := len(self._waiting) > 0:
            self._scan(self._points, self.metric.prepare(self._points.vectors[:0]), 1, ANY_VALUE, finish=True)
        return waited

    def picks(self) -> Points:
        return self._points[: self.k]

    def line(self) -> Points:
        """Return the points that wait for a swap."""
        return self._points[self.k :]

    def held(self) -> Points:
        return self._points

    def refactorize(self) -> None:
        """Compute M and f from scratch, so that rounding errors cannot pile up."""
        self.finish()
        self._hold(self._points)

    def copy(self) -> Self:
        twin = super().copy()
        twin.state = self.state.copy()
        return twin

    @property
    def nbytes(self) -> int:
        return self._points.nbytes + self.state.members.nbytes + self.state.inverse.nbytes + self._waiting.nbytes

    def to_tree(self) -> Tree:
        return super().to_tree() | {"inverse": self.state.inverse, "value": self.state.value}

    def load(self, tree: Tree) -> None:
        self._points = Points.from_tree(tree["points"], len(self.metric.origin), self.k + self.settings.line_size - 1)
        size, value = min(len(self._points), self.k), float(tree["value"])
        inverse = array_at(tree, "inverse", np.float64, size, size)
        if not (np.abs(inverse).max(initial=0) <= 2 and (inverse.diagonal() > 0).all() and math.isfinite(value)):
            raise ValueError("the inverse or the value is out of range")
        members, self._waiting = np.split(self.metric.embed(self._points.vectors), [size])
        self.state = FastIVM(members, inverse, size, value, self.metric.gamma, self.alpha)

    def _terms(self) -> Terms:
        state, metric, alpha = self.state, self.metric, self.alpha
        least = 1.0 + 1e-3 * min(max((2.0 * alpha / (1.0 + alpha)) ** 2, 1e-9), 1.0)
        return Terms(
            metric.origin, metric.weights, state.members, state.inverse, self._pins, state.gamma, alpha, least,
            self.settings.line_size, self.caution,
        )  # fmt: skip

    def _scan(
        self,
        source: Source,
        rows: Reals,
        block: int,
        band: tuple[float, float],
        scouted: tuple[int, Ints] = _UNSCOUTED,
        *,
        finish: bool = False,
    ) -> int:
        taken, self.state.value, self._waiting, kept, order, self._calm = scan(
            self._terms(), self.state.value, self._waiting, rows, block, band, scouted, finish
        )
        if len(kept):
            self._points = Points.join([self._points, source.take(kept)])
        if len(self._points) > self.k:
            self._points = self._points.take(order)
        return taken

    def _share(self, source: Source, rows: Reals, block: int, band: tuple[float, float]) -> int:
        """Scan with scouts where the line fills seldom enough, and alone elsewhere."""
        stretch = block * -(-_SCOUTED_PRODUCTS // (block * self.k * (self.k + rows.shape[1])))
        start = 0
        while start < len(rows) and (not start or band[0] <= self.state.value <= band[1]):
            scouted, length = _UNSCOUTED, stretch
            if self._calm and len(rows) - start > block:
                scouted = scout_ahead(self._terms(), rows[start:], block, len(self._waiting))
                length = scouted[0] + block
            start += self._scan(source[start:], rows[start : start + length], block, band, scouted)
            self._calm |= scouted[0] >= stretch
        return start

    def _grow(self, source: Source) -> bool:
        """Fill free slots from one block, and return whether the summary is full and rows were passed over."""
        before = len(self._points)
        # In a whole block, swaps improve on greedy's picks from its start for less than greedy would cost.
        lead = max(_GREEDY_ROWS, 2 * self.k) if len(source) == BLOCK_SIZE else len(source)
        for part in source[:lead], source[lead:]:
            if len(part) and len(self._points) < self.k:
                self._fill(part.take(np.arange(len(part))))
        return len(self._points) == self.k < before + len(source)

    def _fill(self, points: Points, given: int = 0) -> None:
        pool = Points.join([self._points, points]) if len(self._points) else points
        given += len(self._points)
        rows = logdet_greedy(pool.vectors, self.metric, self.k, self.alpha, given=given)[0]
        if len(rows) > len(self._points):
            self._hold(pool.take(rows))

    def _hold(self, points: Points) -> None:
        self._points, self._waiting = points, np.empty((0, len(self.metric.origin)))
        self.state = FastIVM.of(self.metric.embed(points.vectors), self.metric.gamma, self.alpha)
