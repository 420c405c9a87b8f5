"""Holding BLAS to one thread while the engine works.

Its products are small, and alternate between NumPy's copy of BLAS and SciPy's. The idle threads of each spin and take
the cores from the other, which makes most calls two to five times slower.
"""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, wraps
from typing import ParamSpec, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's copy, so that the controller finds it)
from threadpoolctl import ThreadpoolController

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_changing = threading.Lock()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def one_blas_thread(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Limit BLAS during each call, unless it is limited already: that limit might end first, and must not come back."""

    @wraps(function)
    def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        limit = None
        with _changing:
            if any(library.get_num_threads() > 1 for library in _libraries().lib_controllers):
                limit = ExitStack()
                limit.enter_context(_libraries().limit(limits=1))
        try:
            return function(*arguments, **options)
        finally:
            if limit:
                with _changing:
                    limit.close()

    return call
