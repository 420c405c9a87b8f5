"""Summaries of more rows than one machine holds: Dask summarizes each partition, and the results merge in a tree.

Merges keep the partitions' order, so an index counts rows from the start of the whole. Every task is deterministic and
changes none of its inputs, so one that is run again after a worker has died gives the same result.
"""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from epitomize import checks
from epitomize.batch import Batch
from epitomize.errors import InvalidInputError
from epitomize.settings import Settings
from epitomize.summarizer import Summarizer

_FAN_IN = 8
_TASK_BYTES = 16 * 2**20
_TASKS_PER_THREAD = 2


def summarize_collection(
    X: Any, ids: Any = None, payloads: Any = None, times: Any = None, pinned: Any = None, **settings: Any
) -> Summarizer:
    """Summarize a Dask array or data frame on the current scheduler. The result can go on streaming.

    `ids`, `payloads`, `times` and `pinned` are Dask collections that are partitioned like `X`, or are in memory.
    """
    from dask.delayed import delayed

    settings = Settings.of(**settings).to_dict()
    if X.ndim != 2:
        raise InvalidInputError(f"vectors must be 2-D, a row for each point; got {X.ndim} dimensions")
    parts = _parts(X)
    extras = _extras(X, parts, {"ids": ids, "payloads": payloads, "times": times, "pinned": pinned})
    level = [
        delayed(_summarize_partition)(number, settings, part, **{name: each[number] for name, each in extras.items()})
        for number, part in enumerate(parts)
    ]
    while len(level) > 1:
        level = [delayed(_merged)(*level[start : start + _FAN_IN]) for start in range(0, len(level), _FAN_IN)]
    return level[0].compute()


def summarize_batches(batches: Iterable[Batch], scheduler: str, **settings: Any) -> Summarizer:
    """Summarize batches from this process on the cluster at `scheduler`, with only a few of them in memory at once."""
    settings = Settings.of(**settings).to_dict()
    # Finished summaries merge here: the scheduler keeps a task's rows for as long as anything there depends on it.
    finished: list[Summarizer] = []
    with connect(scheduler) as client:
        for count, summarizer in enumerate(_summaries(client, batches, settings), 1):
            finished.append(summarizer)
            while count % _FAN_IN == 0:  # as digits carry, so that merges make a tree
                finished[-_FAN_IN:] = [_merged(*finished[-_FAN_IN:])]
                count //= _FAN_IN
    return _merged(*finished, Summarizer(**settings))


def connect(scheduler: str) -> Any:
    """Return a `distributed.Client` for this address, or say in one line why there is none."""
    try:
        from distributed import Client
    except ImportError:
        raise InvalidInputError("a scheduler needs Dask; install Epitomize with its extra, dask") from None
    try:
        return Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InvalidInputError(f"cannot reach the Dask scheduler {scheduler!r}: {error}") from None


def _parts(collection: Any) -> list[Any]:
    """Return a collection's partitions, each of whole rows."""
    if hasattr(collection, "chunks"):
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return list(whole_rows.to_delayed().ravel())
    return collection.to_delayed()


def _extras(X: Any, parts: list[Any], given: dict[str, Any]) -> dict[str, list[Any]]:
    """Cut what goes with the rows as `X` is cut."""
    from dask.base import is_dask_collection

    extras = {}
    for name, values in given.items():
        if is_dask_collection(values):
            cut_alike = _has_known_chunks(values) and _has_known_chunks(X) and len(values) == len(X)
            extras[name] = _parts(values.rechunk({0: X.chunks[0]}) if cut_alike else values)
            if len(extras[name]) != len(parts):
                raise checks.refusal(f"the count of partitions of {name}", f"{len(parts)}, as in X", len(extras[name]))
    in_memory = {name: values for name, values in given.items() if values is not None and name not in extras}
    return extras | (_cut(in_memory, _lengths(X, parts)) if in_memory else {})


def _has_known_chunks(collection: Any) -> bool:
    return hasattr(collection, "chunks") and not np.isnan(collection.shape[0])


def _lengths(X: Any, parts: list[Any]) -> Sequence[int]:
    from dask.delayed import delayed

    return X.chunks[0] if _has_known_chunks(X) else delayed([delayed(len)(part) for part in parts]).compute()


def _cut(in_memory: dict[str, Any], lengths: Sequence[int]) -> dict[str, list[Any]]:
    from dask.delayed import delayed

    checked = Batch.of(np.broadcast_to(0, (sum(lengths), 1)), **in_memory)
    bounds = list(pairwise(accumulate(lengths, initial=0)))
    return {
        name: [delayed(getattr(checked, name)[start:end], traverse=False) for start, end in bounds]
        for name in in_memory
    }


def _summaries(client: Any, batches: Iterable[Batch], settings: dict[str, Any]) -> Iterator[Summarizer]:
    """Yield the workers' summaries in the batches' order, with a few tasks for each thread under way."""
    running: deque[Any] = deque()
    for first_row, group in _grouped(batches):
        # Scattered rows would be lost with their worker, so they go in the task.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            running.append(client.submit(_summarize_group, first_row, settings, *group, pure=False))
        while len(running) > _TASKS_PER_THREAD * max(1, sum(client.nthreads().values())):
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _grouped(batches: Iterable[Batch]) -> Iterator[tuple[int, list[Batch]]]:
    """Join batches into tasks that are large enough to be worth tuning for, each with the number of its first row."""
    first_row, group = 0, []
    for batch in batches:
        group.append(batch)
        if sum(each.vectors.nbytes for each in group) >= _TASK_BYTES:
            yield first_row, group
            first_row, group = first_row + sum(map(len, group)), []
    if group:
        yield first_row, group


def _summarize_partition(number: int, settings: dict[str, Any], X: Any, **extras: Any) -> Summarizer:
    summarizer = Summarizer(**settings)
    try:
        summarizer.add(X, **extras)
    except InvalidInputError as error:
        raise type(error)(f"in partition {number}, {error}") from None
    return summarizer


def _summarize_group(first_row: int, settings: dict[str, Any], *batches: Batch) -> Summarizer:
    summarizer = Summarizer(**settings)
    for batch in batches:
        try:
            summarizer.add(batch)
        except InvalidInputError as error:
            raise type(error)(f"counting from row {first_row + summarizer.seen}, {error}") from None
    return summarizer


def _merged(first: Summarizer, *others: Summarizer) -> Summarizer:
    merged = first.copy()
    merged.merge(*others)
    return merged
