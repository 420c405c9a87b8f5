"""What exemplars are judged against: the objective, the metric and the sample."""

from dataclasses import dataclass

import numpy as np

from epitomize.compiled import Floats, Ints
from epitomize.distances import pairwise
from epitomize.lazy import lazy
from epitomize.metric import Metric
from epitomize.neighbours import nearest
from epitomize.objectives.coverage import Coverage
from epitomize.objectives.logdet import gram, half_logdet
from epitomize.offline.greedy import NO_DRAWS, logdet_greedy
from epitomize.offline.medoids import coverage_greedy
from epitomize.points import Points
from epitomize.sample import Sample
from epitomize.settings import Settings
from epitomize.summary import Summary
from epitomize.vectors import Columns, Matrix


@dataclass(frozen=True, eq=False)
class Backdrop:
    """Scores sets of points under either objective, and turns a chosen set into a `Summary`."""

    settings: Settings
    metric: Metric
    sample: Sample
    seen: int
    columns: Columns | None = None
    known: Matrix | None = None

    @lazy
    def ground(self) -> Floats:
        """The sample's coordinates."""
        return self.metric.embed(self.sample.points.vectors)

    @lazy
    def coverage(self) -> Coverage:
        """The coverage objective on the sample."""
        return Coverage(self.ground, None if self.known is None else self.metric.embed(self.known))

    def greedy(self, vectors: Matrix, k: int, given: int = 0, draws: Ints = NO_DRAWS) -> tuple[Ints, Floats]:
        """Pick up to k distinct rows, the first `given` before any others, and return them with their gains."""
        if self.settings.alpha is None:
            return coverage_greedy(self.coverage, self.metric.embed(vectors), k, given=given, draws=draws)
        return logdet_greedy(vectors, self.metric, k, self.settings.alpha, given=given, draws=draws)

    def value(self, vectors: Matrix) -> float:
        """Return the objective's value for a set, from scratch."""
        coordinates = self.metric.embed(vectors)
        if self.settings.alpha is None:
            return self.coverage.value(coordinates)
        return half_logdet(gram(pairwise(coordinates), self.metric.gamma, self.settings.alpha))

    def summarize(self, chosen: Points, pins: int, k: int | None = None) -> Summary:
        """Put a set, whose first `pins` are pinned, in greedy order, and describe its first k."""
        order = np.concatenate([np.arange(pins), pins + np.argsort(chosen.indices[pins:])])
        rows, gains = self.greedy(chosen.vectors[order], k or len(chosen), given=pins)
        return self.describe(chosen.take(order[rows]), pins, gains)

    def describe(self, exemplars: Points, pins: int, gains: Floats) -> Summary:
        """Return the summary of exemplars that are in order."""
        gamma = None if self.settings.alpha is None else self.metric.gamma if self.seen else self.settings.gamma
        shares, scale = self._shares(exemplars), self.metric.divisors.copy()
        return Summary.of(
            exemplars, pins, gains=gains, shares=shares, gamma=gamma, scale=scale, seen=self.seen, _columns=self.columns
        )

    def _shares(self, exemplars: Points) -> Floats:
        """An exemplar counts itself, and the sample estimates the rest, so a rare one is not rounded to nothing."""
        size, sampled = len(exemplars), self.sample.points
        if not size or not len(sampled):
            return np.full(size, 1 / max(size, 1))
        owners = nearest(sampled.vectors, self.metric.embed(exemplars.vectors), self.metric)[0]
        if self.sample.count == len(sampled):
            return np.bincount(owners, minlength=size) / len(sampled)
        others = owners[sampled.indices != exemplars.indices[owners]]
        each = max(self.sample.count - size, 0) / max(len(others), 1)
        counts: Floats = 1 + each * np.bincount(others, minlength=size)
        return counts / counts.sum()
