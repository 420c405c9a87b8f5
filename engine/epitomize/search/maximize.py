"""The one way into the five maximizers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from epitomize import checks
from epitomize.compiled import Ints
from epitomize.search.annealing import annealing
from epitomize.search.climbing import hill_climbing, random_restart
from epitomize.search.genetic import genetic
from epitomize.search.mimic import mimic
from epitomize.search.options import Options
from epitomize.search.problem import Problem
from epitomize.search.run import Cancel, Progress, Result, Run

_MAXIMIZERS: dict[str, Callable[[Run], None]] = {
    "hill_climbing": hill_climbing,
    "random_restart": random_restart,
    "annealing": annealing,
    "genetic": genetic,
    "mimic": mimic,
}


def optimize(
    problem: Problem, method: str = "annealing", *, cancel: Cancel = None, progress: Progress = None, **options: Any
) -> Result:
    """Search for a problem's fittest state, and return the best one that was ever seen.

    All five methods are heuristics. Equal arguments give equal results, unless the clock or `cancel` ends the run.

    Parameters
    ----------
    method : {"hill_climbing", "random_restart", "annealing", "genetic", "mimic"}
    cancel : callable, optional
        Asked about every 20 ms, as in `cancel=event.is_set`. Once it answers True the best so far is returned.
    progress : callable, optional
        Told as often what share of the budget is used.
    seed : int, default 0
    start : "random" or a state, default "random"
    max_evaluations, max_seconds, restarts : optional
        The run ends at the first of these. With none, it gets 100,000 evaluations, or 20 restarts, or one whole climb.
    temperature, cooling : float, optional
        Annealing's first T and its factor c for each proposal. Each is calibrated unless given.
    population : int, default 200
    keep : float, default 0.1
        The fittest share of a generation, which survives. Mimic fits its tree to it.
    mutation : float, default 1 / length
        The chance that each position of a child changes (genetic).

    >>> from epitomize.search import FourPeaks
    >>> optimize(FourPeaks(20), "genetic", max_evaluations=5000).value
    37.0
    """
    return Search.of(problem, method, **options).run(cancel, progress)


@dataclass(slots=True)
class Search:
    """A checked search that has not begun."""

    problem: Problem
    options: Options
    seed: int
    start: Ints | None

    @classmethod
    def of(cls, problem: Problem, method: str, /, seed: Any = None, start: Any = None, **options: Any) -> Self:
        """Check the arguments of `optimize`."""
        if not isinstance(problem, Problem):
            raise checks.refusal("problem", "a Problem, such as FunctionProblem(fitness, length)", problem)
        checked = Options.of(method, **options)
        checked.check_size(problem.length, problem.values, problem.distinct)
        random = start is None or (isinstance(start, str) and start == "random")
        seed = 0 if seed is None else checks.integer("seed", seed, 0, 2**63 - 1)
        return cls(problem, checked, seed, None if random else problem.checked_state("start", start))

    def run(self, cancel: Cancel = None, progress: Progress = None) -> Result:
        """Run it to its end."""
        run = Run(self.problem, self.options, self.seed, self.start, cancel, progress)
        _MAXIMIZERS[self.options.method](run)
        return run.result()
