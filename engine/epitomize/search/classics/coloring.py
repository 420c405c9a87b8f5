"""Graph colouring. A neighbour is scored from the edges of one node."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from epitomize import checks
from epitomize.compiled import Floats, Ints
from epitomize.search.landscape import Landscape, Neighbour, evaluate, helper, numbered_move
from epitomize.search.problem import MAX_LENGTH, MAX_VALUES, Problem, integers


class MaxKColoring(Problem):
    """A colour for each node of a graph, scored by the number of edges whose ends differ.

    Parameters
    ----------
    edges : array-like of shape (edges, 2)
        Pairs of different nodes, which are numbered from 0. An edge that is listed twice counts once.
    colors : int
        How many colours there are.
    """

    cached = True

    def __init__(self, edges: ArrayLike, colors: int) -> None:
        self.values = checks.integer("colors", colors, 2, MAX_VALUES)
        pairs = integers(edges)
        if pairs is None or pairs.shape[1:] != (2,) or not len(pairs) or pairs.min() < 0 or pairs.max() >= MAX_LENGTH:
            raise checks.refusal("edges", f"a list of pairs of nodes from 0 to {MAX_LENGTH - 1:,}", edges)
        for row in np.flatnonzero(pairs[:, 0] == pairs[:, 1])[:1]:
            raise checks.refusal(f"edges[{row}]", "a pair of different nodes", pairs[row].tolist())
        self.length = int(pairs.max()) + 1
        tails, self._heads = np.divmod(np.union1d(pairs @ [self.length, 1], pairs @ [1, self.length]), self.length)
        self._offsets = np.searchsorted(tails, np.arange(self.length + 1))
        self._edges = np.column_stack([tails, self._heads])[tails < self._heads].astype(np.uint32)

    def landscape(self) -> Landscape:
        return _Graph(self._edges, self._offsets, self._heads, self.values, np.zeros(1))


class _Graph(NamedTuple):
    edges: NDArray[np.uint32]  # unsigned, which spares Numba its check for negative indices
    offsets: Ints
    heads: Ints  # the nodes beside node i are heads[offsets[i]:offsets[i + 1]]
    colors: int
    fitness: Floats  # of the visited state

    def evaluate(self, state: Ints) -> float:
        differing = 0
        for edge in range(len(self.edges)):
            differing += state[self.edges[edge, 0]] != state[self.edges[edge, 1]]
        return float(differing)

    def visit(self, state: Ints) -> float:
        self.fitness[0] = fitness = evaluate(self, state)
        return fitness

    def neighbour(self, state: Ints, index: int) -> Neighbour:
        node, color = numbered_move(state, self.colors, index)
        return node, color, _recolored(self, state, node, color)

    def move(self, state: Ints, position: int, value: int) -> None:
        self.fitness[0] = _recolored(self, state, position, value)
        state[position] = value


@helper
def _clashes(graph: _Graph, state: Ints, node: int, color: int) -> int:
    """Count the nodes beside `node` that have this colour."""
    count = 0
    for edge in range(graph.offsets[node], graph.offsets[node + 1]):
        count += state[graph.heads[edge]] == color
    return count


@helper
def _recolored(graph: _Graph, state: Ints, node: int, color: int) -> float:
    return float(graph.fitness[0] + _clashes(graph, state, node, state[node]) - _clashes(graph, state, node, color))
