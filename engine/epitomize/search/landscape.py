"""How states are scored inside a maximizer's compiled loop.

A `Landscape` is a named tuple of arrays whose four methods Numba compiles into each loop. The loops are plain functions
that reach the methods through the four functions at the end of this module, and each is compiled once for each kind of
problem. So the choice of method costs nothing at run time.
"""

import functools
import types
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

from numba import njit
from numba.extending import overload, register_jitable

from epitomize.compiled import Ints

Function = TypeVar("Function", bound=Callable[..., Any])

Neighbour = tuple[int, int, float]
"""A move's position and value, and the fitness that it leads to."""


class Landscape(Protocol):
    """Fitness, and what is remembered about the visited state so that its neighbours are cheap to score."""

    def evaluate(self, state: Ints) -> float:
        """Return the fitness of any state. The visited state stays as it is."""

    def visit(self, state: Ints) -> float:
        """Make `state` the visited state, and return its fitness."""

    def neighbour(self, state: Ints, index: int) -> Neighbour:
        """Score one of the visited state's neighbours. The fitness is −∞ where the move is not allowed."""

    def move(self, state: Ints, position: int, value: int) -> None:
        """Change the visited state, in place."""


@functools.cache
def compile_loop(loop: Any, kind: str, cached: bool) -> Any:
    """Compile a loop for one kind of problem."""
    # The name picks the cache's file. Numba unpickles every type in one, so kinds of problem must not share it.
    named = types.FunctionType(loop.__code__, loop.__globals__)
    named.__qualname__ = f"{loop.__name__}.{kind}"
    return njit(cache=cached, nogil=True, error_model="numpy")(named)


def helper(function: Function) -> Function:
    """Let a loop or a landscape's methods call `function`. It is compiled into them, with no entry point."""
    return cast(Function, register_jitable(error_model="numpy", forceinline=True)(function))


@helper
def numbered_move(state: Ints, values: int, index: int) -> tuple[int, int]:
    """Return the position and value of one of the moves that change a position to any other value."""
    position, value = divmod(index, values - 1)
    return position, value + (value >= state[position])


def compiled_by_type(call: Function) -> Function:
    """In a compiled loop, make `call` stand for its first argument's method of the same name."""
    overload(call, strict=False, jit_options={"error_model": "numpy", "forceinline": True})(
        lambda landscape, *_: getattr(landscape.instance_class, call.__name__)
    )
    return call


@compiled_by_type
def evaluate(landscape: Landscape, state: Ints) -> float:
    return landscape.evaluate(state)


@compiled_by_type
def visit(landscape: Landscape, state: Ints) -> float:
    return landscape.visit(state)


@compiled_by_type
def neighbour(landscape: Landscape, state: Ints, index: int) -> Neighbour:
    return landscape.neighbour(state, index)


@compiled_by_type
def move(landscape: Landscape, state: Ints, position: int, value: int) -> None:
    landscape.move(state, position, value)
