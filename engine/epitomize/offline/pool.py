"""Candidates for a summary, all in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epitomize.backdrop import Backdrop
from epitomize.batch import Batch
from epitomize.compiled import Floats, Ints
from epitomize.distances import distinct_rows
from epitomize.lazy import lazy
from epitomize.offline.greedy import NO_DRAWS
from epitomize.offline.medoids import move_to_medoids
from epitomize.points import Source
from epitomize.settings import BLOCK_SIZE, Settings
from epitomize.sketch import Sketch
from epitomize.streaming.swap import Swap
from epitomize.summary import Summary


@dataclass(frozen=True, eq=False)
class Pool:
    """Points to choose from. The first `pins` rows must be chosen, and the rest are in the order that they came.

    Rows may be copies of one another. No method here ever returns two of a kind.
    """

    points: Source
    pins: int
    backdrop: Backdrop

    @classmethod
    def of(cls, X: Any, settings: Settings, known: Any = None) -> "Pool":
        """Pool all rows of an array or a `Batch`. One pass over them finds the scale, γ and the sample."""
        batch = Batch.of(X)
        width = batch.vectors.shape[1]
        batch.check_for(settings, pins=0)
        known = Batch.known_rows(known, settings, width if len(batch) else None, batch.columns)
        arrivals = batch.arrivals(0)
        sketch = Sketch(settings, width, BLOCK_SIZE, settings.seed)
        sketch.add(arrivals)
        sketch.finish()
        backdrop = Backdrop(settings, sketch.metric, sketch.sample, len(batch), batch.columns, known)
        pins = batch.pinned_rows()
        pins = pins[distinct_rows(sketch.metric.embed(batch.vectors[pins]))] if len(pins) else pins
        if settings.objective == "coverage":
            # Its cost is candidates × ground set, and a typical point has its like in the sample.
            rows = sketch.remains().points().indices
        elif len(pins):
            rows = arrivals.indices
        else:
            return cls(arrivals, 0, backdrop)
        return cls(arrivals[np.concatenate([pins, np.setdiff1d(rows, pins)])], len(pins), backdrop)

    @property
    def settings(self) -> Settings:
        """The settings under which to choose."""
        return self.backdrop.settings

    @property
    def gamma(self) -> float:
        """The γ in force."""
        return self.backdrop.metric.gamma

    @lazy
    def coordinates(self) -> Floats:
        """The points after scaling."""
        return self.backdrop.metric.embed(self.points.vectors)

    def rows_of(self, indices: Ints) -> Ints:
        """Return the rows of the unpinned points at these positions in the stream."""
        return self.pins + np.flatnonzero(np.isin(self.points.indices[self.pins :], indices))

    def greedy(self, draws: Ints = NO_DRAWS) -> Ints:
        """Return the rows that greedy picks, pins first."""
        return self.backdrop.greedy(self.points.vectors, self.settings.k, self.pins, draws)[0]

    def complete(self, preferred: Ints) -> Ints:
        """Return the pins, greedy's picks among the `preferred` rows and, if slots remain, its picks among all."""
        rows = np.concatenate([np.arange(self.pins), preferred])
        rows = rows[self.backdrop.greedy(self.points.vectors[rows], self.settings.k, self.pins)[0]]
        if len(rows) == self.settings.k or self.pins + len(preferred) == len(self.points):
            return rows
        everyone = np.concatenate([rows, np.setdiff1d(np.arange(len(self.points)), rows)])
        return everyone[self.backdrop.greedy(self.points.vectors[everyone], self.settings.k, len(rows))[0]]

    def improve(self, rows: Ints) -> Ints:
        """Return rows that score at least as well, after a pass of swaps or a few medoid steps."""
        if self.settings.objective == "coverage":
            return move_to_medoids(self.backdrop.coverage, self.coordinates, rows, self.pins)
        swap = Swap(self.settings, self.backdrop.metric, self.points.take(np.arange(self.pins)))
        swap.feed(self.points.take(rows)).offer(self.points, BLOCK_SIZE)
        swap.finish()
        return np.concatenate([np.arange(self.pins), self.rows_of(swap.picks().indices)])

    def value(self, rows: Ints) -> float:
        """Return the objective's value for these rows."""
        return self.backdrop.value(self.points.vectors[rows])

    def summarize(self, rows: Ints) -> Summary:
        """Return the summary whose exemplars are these rows, in any order. The pins are among them."""
        rows = np.asarray(rows, dtype=np.int64)
        return self.backdrop.summarize(self.points.take(np.union1d(np.arange(self.pins), rows)), self.pins)
