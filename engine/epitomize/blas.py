"""Holding BLAS to one thread while the engine works.

Its products are small, and alternate between NumPy's copy of BLAS and SciPy's. The idle threads of each spin and take
the cores from the other, which makes most calls two to five times slower.
"""

import threading
from contextlib import ContextDecorator
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's copy, so that the controller finds it)
from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _OneThread(ContextDecorator):
    """The limit is the whole process's, so the first caller sets it and the last one puts back what was there."""

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit = _libraries().limit(limits=1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.restore_original_limits()


one_blas_thread = _OneThread()
