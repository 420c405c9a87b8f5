"""Turns a request to optimize into a job's function, refusing what is bad or too large before any work starts."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from epitomize import Batch, InvalidInputError, Points, Summarizer, checks
from epitomize.compiled import Floats, Ints
from epitomize.offline.pool import Pool
from epitomize.search.classics import from_dict
from epitomize.search.maximize import Search
from epitomize.search.options import OPTION_NAMES, UNLIMITED, Options
from epitomize.search.subsets import SubsetSearch
from epitomize_server import limits
from epitomize_server.formats.points import read_candidates
from epitomize_server.jobs import Control
from epitomize_server.work import selection_work

_SEARCH_FIELDS = ("method", "seed", "start", *OPTION_NAMES)


@dataclass(frozen=True)
class ProblemSearch:
    """A search on a built-in problem."""

    search: Search

    @classmethod
    def of(cls, document: dict[str, Any]) -> Self:
        options = _search_options(document, "problem")
        search = Search.of(from_dict(document["problem"]), options.pop("method", None), **options)
        return cls(replace(search, options=_bounded(search.options)))

    def __call__(self, control: Control) -> dict[str, Any]:
        return self.search.run(control.cancelled, control.progress).to_dict()


@dataclass(frozen=True)
class BatchSearch:
    """A search among posted points."""

    search: SubsetSearch
    batch: Batch
    known: Floats | None

    @classmethod
    def of(cls, document: dict[str, Any]) -> Self:
        batch, known, options = read_candidates(document)
        search = SubsetSearch.of(len(batch), **options)
        batch.check_for(search.settings, pins=0)
        Batch.known_rows(known, search.settings, batch.vectors.shape[1] if len(batch) else None, None)
        return cls(_bounded_subsets(search, batch.vectors.shape, known), batch, known)

    def __call__(self, control: Control) -> dict[str, Any]:
        pool = Pool.of(self.batch, self.search.settings, self.known)
        return self.search.run(pool, control.cancelled, control.progress).to_dict()


@dataclass(frozen=True)
class StreamSearch:
    """A search among the points that a stream retained when it was asked for."""

    search: SubsetSearch
    pool: Pool
    exemplars: Ints
    value: float

    @classmethod
    def of(cls, document: dict[str, Any], stream: Summarizer) -> Self:
        settings = {name: getattr(stream.settings, name) for name in ("k", "objective", "sample_size")}
        search = SubsetSearch.of(stream.seen, **settings, **_search_options(document, "stream", "apply"))
        pool, summary = stream.pool(), stream.summary()
        if not isinstance(search.start, str):  # an earlier result may hold points that have left since
            search = replace(search, start=np.intersect1d(search.start, pool.points.indices))
        return cls(_bounded_subsets(search, pool.points.vectors.shape), pool, summary.indices, summary.value)

    def __call__(self, control: Control) -> tuple[dict[str, Any], Points]:
        """Return the result, and the points for the stream to adopt."""
        summary = self.search.run(self.pool, control.cancelled, control.progress, self.exemplars)
        found = self.pool.points.take(self.pool.rows_of(summary.indices))
        return summary.to_dict() | {"stream_value": self.value}, found


def _search_options(document: dict[str, Any], source: str, *others: str) -> dict[str, Any]:
    """Return the search's own fields, where the thing to search brings its settings with it."""
    for field in document:
        checks.choice(f"a field beside {source}", field, (source, *others, *_SEARCH_FIELDS))
    return {field: document[field] for field in _SEARCH_FIELDS if field in document}


def _bounded(options: Options) -> Options:
    """Refuse budgets past the limits, and give the longest time to a search that names none."""
    for name, limit in ("max_evaluations", limits.SEARCH_EVALUATIONS), ("restarts", limits.SEARCH_RESTARTS):
        if getattr(options, name) != UNLIMITED:
            checks.integer(name, getattr(options, name), 0, limit)
    if options.max_seconds == np.inf:
        return replace(options, max_seconds=limits.SEARCH_SECONDS)
    checks.number("max_seconds", options.max_seconds, 0, limits.SEARCH_SECONDS)
    return options


def _bounded_subsets(search: SubsetSearch, shape: tuple[int, ...], known: Floats | None = None) -> SubsetSearch:
    """Also refuse a result that is too large to store, or too much of greedy's work, which no clock can stop."""
    k, width = min(search.settings.k, shape[0]), shape[1]
    checks.integer(f"k (for width {width:,})", k, 0, min(limits.SEARCH_K, limits.SEARCH_NUMBERS // max(width, 1)))
    work = selection_work(search.settings, shape, known)
    if work > limits.WORK:
        raise InvalidInputError(
            f"greedy's set would take about {work:.1e} operations; the limit is {limits.WORK:.0e}: "
            "search fewer points, or lower k or sample_size"
        )
    return replace(search, options=_bounded(search.options))
