"""Steepest-ascent hill climbing, from one start or from many.

At a local optimum of a small problem, a climb tries *detours*: one or two moves that may lead down, after each of which
it looks for a step that ends above the optimum.
"""

from typing import NamedTuple

import numpy as np

from epitomize.compiled import Ints
from epitomize.search.draws import Generator, holds, randomize
from epitomize.search.landscape import Landscape, Neighbour, helper, move, neighbour, visit
from epitomize.search.run import Run, bar

# A problem's size is the number of its pairs of moves.
_SMALL = 25_000
_TINY = 5_000


class _Place(NamedTuple):
    """Where a climb stands, which may be in the middle of a step."""

    fitness: float  # of the state, before any detour
    restarts: int
    moves: int  # in the detour
    scored: int  # how many neighbours
    best: Neighbour  # of those; its position is −1 until one beats `fitness`


class _Rules(NamedTuple):
    values: int
    distinct: bool
    neighbours: int
    restarts: int
    first_longest: int  # the most moves in a detour of the first climb
    longest: int  # and of the others


def hill_climbing(run: Run) -> None:
    """Move to the best neighbour until none is better.

    A heuristic: it ends at a local optimum. On a small problem it goes on from there while any pair of moves is better,
    and among the subsets of a tiny pool while any three are.
    """
    _climb_from_starts(run, 0)


def random_restart(run: Run) -> None:
    """Climb from the start, and then from `restarts` random states."""
    _climb_from_starts(run, run.options.restarts)


def _climb_from_starts(run: Run, restarts: int) -> None:
    problem, state = run.problem, run.start
    size = problem.length * problem.values * problem.neighbours
    longest = 1 if size <= _SMALL else 0
    first_longest = 2 if problem.distinct and size <= _TINY else longest
    rules = _Rules(problem.values, problem.distinct, problem.neighbours, restarts, first_longest, longest)
    climber = run.landscape, run.generator, rules, state, np.zeros((2, 2), dtype=np.int64)
    climb, place, going = problem.compiled(_climb), _facing(run.start_fitness, 0, 0), True
    while going and run.allowance:
        made, going, place = climb(*climber, place, run.allowance, run.bar)
        run.restarts = place.restarts
        run.spend(made)
        run.offer(state, place.fitness)
    position, value, reached = place.best
    if position >= 0:  # the budget ended in the middle of a step
        state[position] = value
        run.offer(state, reached)


def _climb(
    landscape: Landscape,
    generator: Generator,
    rules: _Rules,
    state: Ints,
    detour: Ints,
    place: _Place,
    count: int,
    record: float,
) -> tuple[int, bool, _Place]:
    """Go on from `place` for `count` evaluations, or to a fitness above `record`. It changes `state` and `detour`.

    Return the evaluations made, whether anything is left to try, and the new place.
    """
    made = 0
    while made < count and place.fitness <= record:
        fitness, restarts, moves, first, best = place
        longest = rules.longest if restarts else rules.first_longest
        if moves > longest:
            randomize(generator, state.reshape(1, -1), rules.values, rules.distinct)
            made, place = made + 1, _facing(visit(landscape, state), restarts + 1, 0)
            continue
        last = min(first + count - made, rules.neighbours)
        for index in range(first, last):
            rival = neighbour(landscape, state, index)
            if rival[2] > best[2]:
                best = rival
        made += last - first
        if last < rules.neighbours:
            place = _Place(fitness, restarts, moves, last, best)
        elif best[0] >= 0:
            move(landscape, state, best[0], best[1])
            place = _facing(best[2], restarts, 0)
        else:
            place = _facing(fitness, restarts, _next_detour(landscape, rules, state, detour, moves, longest))
            if place.moves > longest and restarts == rules.restarts:
                return made, False, place
    return made, True, place


@helper
def _facing(fitness: float, restarts: int, moves: int) -> _Place:
    """Return the place at which a step begins."""
    return _Place(fitness, restarts, moves, 0, (-1, -1, bar(fitness)))


@helper
def _next_detour(landscape: Landscape, rules: _Rules, state: Ints, detour: Ints, moves: int, longest: int) -> int:
    """Turn a detour of `moves` moves into the next, and return its length: `longest` + 1 once all have been tried.

    Detours count up like an odometer, and change positions in rising order. A row of `detour` holds a position that
    was changed, and its old value.
    """
    depth, number = moves, len(state) * rules.values  # a move's number is position × values + value
    while moves <= longest:
        position, value = divmod(number, rules.values)
        if position < len(state):
            if value == state[position] or (rules.distinct and holds(state, value)):
                number += 1
                continue
            detour[depth, 0], detour[depth, 1] = position, state[position]
            depth, number = depth + 1, (position + 1) * rules.values
        elif depth:
            position, value = detour[depth - 1, 0], detour[depth - 1, 1]
            depth, number = depth - 1, position * rules.values + state[position] + 1
        else:
            moves, number = moves + 1, 0
            continue
        move(landscape, state, position, value)
        if depth == moves:
            break
    return moves
