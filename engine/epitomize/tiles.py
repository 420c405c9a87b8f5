"""Distances in float32, by matrix product between some members and a tile of rows. They only ever rule things out."""

import math
from typing import NamedTuple

import numpy as np

from epitomize.compiled import Floats, Ints, Reals, Singles, borrowing_kernel, kernel, vector_kernel
from epitomize.distances import centre_of

_NARROW = 32
"""Up to this width, transposing a tile costs less than it saves in the matrix product."""


class Frame(NamedTuple):
    """A centre among the members, and the stretch that makes a similarity 2^(−squared distance).

    The shift and factors take raw rows to the same frame, in the rows' own precision.
    """

    centre: Floats
    stretch: float
    shift: Reals
    factors: Reals


@kernel
def aligned(count: int, length: int) -> Singles:
    """Allocate float32 rows from the start of a cache line. A vector that straddles two lines takes twice as long."""
    space = np.empty(count * length + 16, np.float32)
    start = np.int64(-space.ctypes.data & 63) // 4
    return space[start : start + count * length].reshape(count, length)


@kernel
def frame(rows: Reals, members: Floats, origin: Floats, weights: Floats, gamma: float) -> Frame:
    """Return the frame for these members, and for rows like these."""
    centre, stretch = centre_of(members), math.sqrt(gamma / math.log(2.0))
    shift, factors = np.empty(len(centre), rows.dtype), np.empty(len(centre), rows.dtype)
    for column in range(len(centre)):
        shift[column] = origin[column] + centre[column] / weights[column]
        centre[column] = (shift[column] - origin[column]) * weights[column]  # The shift was rounded.
        factors[column] = weights[column] * stretch
    return Frame(centre, stretch, shift, factors)


@vector_kernel
def cast_member(members: Floats, slot: int, frame: Frame, doubled: Singles, norms: Singles) -> None:
    """Write twice a member's centred float32 coordinates into `doubled`, and its squared length into `norms`."""
    total = 0.0
    for column in range(members.shape[1]):
        # A member this far out resembles no point that the screen can judge, and must not overflow.
        value = min(max((members[slot, column] - frame.centre[column]) * frame.stretch, -1e12), 1e12)
        doubled[slot, column] = 2.0 * value
        total += value * value
    norms[slot] = total


@kernel
def cast_members(members: Floats, frame: Frame) -> tuple[Singles, Singles]:
    """Return `doubled` and `norms` for all members."""
    doubled, norms = np.empty(members.shape, np.float32), np.empty(len(members), np.float32)
    for slot in range(len(members)):
        cast_member(members, slot, frame, doubled, norms)
    return doubled, norms


@kernel
def pad(kept: Ints, count: int) -> int:
    """Repeat the last of `count` rows up to the padded count, and return that."""
    for place in range(count, padded(count)):
        kept[place] = kept[count - 1]
    return padded(count)


@kernel
def padded(count: int) -> int:
    """Round a count of rows up to whole SIMD vectors."""
    return (count + 15) // 16 * 16


@borrowing_kernel
def products(
    rows: Reals, kept: Ints, frame: Frame, doubled: Singles, scratch: Singles, norms: Singles, b: Singles
) -> None:
    """Fill `b`, members × `kept` rows, with twice their inner products, and `norms` with the rows' squared lengths."""
    count, width = b.shape[1], rows.shape[1]
    if width <= _NARROW:
        by_column = scratch[: width * count].reshape(width, count)
        _cast_by_column(rows, kept, frame.shift, frame.factors, by_column, norms)
        multiply(doubled, by_column, b)
    else:
        by_row = scratch[: width * count].reshape(count, width)
        _cast_by_row(rows, kept, frame.shift, frame.factors, by_row, norms)
        _multiply_by_rows(doubled, by_row, b)


@kernel
def multiply(left: Singles, right: Singles, product: Singles) -> None:
    """Fill `product`. A borrowing kernel cannot call `np.dot` itself, since that returns an array."""
    np.dot(left, right, product)


@kernel
def _multiply_by_rows(doubled: Singles, by_row: Singles, b: Singles) -> None:
    if len(by_row) >= 8 * len(doubled):  # With the members transposed, BLAS need not do that to the larger tile.
        np.dot(doubled.T.copy().T, by_row.T, b)
    else:
        np.dot(doubled, by_row.T, b)


@vector_kernel
def _cast_by_row(rows: Reals, kept: Ints, shift: Reals, factors: Reals, tile: Singles, norms: Singles) -> None:
    # Rows from the four quarters take turns, since memory serves four streams faster than one.
    for turn in range(len(tile)):
        i = turn % 4 * (len(tile) // 4) + turn // 4
        row, total = rows[kept[i]], np.float32(0.0)
        for column in range(len(row)):
            value = np.float32((row[column] - shift[column]) * factors[column])
            tile[i, column] = value
            total += value * value
        norms[i] = total


@kernel
def _cast_by_column(rows: Reals, kept: Ints, shift: Reals, factors: Reals, tile: Singles, norms: Singles) -> None:
    width, count = tile.shape
    for i in range(count):
        norms[i] = 0.0
    for column in range(width):
        offset, factor = shift[column], factors[column]
        for i in range(count):
            value = tile[column, i] = np.float32((rows[np.uint64(kept[i]), column] - offset) * factor)
            norms[i] += value * value
