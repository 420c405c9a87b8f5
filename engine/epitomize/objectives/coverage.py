"""The coverage objective: 1 − (mean squared distance to the nearest exemplar) / (2 × total variance).

It is facility location on a ground set, which for a stream is its uniform sample. One random point scores about 0,
and the whole ground set scores 1.
"""

import numpy as np

from epitomize.compiled import Flags, Floats
from epitomize.distances import squared_norms
from epitomize.neighbours import nearest


class Coverage:
    """A ground set, and what `known` rows, which take no slots, already cover of it.

    Attributes
    ----------
    ground : (m, d) coordinates
    known : coordinates, or None
    start : (m,) each ground point's squared distance to the nearest known row, or infinity
    empty_cost : the sum of squared distances at which the value is 0
    unit : the sum of squared distances that is worth a value of 1
    """

    def __init__(self, ground: Floats, known: Floats | None = None) -> None:
        self.ground = ground
        self.known = known if known is not None and len(known) else None
        scatter = float(squared_norms(ground - ground.mean(axis=0)).sum()) if len(ground) else 0.0
        self.unit = 2 * scatter or 1.0
        self.start = np.full(len(ground), np.inf) if self.known is None else nearest(ground, self.known)[1]
        self.empty_cost = self.unit if self.known is None else float(self.start.sum())

    def is_new(self, coordinates: Floats) -> Flags:
        """Flag the rows that are no copy of a known one."""
        known = set() if self.known is None else {row.tobytes() for row in self.known + 0.0}
        return np.array([row.tobytes() not in known for row in coordinates + 0.0], dtype=bool)

    def costs(self, coordinates: Floats) -> Floats:
        """Return each ground point's exact squared distance to the nearest of a set and the known rows."""
        return np.minimum(self.start, nearest(self.ground, coordinates)[1] if len(coordinates) else np.inf)

    def value(self, coordinates: Floats) -> float:
        """Return the value of a set. With `known`, that is what the set adds to theirs."""
        return (self.empty_cost - float(self.costs(coordinates).sum())) / self.unit if len(coordinates) else 0.0
