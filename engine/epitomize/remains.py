"""What a sketch hands to its successor. Forgetting, expiry and merging all edit this and build a new sketch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from epitomize.compiled import Flags
from epitomize.points import Points
from epitomize.ranges import Ranges
from epitomize.sample import Sample

Filter = Callable[[Points], Flags]


@dataclass(frozen=True, slots=True, eq=False)
class Remains:
    """Everything retained, free of any metric.

    Attributes
    ----------
    best : the best set so far
    spare : other points that were worth keeping
    waiting : points that are not yet in the sample or the ranges
    """

    best: Points
    spare: Points
    waiting: Points
    sample: Sample
    ranges: Ranges | None

    def points(self) -> Points:
        """Return every point once, the best set first."""
        return Points.union([self.best, self.spare, self.sample.points, self.waiting])

    def holds_any(self, wanted: Filter) -> bool:
        """Whether a flagged point is here, if only as the owner of an extreme value."""
        parts = [
            self.best,
            self.spare,
            self.sample.points,
            self.waiting,
            *([self.ranges.owners] if self.ranges else []),
        ]
        return any(wanted(part).any() for part in parts)

    def without(self, leaving: Filter, *, everywhere: bool) -> "Remains":
        """Drop the flagged points. Other retained points take their places among the extremes.

        With `everywhere`, the filter also holds for points that were never retained, and the sample tells how many.
        """
        best, spare, waiting, sampled = (
            part.take(~leaving(part)) for part in (self.best, self.spare, self.waiting, self.sample.points)
        )
        if everywhere:
            count = self.sample.count * len(sampled) // max(len(self.sample.points), 1)
        else:
            count = self.sample.count - int(leaving(Points.union([self.best, self.spare, self.sample.points])).sum())
        sample = Sample(sampled, self.sample.capacity, self.sample.seed, max(count, len(sampled)))
        ranges = self.ranges
        if ranges:
            # Those who stay enter afresh, so that none is listed twice.
            staying = Points.union([best, spare, sample.points])
            ranges = ranges.without(leaving(ranges.owners) | np.isin(ranges.owners.indices, staying.indices))
            ranges = ranges.absorb(staying)[0]
        return Remains(best, spare, waiting, sample, ranges)

    def shifted(self, offset: int) -> "Remains":
        """Return the remains as if `offset` points had come before theirs."""
        best, spare, waiting = (part.shifted(offset) for part in (self.best, self.spare, self.waiting))
        sample = Sample(self.sample.points.shifted(offset), self.sample.capacity, self.sample.seed, self.sample.count)
        return Remains(best, spare, waiting, sample, self.ranges and self.ranges.shifted(offset))

    @classmethod
    def merged(cls, parts: Sequence["Remains"]) -> "Remains":
        """Join the remains of different streams. Points that the joint sample has no room for stay as candidates."""
        ranges = [part.ranges for part in parts if part.ranges]
        return cls(
            Points.join([part.best for part in parts]),
            Points.join([points for part in parts for points in (part.spare, part.sample.points)]),
            Points.join([part.waiting for part in parts]),
            Sample.merged([part.sample for part in parts]),
            Ranges.merged(ranges) if ranges else None,
        )
