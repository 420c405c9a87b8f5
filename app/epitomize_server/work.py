"""Bounds on the computing and the state that one request may ask for."""

import math
from collections.abc import Sized
from typing import Any

from epitomize import Batch, Settings, Summarizer
from epitomize.settings import SIEVE_METHODS
from epitomize_server import limits
from epitomize_server.errors import TooLargeError
from epitomize_server.formats.bounds import check_records


def check_work(operations: float, remedy: str) -> None:
    """Refuse a request that needs more multiplications than the limit."""
    if operations > limits.WORK:
        raise TooLargeError(f"this needs about {operations:.1e} operations; the limit is {limits.WORK:.0e}: {remedy}")


def check_size(settings: Settings, width: int) -> None:
    """Refuse a stream whose state could pass the limit."""
    if (size := settings.max_state_bytes(width)) > limits.STATE_BYTES:
        raise TooLargeError(
            f"with k {settings.k:,}, sample_size {settings.sample_size:,} and width {width:,} the stream could take "
            f"{size // limits.MIB:,} MiB; the limit is {limits.STATE_BYTES // limits.MIB} MiB"
        )


def selection_work(settings: Settings, shape: tuple[int, ...], known: Sized | None = None) -> float:
    """Estimate the multiplications of selecting from a matrix of this shape."""
    rows, width = shape
    k, sample = min(settings.k, rows), min(settings.sample_size, rows)
    if settings.objective == "coverage":
        return sample * (sample + (0 if known is None else len(known))) * (width + 32)
    sieves = math.log(2 * settings.k) / (settings.epsilon or 1) if settings.method in SIEVE_METHODS else 1
    return rows * k * (width + k * sieves)


def scores_of(summarizer: Summarizer, batch: Batch, now: float | None = None) -> list[dict[str, Any]]:
    """Score a batch, as JSON values."""
    settings = summarizer.settings
    check_records(len(batch))
    check_work(
        batch.vectors.size * min(summarizer.seen, settings.k + settings.sample_size), "score fewer points at once"
    )
    return summarizer.score(batch, now=now).to_list()
