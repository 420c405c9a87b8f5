"""Holding BLAS to one thread while the engine works.

Its products are small, and alternate between NumPy's copy of BLAS and SciPy's. The idle threads of each spin and take
the cores from the other, which makes most calls two to five times slower.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  (loads SciPy's copy, so that the controller finds it)
from threadpoolctl import ThreadpoolController

_changing = threading.Lock()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS, unless it is limited already: a call that began under another's limit would put that limit back."""
    limit = ExitStack()
    with _changing:
        if any(library.num_threads > 1 for library in _libraries().lib_controllers):
            limit.enter_context(_libraries().limit(limits=1))
    try:
        yield
    finally:
        with _changing:
            limit.close()
