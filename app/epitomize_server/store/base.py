"""The interface that both stores keep.

A record has a kind and a name, a small JSON `info`, a `body`, and a `log` of entries appended since that body.
Each write gives it a new random token, and succeeds only for a writer who names the current one.
"""

import logging
import secrets
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson

from epitomize_server import metrics
from epitomize_server.errors import CorruptError, UnavailableError

logger = logging.getLogger(__name__)

_UNREADY_SECONDS = 2


@dataclass(frozen=True)
class Head:
    """What is known of a record without its bytes."""

    name: str
    token: str
    raw_info: bytes

    @cached_property
    def info(self) -> dict[str, Any]:
        """Parse the info only when asked, so that a damaged record spoils no listing."""
        try:
            return dict(orjson.loads(self.raw_info))
        except (ValueError, TypeError) as error:
            raise CorruptError(f"the stored description of {self.name!r} is corrupt; drop it") from error


@dataclass(frozen=True)
class Record(Head):
    """A record at one instant. `base` is the token of the write that set the body."""

    base: str
    body: bytes
    log: list[bytes]


@dataclass(frozen=True)
class Write:
    """One compare-and-swap, as a store receives it. An absent record has the token ""."""

    expected: str
    token: str
    info: bytes
    body: bytes | None
    entry: bytes | None
    ttl_seconds: float | None


class Store(ABC):
    """Every method raises `UnavailableError` when the store is down, slow or full."""

    def __init__(self) -> None:
        self._writer = secrets.token_hex(8)
        self._unready_until = 0.0

    async def write(
        self,
        kind: str,
        name: str,
        expected: str | None,
        info: dict[str, Any],
        body: bytes | None = None,
        ttl_seconds: float | None = None,
        entry: bytes | None = None,
    ) -> str | None:
        """Durably change a record whose token is `expected` (None: there is none), and return its new token.

        A `body` replaces the old one and empties the log; then `entry` is appended to the log. The record expires
        after `ttl_seconds`, or never. Returns None, having changed nothing, if another writer came first or holds
        the lease.
        """
        write = Write(expected or "", secrets.token_hex(8), orjson.dumps(info), body, entry, ttl_seconds)
        try:
            return write.token if await self._swap(kind, name, write) else None
        except UnavailableError:
            self._unready_until = time.monotonic() + _UNREADY_SECONDS
            raise

    async def probe(self) -> None:
        """Raise unless writes succeed."""
        # A store that is nearly full takes a tiny probe while it refuses real writes.
        if time.monotonic() < self._unready_until:
            raise UnavailableError("the store failed a write a moment ago")
        await self._swap("probe", secrets.token_hex(8), Write("", "probe", b"{}", None, None, ttl_seconds=1))

    async def head(self, kind: str, name: str) -> Head | None:
        """Return a record's token and info."""
        return next(iter(await self._heads(kind, [name])), None)

    async def page(self, kind: str, after: str = "", limit: int = 100) -> list[Head]:
        """Return the first `limit` records whose names follow `after`, in order."""
        heads: list[Head] = []
        # A record can vanish between the two steps, and a short page would read as the last.
        while len(heads) < limit and (names := await self._names(kind, after, limit - len(heads))):
            heads += await self._heads(kind, names)
            after = names[-1]
        return heads

    @abstractmethod
    async def token(self, kind: str, name: str) -> str | None:
        """Return a record's token: the cheapest way to learn that a cached copy is current."""

    @abstractmethod
    async def read(self, kind: str, name: str, base: str | None = None, entries: int = 0) -> Record | None:
        """Return a record. If its base is still `base`, leave out the body and the first `entries` of the log."""

    @abstractmethod
    async def delete(self, kind: str, name: str) -> bool:
        """Remove a record, however damaged, and say whether it was there."""

    @abstractmethod
    async def count(self, kind: str) -> int:
        """Return the number of records of a kind."""

    @abstractmethod
    async def lease(self, kind: str, name: str, seconds: float) -> bool:
        """Keep other processes from writing a record until we write it or `seconds` pass. False if one holds it."""

    @abstractmethod
    async def scrub(self) -> None:
        """Have the store's files lose what has been overwritten or deleted so far."""

    @abstractmethod
    async def risks(self) -> list[str]:
        """Name the store's settings that can lose acknowledged writes."""

    @abstractmethod
    async def close(self) -> None:
        """Release connections and threads."""

    @abstractmethod
    async def _swap(self, kind: str, name: str, write: Write) -> bool: ...

    @abstractmethod
    async def _names(self, kind: str, after: str, limit: int) -> list[str]: ...

    @abstractmethod
    async def _heads(self, kind: str, names: list[str]) -> list[Head]: ...


class StoreError(UnavailableError):
    """A failed call. Its `cause` can name a host or a file, so it is for the operator and not for callers."""

    def __init__(self, cause: str) -> None:
        super().__init__("the store is down, slow or full; retry, with producer and seq to count once")
        self.cause = cause


def unavailable(cause: str) -> StoreError:
    """Log a store's failure, and build its error."""
    logger.warning("the store failed", extra={"cause": cause})
    metrics.STORE_FAILURES.inc()
    return StoreError(cause)
