"""What all maximizers share while they run: the budgets, the best state so far, and its curve."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from epitomize.compiled import Floats, Ints
from epitomize.search import draws
from epitomize.search.landscape import Landscape, helper, visit
from epitomize.search.options import Options
from epitomize.search.problem import Problem

Cancel = Callable[[], bool] | None
Progress = Callable[[float], object] | None

MAX_CURVE_POINTS = 1000
_STRIDE_SECONDS = 0.02
# Incremental updates drift by rounding, and a gain smaller than this share of the fitness may be just that.
_TOLERANCE = 1e-11


@dataclass(frozen=True, eq=False, kw_only=True)
class Trace:
    """How a search went.

    Attributes
    ----------
    evaluations : int
        States and neighbours scored, apart from the start.
    curve, curve_evaluations : ndarray
        The best fitness so far, and the evaluations after which it was known. The curve never falls, and ends at the
        result's value.
    stopped : str
        `finished` if the method came to its own end; otherwise `max_evaluations`, `max_seconds` or `cancelled`.
    """

    evaluations: int
    curve: Floats
    curve_evaluations: Ints
    stopped: str

    def trace_dict(self) -> dict[str, Any]:
        """Return these four fields as JSON values."""
        return {
            "evaluations": self.evaluations,
            "curve": self.curve.tolist(),
            "curve_evaluations": self.curve_evaluations.tolist(),
            "stopped": self.stopped,
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Trace):
    """The best state that a search ever saw and its fitness, with the search's `Trace`."""

    state: Ints
    value: float

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON values."""
        return {"state": self.state.tolist(), "value": self.value, **self.trace_dict()}


def _visit(landscape: Landscape, state: Ints) -> float:
    return visit(landscape, state)


@helper
def bar(fitness: float) -> float:
    """Return what a fitness must exceed to count as better than this one."""
    return fitness * (1 + _TOLERANCE if fitness > 0 else 1 - _TOLERANCE)


class Run:
    """One search in progress.

    A maximizer is one compiled loop that can be resumed. It returns to Python only with a state above `bar` to
    `offer`, or after `allowance` evaluations, which are about 20 ms of work, since it cannot see the clock. So it
    hardly holds the GIL. Where those cuts fall never changes a result.
    """

    def __init__(
        self,
        problem: Problem,
        options: Options,
        seed: int,
        start: Ints | None,
        cancel: Cancel,
        progress: Progress,
    ) -> None:
        self.problem = problem
        self.options = options
        self.landscape = problem.landscape()
        self.generator = draws.seeded(seed)
        self.start = self.random_states(1)[0] if start is None else start.copy()
        self.start_fitness = self._visit(self.start)
        self.evaluations = 0
        self.restarts = 0
        self.stopped = ""
        self.allowance = 0
        self.bar = bar(self.start_fitness)
        self._best = self.start.copy()
        self._curve = [self.start_fitness]
        self._curve_evaluations = [0]
        self._cancel = cancel
        self._progress = progress
        self._stride = 1
        self._began = self._checked = perf_counter()
        self._checked_evaluations = 0
        self._check()

    def random_states(self, count: int) -> Ints:
        """Draw `count` states, as rows."""
        states = np.empty((count, self.problem.length), dtype=np.int64)
        draws.randomize(self.generator, states, self.problem.values, self.problem.distinct)
        return states

    def _visit(self, state: Ints) -> float:
        """Make `state` the landscape's visited state, and return its fitness."""
        return self.problem.compiled(_visit)(self.landscape, state)

    def offer(self, state: Ints, fitness: float) -> None:
        """Keep a copy of `state` if it is the best so far."""
        if fitness > self.bar:
            self.bar = bar(fitness)
            self._best = state.copy()
            self._curve.append(fitness)
            self._curve_evaluations.append(self.evaluations)

    def spend(self, evaluations: int) -> None:
        """Count evaluations. Afterwards `allowance` is 0 only if the run must stop."""
        self.evaluations += evaluations
        self.allowance -= evaluations
        if not self.allowance:
            self._check()

    def share_done(self) -> float:
        """Return the share that is used of the budget that is nearest to its end."""
        options = self.options
        seconds = self._checked - self._began
        return max(
            self.evaluations / max(options.max_evaluations, 1),
            self.restarts / (options.restarts + 1),
            1.0 if seconds >= options.max_seconds else seconds / options.max_seconds,
        )

    def result(self) -> Result:
        """Return the best state, with its fitness computed afresh."""
        value = self._visit(self._best)
        step = -(-len(self._curve) // (MAX_CURVE_POINTS - 2))
        found = self._curve_evaluations
        return Result(
            state=self._best,
            value=value,
            evaluations=self.evaluations,
            curve=np.minimum([*self._curve[:-1:step], value, value], value),
            curve_evaluations=np.array([*found[:-1:step], found[-1], self.evaluations]),
            stopped=self.stopped or "finished",
        )

    def _check(self) -> None:
        """Stop the run if a budget or the caller says so; otherwise grant the next stride."""
        now = perf_counter()
        if done := self.evaluations - self._checked_evaluations:
            self._stride = max(1, min(8 * done, int(done * _STRIDE_SECONDS / (now - self._checked + 1e-9))))
        self._checked, self._checked_evaluations = now, self.evaluations
        if self._progress:
            self._progress(self.share_done())
        if self._cancel and self._cancel():
            self.stopped = "cancelled"
        elif self.evaluations >= self.options.max_evaluations:
            self.stopped = "max_evaluations"
        elif now - self._began >= self.options.max_seconds:
            self.stopped = "max_seconds"
        else:
            self.allowance = min(self._stride, self.options.max_evaluations - self.evaluations)
