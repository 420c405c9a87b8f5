"""`select`: a summary of rows that are all at hand."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from epitomize import checks
from epitomize.batch import Batch
from epitomize.blas import one_blas_thread
from epitomize.errors import InvalidInputError
from epitomize.offline.greedy import NO_DRAWS, random_draws
from epitomize.offline.kernels import GaussianKernel, UserKernel
from epitomize.offline.pool import Pool
from epitomize.offline.ranked import ranked_greedy, unit_relevance
from epitomize.partitions import summarize_collection
from epitomize.search.run import Cancel, Progress
from epitomize.search.subsets import SubsetSearch
from epitomize.settings import GREEDY_METHODS, MAX_WIDTH, METHODS, SEARCH_METHODS, STREAM_METHODS, Settings
from epitomize.summarizer import Summarizer
from epitomize.summary import Summary
from epitomize.threads import using

_GREEDY_BYTES = 1 << 30


def select(
    X: Any,
    k: int | None = None,
    method: str | None = None,
    *,
    ids: Any = None,
    payloads: Any = None,
    times: Any = None,
    pinned: Any = None,
    known: Any = None,
    relevance: Any = None,
    diversity: float | None = None,
    kernel: str | Callable[[Any, Any], Any] | None = None,
    threads: int = 1,
    **options: Any,
) -> Summary:
    """Return the k rows that best represent `X`.

    Parameters
    ----------
    X : (n, d) array-like, memory map, data frame or `Batch`. A Dask array or data frame takes a streaming method.
    k : the size of the summary (default 50)
    method : any streaming or offline method. For log-det the default is `greedy` where that fits in 1 GiB, and
        otherwise one pass of `swap`. For coverage it is `swap`, which is greedy followed by medoid steps.
    ids, payloads, times : one for each row, returned with the exemplars
    pinned : row numbers, or a flag for each row. They come first and count towards k.
    known : for coverage, up to 100,000 rows that are labelled already. They take no slots; the picks complement them.
    relevance : a finite score for each row, of any shift and units. The most relevant row comes first.
    diversity : with `relevance`, from 0 (the top k) to 1 (variety alone). The default is 0.5.
    kernel : "precomputed" if `X` is a semidefinite n × n matrix, or a function from two sets of rows to their matrix
    threads : with `method="swap"`, how many may share the work. The result is the same.
    **options : the settings of `Summarizer`. A randomized search also takes those of `epitomize.search.optimize`,
        where `start` is "greedy" (the default), "random" or row numbers, and returns a `SearchSummary`.

    Examples
    --------
    >>> select([[0, 0], [0, 1], [0, 1.1], [5, 5]], k=3, gamma=1).indices.tolist()
    [0, 3, 2]
    """
    ranked = relevance is not None or diversity is not None or kernel is not None
    if hasattr(X, "__dask_graph__"):
        if threads != 1:
            raise InvalidInputError("threads does not apply to a Dask collection; set its scheduler's workers instead")
        if ranked:
            raise InvalidInputError("relevance, diversity and kernel need rows in memory; call compute() on them first")
        stream = summarize_collection(X, ids, payloads, times, pinned, k=k, method=method, **options)
        return stream.summary(known=known)
    with using(threads, applies=method == "swap"):
        batch = Batch.of(X, ids, payloads, times, pinned, max_width=_max_width(kernel))
    if ranked:
        settings = _ranked_settings(k, method, known, relevance, diversity, kernel, options)
        return _select_ranked(batch, settings, relevance, diversity, kernel)
    return _select_plain(batch, k, method, known, threads, options)


@one_blas_thread
def _select_plain(
    batch: Batch, k: int | None, method: str | None, known: Any, threads: int, options: dict[str, Any]
) -> Summary:
    if method in SEARCH_METHODS:
        return _select_by_search(batch, known, k=k, method=method, **options)
    settings = Settings.of(METHODS, k=k, method=method or _default_method(batch, k, options), **options)
    if settings.method in STREAM_METHODS:
        stream = Summarizer(**settings.to_dict())
        stream.add(batch, threads=threads)
        return stream.summary(known=known)
    pool = Pool.of(batch, settings, known)
    epsilon = settings.epsilon
    return pool.summarize(
        pool.greedy(random_draws(len(pool.points), settings.k, epsilon, settings.seed) if epsilon else NO_DRAWS)
    )


def _select_by_search(
    batch: Batch, known: Any, cancel: Cancel = None, progress: Progress = None, **options: Any
) -> Summary:
    search = SubsetSearch.of(len(batch), **options)
    return search.run(Pool.of(batch, search.settings, known), cancel, progress)


def _max_width(kernel: object) -> int:
    return sys.maxsize if isinstance(kernel, str) else MAX_WIDTH


def _default_method(batch: Batch, k: int | None, options: dict[str, Any]) -> str:
    settings = Settings.of(k=k, **options | {"epsilon": None})
    rows, width = batch.vectors.shape
    fits = 8 * rows * (min(settings.k, rows) + width + 4) <= _GREEDY_BYTES
    return "greedy" if fits and settings.objective == "logdet" and not settings.windowed else "swap"


def _ranked_settings(
    k: int | None, method: str | None, known: Any, relevance: Any, diversity: Any, kernel: Any, options: dict[str, Any]
) -> Settings:
    """Return the settings for greedy with relevance or a user's kernel, and refuse those that do not apply to it."""
    if relevance is None and diversity is not None:
        raise InvalidInputError("diversity applies only with relevance, a score for each row")
    reason = "relevance" if kernel is None else "kernel"
    checks.choice(f"method (with {reason})", method or "greedy", GREEDY_METHODS[:1])
    checks.choice(f"objective (with {reason})", options.get("objective") or "logdet", ["logdet"])
    unused = {"known": known, "sample_size": options.get("sample_size")}
    if kernel is not None:
        unused |= {name: options.get(name) for name in ("gamma", "scale")}
    for name, value in unused.items():
        if value is not None:
            raise InvalidInputError(f"{name} does not apply with {reason}")
    return Settings.of(GREEDY_METHODS, k=k, **options)


def _select_ranked(batch: Batch, settings: Settings, relevance: Any, diversity: float | None, kernel: Any) -> Summary:
    count, width = batch.vectors.shape
    scores = None if relevance is None else unit_relevance(relevance, count)
    weight = 1.0 if scores is None else checks.number("diversity", 0.5 if diversity is None else diversity, 0, 1)
    batch.check_for(settings, pins=0)
    similarity = GaussianKernel(settings, batch.vectors) if kernel is None else UserKernel(kernel, batch.vectors)
    pins = batch.pinned_rows()
    rows, gains, owners = ranked_greedy(similarity, settings.k, settings.alpha or 1.0, pins, scores, weight)
    gamma, scale = None, np.ones(width)
    if isinstance(similarity, GaussianKernel):
        gamma, scale = similarity.gamma, similarity.divisors
    shares = np.bincount(owners, minlength=len(rows)) / max(count, 1)
    exemplars, pinned = batch.arrivals(0).take(rows), len(set(pins.tolist()).intersection(rows.tolist()))
    return Summary.of(
        exemplars, pinned, gains=gains, shares=shares, gamma=gamma, scale=scale, seen=count, _columns=batch.columns
    )
