"""The float32 screen: b, u and bᵀu for a tile of points at the cost of two matrix products and one exp.

It only rules points out. Each figure comes with a margin for its rounding error, and whatever the margin leaves in
doubt is decided in float64, so the screen cannot change a result. Similarities here lack the factor α.
"""

import math
from typing import NamedTuple

import numpy as np

from epitomize import tiles
from epitomize.compiled import Floats, Ints, Reals, Singles, borrowing_kernel, kernel
from epitomize.distances import four_rows

_ROUNDING = 2.0**-24
_LEAST_EXPONENT = np.float32(-30.0)
"""Similarities are kept above 2⁻³⁰, since denormals are slow."""

_EXP2_ERROR = 4e-6
_EXP2 = tuple(np.float32(c) for c in (1.0, 0.69312105, 0.24022349, 0.05592198, 0.00966637))
"""The polynomial that interpolates 2^x at the Chebyshev nodes of [−½, ½]."""

_ROUNDER = np.float32(1.5 * 2**23 + 127)
"""Adding this rounds to a whole number, and leaves the exponent field of 2 to that power in the lowest bits."""


class Tallies(NamedTuple):
    """For each row of a tile: bᵀu, the highest of its bars, and a margin for the error in bᵀu plus that in any u_i²."""

    explained: Singles
    bars: Singles
    margins: Singles


@kernel
def cast_inverse(inverse: Floats, narrow: Singles) -> None:
    """Copy the top left of M to float32, without entries that would lead to denormals."""
    for i in range(len(narrow)):
        for j in range(len(narrow)):
            narrow[i, j] = inverse[i, j] if abs(inverse[i, j]) > 1e-18 else 0.0


@kernel
def exponentiate(b: Singles, member_norms: Singles, norms: Singles) -> None:
    """Turn a tile's products into similarities."""
    c0, c1, c2, c3, c4 = _EXP2
    for slot in range(b.shape[0]):
        member_norm = member_norms[slot]
        for i in range(b.shape[1]):
            exponent = b[slot, i] - (member_norm + norms[i])
            exponent = exponent if exponent > _LEAST_EXPONENT else _LEAST_EXPONENT
            rounded = np.float32(exponent + _ROUNDER)
            x = exponent - (rounded - _ROUNDER)
            power = np.int32(rounded.view(np.int32) << np.int32(23)).view(np.float32)
            b[slot, i] = power * (c0 + x * (c1 + x * (c2 + x * (c3 + x * c4))))


@borrowing_kernel
def explain(
    narrow: Singles, floors: Singles, boosts: Singles, b: Singles, norms: Singles, width: int, u: Singles, out: Tallies
) -> None:
    """Fill `u` = M b and the tallies. A row's bars are floors[i] + boosts[i] · u_i², and the last floor alone.

    The exponent's error grows with the squared length of a row and its near members, and with √d as the errors of a
    sum do. A relative error η in b moves bᵀu and u_i² by at most 2η‖b‖‖u‖ each, and ‖u‖² ≤ bᵀu since ‖M‖ ≤ 1.
    """
    tiles.multiply(narrow, b, u)
    size, count = b.shape
    explained, bars, margins = out
    for i in range(count):
        explained[i], bars[i], margins[i] = 0.0, floors[size], 0.0
    # Four members at a time halve the cost. Where the last is repeated to make up four, it counts once.
    for first in range(0, size, 4):
        p, q, r, s = slots = four_rows(first, size)
        counts = np.float32(1), np.float32(q > p), np.float32(r > q), np.float32(s > r)
        floor, boost = (floors[p], floors[q], floors[r], floors[s]), (boosts[p], boosts[q], boosts[r], boosts[s])
        for i in range(count):
            total, highest, squares = explained[i], bars[i], margins[i]
            for j in range(4):
                similarity, projection = counts[j] * b[slots[j], i], u[slots[j], i]
                total, squares = total + similarity * projection, squares + similarity * similarity
                bar = floor[j] + boost[j] * projection * projection
                highest = bar if bar > highest else highest
            explained[i], bars[i], margins[i] = total, highest, squares
    growth = np.float32(2 * _ROUNDING * (math.sqrt(width) + 4))
    product_error = np.float32(2 * _ROUNDING * (math.sqrt(size) + 2))
    for i in range(count):
        relative = np.float32(_EXP2_ERROR) + growth * (norms[i] + np.float32(4.0))
        squared_length = margins[i] + np.float32(1e-7)
        margin = np.float32(4.0) * relative * np.sqrt(squared_length * (abs(explained[i]) + np.float32(1e-7)))
        margin += (product_error + np.float32(4.0) * relative * relative) * squared_length
        margins[i] = margin if relative < np.float32(0.05) else np.float32(np.inf)


@kernel
def block_similarities(
    rows: Reals, wanted: Ints, origin: Floats, weights: Floats, members: Floats, gamma: float
) -> tuple[Singles, Singles]:
    """Return `b` and `norms` for the `wanted` rows, of which there is at least one, with padding after them."""
    centred = tiles.frame(rows, members, origin, weights, gamma)
    doubled, member_norms = tiles.cast_members(members, centred)
    kept = np.empty(tiles.padded(len(wanted)), np.int64)
    for place in range(len(wanted)):
        kept[place] = wanted[place]
    tiles.pad(kept, len(wanted))
    b, norms = np.empty((len(members), len(kept)), np.float32), np.empty(len(kept), np.float32)
    scratch = np.empty(len(kept) * rows.shape[1], np.float32)
    tiles.products(rows, kept, centred, doubled, scratch, norms, b)
    exponentiate(b, member_norms, norms)
    return b, norms


@kernel
def residual_bounds(inverse: Floats, b: Singles, norms: Singles, width: int, alpha: float) -> Floats:
    """Bound the residual of each column of `b`. As members are added, residuals only fall, so the bound stays."""
    size, count = b.shape
    narrow, u = np.empty((size, size), np.float32), np.empty((size, count), np.float32)
    each, no_bars, bounds = tiles.aligned(3, count), np.zeros(size + 1, np.float32), np.empty(count)
    tallies = Tallies(each[0], each[1], each[2])
    cast_inverse(inverse, narrow)
    explain(narrow, no_bars, no_bars, b, norms, width, u, tallies)
    for i in range(count):
        surely = tallies.explained[i] - tallies.margins[i]
        bounds[i] = 1.0 + alpha - (alpha * alpha * surely if surely > 0 else 0.0)
    return bounds
