"""Compile the Numba kernels ahead of the first real call: `python -m epitomize.warmup`."""

import numpy as np

from epitomize.search import FourPeaks, Knapsack, MaxKColoring, optimize
from epitomize.selection import select
from epitomize.settings import OBJECTIVES, SEARCH_METHODS
from epitomize.summarizer import Summarizer


def warm() -> None:
    """Compile, or load from the cache on disk, what a stream with default settings needs."""
    rows = np.random.default_rng(0).random((128, 2))
    for dtype in np.float32, np.float64:
        stream = Summarizer(k=3, block_size=16)
        stream.add(rows.astype(dtype))
        stream.score(rows)


def warm_all() -> None:
    """Do the same for every objective and every method of `select`, and for the classic search problems."""
    warm()
    rows = np.random.default_rng(0).random((2200, 2))
    for dtype in np.float32, np.float64:
        select(rows.astype(dtype), 3, "sieve", gamma=1.0)
        select(np.tile(rows.astype(dtype), (50, 1)), 30, "swap", threads=2)
        for scale in "range", "unit":
            select(rows[:10].astype(dtype), 3, relevance=rows[:10, 0], scale=scale)
    for count in 10, len(rows):
        select(rows[:count], 3, objective="coverage", scale="unit")
    for method in SEARCH_METHODS:
        for objective in OBJECTIVES:
            select(rows[:10], 3, method, objective=objective, start="random", max_evaluations=500)
        for problem in FourPeaks(4), Knapsack([1, 2], [1, 2], 2), MaxKColoring([[0, 1], [1, 2], [0, 2]], 2):
            optimize(problem, method, start=[0] * problem.length, max_evaluations=500)
    select(rows, 3, "hill_climbing", max_evaluations=0)


if __name__ == "__main__":
    warm_all()
