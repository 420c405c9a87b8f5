"""How Numba kernels are compiled, and the array types that they take."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Reals = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a serial, cached kernel that releases the GIL and computes in the order written."""
    return _compile(function, fastmath={"contract"})


def vector_kernel(function: _Function) -> _Function:
    """Like `kernel`, but sums may be reordered so that they vectorize. NaN and infinity keep their meaning.

    Use it only for sums: the compiler also feels free to move a division into an inner loop.
    """
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def borrowing_kernel(function: _Function) -> _Function:
    """Like `kernel`, for one that is called very often and neither allocates nor returns an array.

    It counts no references, which would take an atomic operation for each array and view that it touches.
    """
    return _compile(function, fastmath={"contract"}, allocates=False)


def _compile(function: _Function, fastmath: set[str], *, allocates: bool = True) -> _Function:
    """Return a function that Python and other kernels can call.

    Only a call from Python compiles an entry point. One for every kernel would make the first start a third longer.
    """
    # The client shares this module's types, and must not wait for Numba.
    from numba import njit
    from numba.extending import overload

    options: dict[str, Any] = {"error_model": "numpy", "fastmath": fastmath, "no_cfunc_wrapper": True}
    options["_nrt"] = allocates

    @cache
    def entry_point() -> Any:
        return njit(cache=True, nogil=True, **options)(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return entry_point()(*arguments)
        except SystemError as error:
            # Numba wraps a Ctrl-C that is noticed while it builds a tuple of arrays to return.
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    overload(call, strict=False, jit_options=options)(lambda *_: function)
    return cast(_Function, call)


def working_type(rows: NDArray[Any]) -> type[np.floating[Any]]:
    """Return float32 if that holds these rows exactly, and otherwise float64."""
    return np.float32 if rows.dtype.kind == "f" and rows.itemsize <= 4 else np.float64


def readable(rows: NDArray[Any]) -> Reals:
    """Return `rows` as read-only, C-ordered float32 or float64: any other kind of array would compile anew."""
    view = np.ascontiguousarray(rows, working_type(rows))
    view = view.view() if view.flags.aligned else view.copy()
    view.flags.writeable = False
    return view
