"""Extra threads that a caller lends for the length of one call."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

from epitomize import checks
from epitomize.errors import InvalidInputError

_MAX_THREADS = 64
_lent: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("lent", default=None)


@contextmanager
def using(threads: int, *, applies: bool) -> Iterator[None]:
    """Let `together` use so many threads, the caller's included. Unless that `applies`, more than one is refused."""
    threads = checks.integer("threads", threads, 1, _MAX_THREADS)
    if threads == 1:
        yield
        return
    if not applies:
        raise InvalidInputError('threads applies only to method "swap" of objective "logdet"')
    with ThreadPoolExecutor(threads - 1, "epitomize") as pool:
        token = _lent.set((pool, threads - 1))
        try:
            yield
        finally:
            _lent.reset(token)


def lent() -> bool:
    """Whether there is more than the caller's thread."""
    return _lent.get() is not None


def together(work: Callable[[], None]) -> None:
    """Run `work` on every thread. It must share itself out, and be complete even if only the caller gets to run it."""
    pool, count = _lent.get() or (None, 0)
    others = [pool.submit(work) for _ in range(count)] if pool else []
    work()
    for other in others:
        if not other.cancel():
            other.result()
