"""A uniform sample of a stream, copies included."""

import copy
from collections.abc import Sequence

import numpy as np

from epitomize import checks
from epitomize.compiled import Floats, Ints, kernel
from epitomize.container import Tree
from epitomize.points import Points, Source

_DRAWS_AT_ONCE = 256
_LEAST_NOTE = 16
"""However few arrive, noting them takes about the memory of this many points."""


class Sample:
    """Reservoir sampling (Vitter's algorithm R). Each draw is a hash of the seed and the count, so it has no state.

    Arrivals are noted beside the points, which are never changed in place. So a copy is cheap, whatever the size.

    Attributes
    ----------
    count : how many points the sample stands for. Gaps left by forgetting fill at the odds of any other slot.
    """

    def __init__(self, points: Points, capacity: int, seed: int, count: int = 0) -> None:
        self.capacity, self.seed, self.count = capacity, seed, count
        self._size, self._noted = len(points), 0
        self._parts: tuple[Points, tuple[tuple[Ints, Points], ...]] = points, ()

    @property
    def points(self) -> Points:
        """The sampled points, by slot."""
        return self._settle()

    @property
    def nbytes(self) -> int:
        """About how much memory the sample takes."""
        return self._parts[0].nbytes * (self._size + self._noted) // max(len(self._parts[0]), 1)

    def add(self, source: Source) -> None:
        """Offer rows."""
        slots, rows = _draw(self.seed, self.count, len(source), self._size, self.capacity)
        self.count += len(source)
        if len(slots):
            points, arrivals = self._parts
            self._parts = points, (*arrivals, (slots, source.take(rows)))
            self._size, self._noted = max(self._size, int(slots[-1]) + 1), self._noted + max(len(slots), _LEAST_NOTE)
            if self._noted >= len(points):
                self._settle()

    def copy(self) -> "Sample":
        """Return a copy that can go on alone."""
        return copy.copy(self)

    def _settle(self) -> Points:
        """Put the arrivals in their slots. Threads that read may do so at once."""
        points, arrivals = self._parts
        if len(arrivals) == 1 and not len(points):
            points = arrivals[0][1]
        elif arrivals:
            room = self._size - len(points)
            points = Points.join([points, Points.blank(room, points.vectors.shape[1])]) if room else points.copy()
            for slots, arrived in arrivals:
                points.put(slots, arrived)
        self._parts, self._noted = (points, ()), 0
        return points

    @classmethod
    def merged(cls, parts: Sequence["Sample"]) -> "Sample":
        """Return a uniform sample of the parts' streams together, by drawing from each in proportion to its count."""
        first, ends = parts[0], np.cumsum([part.count for part in parts])
        total = int(ends[-1])
        random = np.random.default_rng([first.seed, total])
        drawn = random.choice(total, min(total, first.capacity), replace=False)
        quotas = np.bincount(np.searchsorted(ends, drawn, side="right"), minlength=len(parts))
        shares = [
            part.points.take(random.permutation(len(part.points))[:quota])
            for part, quota in zip(parts, quotas, strict=True)
        ]
        return cls(Points.join(shares), first.capacity, first.seed, total)

    def to_tree(self) -> Tree:
        """Return the saved form."""
        return {"points": self.points.to_tree(), "seed": self.seed, "count": self.count}

    @classmethod
    def from_tree(cls, tree: Tree, width: int, capacity: int) -> "Sample":
        """Check and load what `to_tree` returned."""
        points = Points.from_tree(tree["points"], width, capacity)
        seed = checks.integer("seed", tree["seed"], 0, 2**63 - 1)
        return cls(points, capacity, seed, checks.integer("count", tree["count"], len(points), 2**62))


@kernel
def uniform(seed: int, position: int) -> float:
    """Return a number in [0, 1) that depends only on the arguments, by two rounds of the SplitMix64 mixer."""
    return (
        scramble(scramble(np.uint64(seed)) + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(11)
    ) * 2.0**-53


@kernel
def priorities(seed: int, indices: Ints) -> Floats:
    """Return a random rank for each position, unrelated to the draws that made the sample."""
    ranks = np.empty(len(indices))
    for i in range(len(indices)):
        ranks[i] = uniform(seed, -1 - indices[i])
    return ranks


@kernel
def scramble(bits: np.uint64) -> np.uint64:
    """Map a word to one that looks unrelated to those of its neighbours, as SplitMix64 does."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _draw(seed: int, count: int, arriving: int, size: int, capacity: int) -> tuple[Ints, Ints]:
    """Return the slots that change, ascending, and the last of the arriving rows that lands in each."""
    holders = np.full(min(capacity, size + arriving), -1)
    drawn = np.empty(_DRAWS_AT_ONCE, np.float64)
    for start in range(0, arriving, len(drawn)):
        for i in range(len(drawn)):  # Apart from the branches below, this vectorizes.
            drawn[i] = uniform(seed, count + start + i) * (count + start + i + 1)
        for i in range(min(len(drawn), arriving - start)):
            if drawn[i] < capacity:
                slot = size if count + start + i < capacity else min(int(drawn[i]), size)
                holders[slot], size = start + i, size + (slot == size)
    slots, changed = np.empty(size, dtype=np.int64), 0
    for slot in range(size):
        if holders[slot] >= 0:
            slots[changed], holders[changed] = slot, holders[slot]
            changed += 1
    return slots[:changed], holders[:changed]
