"""NumPy's `.npy` format, read in place."""

import io
import math
import tokenize
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from epitomize import InvalidInputError

_HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}


def read_array(data: bytes, kinds: str = "fiub") -> NDArray[Any]:
    """Return a read-only view of the array in `data`, whose dtype must be of one of `kinds`.

    `np.load` would allocate whatever the header declares.
    """
    # The header follows the magic, the version and its own length, which takes 2 bytes in version 1 and 4 later.
    offset = (10 if data[6:7] == b"\x01" else 12) + int.from_bytes(data[8:10], "little")
    shape, fortran_order, dtype = _read_header(data[:offset])
    if dtype.kind not in kinds or not dtype.itemsize:
        raise InvalidInputError(f"the .npy array holds {dtype}, which is not taken here; convert it with astype")
    declared, present = math.prod(shape) * dtype.itemsize, len(data) - offset
    if declared != present or len(shape) > 2 or not all(type(n) is int and 0 <= n < 2**31 for n in shape):
        raise InvalidInputError(
            f"the .npy header declares shape {shape} of {dtype}, and {present:,} bytes follow; "
            "send one whole array, with a row for each point"
        )
    return np.frombuffer(data, dtype, offset=offset).reshape(shape, order="F" if fortran_order else "C")


@lru_cache(64)
def _read_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """NumPy compiles a header as Python, which takes longer than checking a small batch, and a producer repeats it."""
    file = io.BytesIO(header)
    try:
        return _HEADER_READERS[npy.read_magic(file)](file)
    except (ValueError, LookupError, TypeError, SyntaxError, RecursionError, MemoryError, tokenize.TokenError):
        raise InvalidInputError("the bytes are not a .npy array, as numpy.save writes it") from None
