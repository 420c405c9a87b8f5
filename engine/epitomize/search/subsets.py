"""Searching a pool for a better summary than greedy's."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from epitomize import checks
from epitomize.compiled import Ints
from epitomize.errors import InvalidInputError
from epitomize.neighbours import nearest
from epitomize.offline.pool import Pool
from epitomize.search.maximize import Search
from epitomize.search.options import OPTION_NAMES, Options
from epitomize.search.problem import integers
from epitomize.search.run import Cancel, Progress, Trace
from epitomize.search.shortlist import SHORTLIST_SIZE, shortlist
from epitomize.search.subset_problems import CoverageSubsets, LogdetSubsets
from epitomize.settings import SEARCH_METHODS, Settings
from epitomize.summary import Summary

_MAX_COSTS = 2**28


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SearchSummary(Summary, Trace):
    """The best `Summary` that a search saw, with its `Trace`, and `greedy_value` to compare it with."""

    greedy_value: float

    def to_dict(self, vectors: bool = True) -> dict[str, Any]:
        """Return the summary and the trace as plain JSON values."""
        return {**super().to_dict(vectors), "greedy_value": self.greedy_value, **self.trace_dict()}


@dataclass(frozen=True)
class SubsetSearch:
    """A checked search for subsets. Checking takes no pool, so nothing is computed for a bad request."""

    settings: Settings
    options: Options
    start: str | Ints

    @classmethod
    def of(cls, count: int, /, start: Any = None, **options: Any) -> Self:
        """Check settings and search options for `count` points. `start` is "greedy", "random" or up to k indices."""
        setting_names = [field.name for field in fields(Settings)]
        for name in options:
            checks.choice("a setting or search option", name, [*setting_names, "start", *OPTION_NAMES])
        settings = Settings.of(SEARCH_METHODS, **{name: options.pop(name, None) for name in setting_names})
        checked = Options.of(settings.method, **options)
        slots, candidates = max(min(settings.k, count), 1), max(min(2 * settings.k + SHORTLIST_SIZE, count), 1)
        checked.check_size(slots, candidates, distinct=True)
        if settings.objective == "coverage" and candidates * min(count, settings.sample_size) > _MAX_COSTS:
            raise InvalidInputError(
                f"a search for coverage holds {candidates:,} candidates × the sample, which may be {_MAX_COSTS:,} "
                f"distances at most; lower k, or lower sample_size from {settings.sample_size:,}"
            )
        if start is None or (isinstance(start, str) and start in ("greedy", "random")):
            return cls(settings, checked, start or "greedy")
        rows = integers(start)
        if rows is None or rows.ndim != 1 or len(rows) > settings.k or not all(0 <= row < count for row in rows):
            allowed = f'"greedy", "random" or up to {settings.k:,} indices from 0 to {count - 1:,}'
            raise checks.refusal("start", allowed, start)
        return cls(settings, checked, rows)

    def run(
        self, pool: Pool, cancel: Cancel = None, progress: Progress = None, incumbent: Ints | None = None
    ) -> SearchSummary:
        """Search the pool. The default start is the better of greedy's set and the points with indices `incumbent`."""
        greedy = pool.greedy()
        baseline = pool.summarize(greedy)
        start = self._start_rows(pool, greedy, incumbent)
        candidates = shortlist(pool, greedy, greedy if start is None else start) if len(greedy) > pool.pins else None
        if candidates is None or len(candidates) <= len(greedy) - pool.pins:
            trace = Trace(evaluations=0, curve=np.zeros(2), curve_evaluations=np.zeros(2, int), stopped="finished")
            return _joined(baseline, trace, baseline.value)
        kind = CoverageSubsets if pool.settings.objective == "coverage" else LogdetSubsets
        problem = kind(pool, candidates, len(greedy) - pool.pins)
        state = None
        if start is not None:  # it may hold copies of candidates, which stand for them
            state = nearest(pool.coordinates[start[pool.pins :]], pool.coordinates[candidates])[0]
        result = Search(problem, self.options, self.settings.seed, state).run(cancel, progress)
        summary = pool.summarize(candidates[result.state])
        if start is greedy and summary.value <= baseline.value:  # what the search took for a gain was rounding
            summary = baseline
        return _joined(summary, result, baseline.value)

    def _start_rows(self, pool: Pool, greedy: Ints, incumbent: Ints | None) -> Ints | None:
        """Return the whole set to start from, pins first, or None for a random one."""
        if not isinstance(self.start, str):
            for index in np.setdiff1d(self.start, pool.points.indices)[:1]:
                raise InvalidInputError(f"start holds {index}, which is not among the points that were retained")
            return pool.complete(pool.rows_of(self.start))
        if self.start == "random":
            return None
        return greedy if incumbent is None else max(greedy, pool.complete(pool.rows_of(incumbent)), key=pool.value)


def _joined(summary: Summary, trace: Trace, greedy_value: float) -> SearchSummary:
    """Put the two together. The curve takes the summary's value at its end, since the two differ by rounding."""
    curve = np.where(trace.curve == trace.curve[-1], summary.value, np.minimum(trace.curve, summary.value))
    return SearchSummary(
        **vars(summary),
        greedy_value=greedy_value,
        evaluations=trace.evaluations,
        curve=curve,
        curve_evaluations=trace.curve_evaluations,
        stopped=trace.stopped,
    )
