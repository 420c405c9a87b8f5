"""The tree-shaped distribution that fits a sample best (Chow and Liu 1968), and drawing from it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epitomize.compiled import Floats, Ints, kernel
from epitomize.search.draws import Generator, uniform

Bits = NDArray[np.uint64]


class Tree(NamedTuple):
    """Each variable depends on one parent.

    Attributes
    ----------
    order : ndarray of shape (variables,)
        The variables, each after its parent.
    parents : ndarray of shape (variables,)
        A variable that depends on none, like the root, is its own parent.
    cumulative : ndarray of shape (variables, values, values)
        P(variable ≤ b | parent = a) at [variable, a, b].
    """

    order: Ints
    parents: Ints
    cumulative: Floats


@kernel
def fit_tree(samples: Ints, prior: Floats, noise: float) -> Tree:
    """Fit rows of integers below `len(prior)`, in O(variables² · values² · rows / 64) time.

    The tree spans the pairwise mutual information at its maximum. Each conditional is smoothed twice: toward the
    variable's own frequencies by one pseudo-count, and toward `prior` by the share `noise`, so that no value dies.
    """
    rows, variables = samples.shape
    bits = np.zeros((variables, len(prior), -(-rows // 64)), dtype=np.uint64)  # the rows that have each value
    counts = np.zeros((variables, len(prior)), dtype=np.int64)
    for row in range(rows):
        for variable, value in enumerate(samples[row]):
            bits[variable, value, row >> 6] |= np.uint64(1) << np.uint64(row & 63)
            counts[variable, value] += 1
    order, varying = np.arange(variables), 0
    for variable in range(variables):
        if counts[variable, samples[0, variable]] < rows:  # constants tell nothing, and go last
            order[varying], order[variable] = variable, order[varying]
            varying += 1
    parents = _span(bits, counts, rows, order[:varying])
    return Tree(order, parents, _conditionals(bits, counts, rows, parents, prior, noise))


@kernel
def draw_from(tree: Tree, generator: Generator, count: int) -> Ints:
    """Draw `count` rows, from the root down."""
    order, parents, cumulative = tree
    samples = np.zeros((count, len(order)), dtype=np.int64)
    for row in range(len(samples)):
        for variable in order:
            given, draw, value = samples[row, parents[variable]], uniform(generator), 0
            for b in range(cumulative.shape[2] - 1):
                value += draw >= cumulative[variable, given, b]
            samples[row, variable] = value
    return samples


@kernel
def _joint_count(bits: Bits, first: int, first_value: int, second: int, second_value: int) -> int:
    """Count the rows in which both variables have the given values."""
    count = 0
    for place in range(bits.shape[2]):
        word = bits[first, first_value, place] & bits[second, second_value, place]
        while word:  # LLVM turns this loop into one instruction
            word &= word - np.uint64(1)
            count += 1
    return count


@kernel
def _span(bits: Bits, counts: Ints, rows: int, order: Ints) -> Ints:
    """Run Prim's algorithm over the variables in `order`, sorting them as they join. Return every parent.

    With terms[c] = c log c, the mutual information of two variables is, but for constants, the sum of terms over their
    joint counts less the sums over each one's own. `links` holds each variable's strongest link to the tree so far.
    """
    terms, own_terms = np.zeros(rows + 1), np.zeros(len(bits))
    for count in range(1, rows + 1):
        terms[count] = count * np.log(count)
    for variable in order:
        for count in counts[variable]:
            own_terms[variable] += terms[count]
    parents, links = np.arange(len(bits)), np.full(len(bits), -np.inf)
    for joined in range(1, len(order)):
        newest, strongest = order[joined - 1], joined
        for place in range(joined, len(order)):
            variable = order[place]
            information = -own_terms[newest] - own_terms[variable]
            for a in range(bits.shape[1]):
                for b in range(bits.shape[1]):
                    information += terms[_joint_count(bits, newest, a, variable, b)]
            if information > links[variable]:
                links[variable], parents[variable] = information, newest
            if links[variable] > links[order[strongest]]:
                strongest = place
        order[joined], order[strongest] = order[strongest], order[joined]
    return parents


@kernel
def _conditionals(bits: Bits, counts: Ints, rows: int, parents: Ints, prior: Floats, noise: float) -> Floats:
    """Return the smoothed conditionals, as `Tree.cumulative`."""
    cumulative = np.empty((len(parents), len(prior), len(prior)))
    for variable in range(len(parents)):
        parent = parents[variable]
        for a in range(len(prior)):
            total = 0.0
            for b in range(len(prior)):
                chance = counts[variable, b] / rows
                if parent != variable:
                    chance = (_joint_count(bits, parent, a, variable, b) + chance) / (counts[parent, a] + 1)
                total += (1 - noise) * chance + noise * prior[b]
                cumulative[variable, a, b] = total
    return cumulative
