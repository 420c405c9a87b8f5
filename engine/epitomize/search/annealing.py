"""Simulated annealing with geometric cooling (Kirkpatrick, Gelatt and Vecchi 1983)."""

import math

import numpy as np

from epitomize.compiled import Floats, Ints
from epitomize.search.draws import Generator, below, uniform
from epitomize.search.landscape import Landscape, move, neighbour
from epitomize.search.options import UNLIMITED
from epitomize.search.run import Run

_CALIBRATION_SHARE = 0.05
_CALIBRATION_SWEEPS = 4
_REMEMBERED_LOSSES = 256
# T falls between these multiples of a small loss, which is then taken with odds from 1 in 7 to 1 in a million.
_HOT, _COLD = 0.5, 0.07


def annealing(run: Run) -> None:
    """Take a random neighbour if it is no worse, and otherwise with probability exp(Δf / T); then T ← cT.

    A heuristic. Unless both T and c are given, a short walk at T = 0 first measures what a small step down costs near
    a local optimum. T starts from that cost and ends far below it just as the budget does.
    """
    options, walk = run.options, _Walk(run)
    hot, cooling, cold = options.temperature, options.cooling, 0.0
    if hot is None or cooling is None:
        loss = walk.small_loss()
        hot = _HOT * loss if hot is None else hot
        cold = min(hot, _COLD * loss)
    fall = cold / hot if hot else 1.0
    if cooling is None and options.max_evaluations == UNLIMITED:
        while run.allowance:
            walk.advance(run.allowance, hot * fall ** run.share_done(), 1.0)
    else:
        steps = options.max_evaluations - run.evaluations
        walk.advance(steps, hot, fall ** (1 / max(steps, 1)) if cooling is None else cooling)


class _Walk:
    """The current state, and the losses of the latest proposals that were worse."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._fitness = run.start_fitness
        self._losses = np.zeros(_REMEMBERED_LOSSES)

    def advance(self, steps: int, temperature: float, cooling: float) -> None:
        """Make `steps` proposals, or as many as the budgets allow."""
        run, propose = self._run, self._run.problem.compiled(_propose)
        state, neighbours, end = run.start, run.problem.neighbours, run.evaluations + steps
        while count := min(run.allowance, end - run.evaluations):
            walker = run.landscape, run.generator, state, self._fitness, self._losses, neighbours
            made, self._fitness, temperature = propose(*walker, run.evaluations, count, temperature, cooling, run.bar)
            run.spend(made)
            run.offer(state, self._fitness)

    def small_loss(self) -> float:
        """Walk uphill for a little of the budget, and return the lower quartile of the losses that were met last."""
        run = self._run
        sweeps = max(_CALIBRATION_SWEEPS * run.problem.neighbours, _REMEMBERED_LOSSES)
        self.advance(min(sweeps, math.ceil(_CALIBRATION_SHARE * run.options.max_evaluations)), 0.0, 1.0)
        rounding = run.bar - self._fitness if self._fitness > -math.inf else 0.0
        losses = np.sort(self._losses[(self._losses > rounding) & np.isfinite(self._losses)])
        return float(losses[len(losses) // 4]) if len(losses) else 1.0


def _propose(
    landscape: Landscape,
    generator: Generator,
    state: Ints,
    fitness: float,
    losses: Floats,
    neighbours: int,
    done: int,
    count: int,
    temperature: float,
    cooling: float,
    record: float,
) -> tuple[int, float, float]:
    """Make `count` proposals, or stop at a fitness above `record`. Return how many were made, the fitness and T.

    It changes `state`, and writes each loss into the ring `losses`, at the place after the `done` earlier proposals.
    """
    made = 0
    while made < count and fitness <= record:
        position, value, proposed = neighbour(landscape, state, below(generator, neighbours))
        accepted = proposed >= fitness
        if not accepted:
            loss = losses[(done + made) % _REMEMBERED_LOSSES] = fitness - proposed
            # Past 37 T the probability is below the generator's resolution.
            accepted = loss < 37 * temperature and uniform(generator) < math.exp(-loss / temperature)
        if accepted:
            move(landscape, state, position, value)
            fitness = proposed
        temperature = temperature * cooling if temperature > 1e-300 else 0.0  # denormals are slow
        made += 1
    return made, fitness, temperature
