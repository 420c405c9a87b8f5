"""The production store: a Redis server or a Redis Cluster.

Records are spread over shards. A shard's records and its index of names share a hash tag, so one script can change
both, also in a cluster.
"""

import asyncio
import math
import zlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

from redis import exceptions
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from epitomize import InvalidInputError
from epitomize_server import limits
from epitomize_server.errors import CorruptError
from epitomize_server.store import redis_scripts as scripts
from epitomize_server.store.base import Head, Record, Store, Write, unavailable
from epitomize_server.store.redis_persistence import FAILURES, Rewriter, unsafe_settings

_SHARDS = 32  # Part of the stored format.
_CONNECTIONS = 64
_LUA_BYTES = 256 * 1024  # Up to here, Lua costs less than a transaction's two further round trips.
_STAND_IN = b"?"


class RedisStore(Store):
    """Keeps each record as a hash and a list."""

    def __init__(self, client: Any) -> None:
        super().__init__()
        self._client = client
        self._turns = asyncio.Semaphore(_CONNECTIONS)
        self._swap_script = client.register_script(scripts.SWAP)
        self._read_script = client.register_script(scripts.READ)
        self._delete_script = client.register_script(scripts.DELETE)
        self._lease_script = client.register_script(scripts.LEASE)
        self._rewriter = Rewriter(client)

    @classmethod
    async def open(cls, url: str) -> Self:
        """Connect to a server, or to the cluster that it is a node of."""
        # `_call` keeps the time and retries: redis-py would repeat a write without telling us that it had.
        options: dict[str, Any] = {"retry": Retry(NoBackoff(), 0), "socket_timeout": None, "socket_read_size": 2**18}
        with _reading_url():
            store = cls(Redis.from_url(url, **options))
            store._client.connection_pool.make_connection()  # Only this checks the URL's options.
        if not (await store._call(lambda: store._client.info("cluster"))).get("cluster_enabled"):
            return store
        await store.close()
        # The cluster client looks for the new topology only after an error of its own, so it must give up before us.
        timeouts = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), limits.STORE_SECONDS - 1)
        with _reading_url():
            store = cls(RedisCluster.from_url(url, **options | timeouts))
        await store._call(store._client.initialize)
        return store

    async def token(self, kind: str, name: str) -> str | None:
        token = await self._call(lambda: self._client.hget(_keys(kind, name)[0], "token"))
        return None if token is None else _text(token)

    async def read(self, kind: str, name: str, base: str | None = None, entries: int = 0) -> Record | None:
        keys = _keys(kind, name)[:2]
        reply = await self._call(lambda: self._read_script(keys, [base or "", entries]), bulk=True)
        if not reply:
            return None
        token, info, stored_base, body, log = reply
        return Record(name, _text(token), info, _text(stored_base), body, log)

    async def _swap(self, kind: str, name: str, write: Write) -> bool:
        size = len(write.body or b"") + len(write.entry or b"")
        # In redis-py, a cluster's transaction starts a thread for each command, which costs more than it saves.
        bypasses_lua = size > _LUA_BYTES and isinstance(self._client, Redis)
        attempts = 0

        async def attempt() -> Any:
            nonlocal attempts
            attempts += 1
            if bypasses_lua and attempts == 1 and await self._swap_uncontested(kind, name, write):
                return scripts.WRITTEN
            return await self._swap_script(_keys(kind, name), self._swap_arguments(name, write))

        outcome = await self._call(attempt, bulk=size > limits.STORE_BULK_BYTES)
        if outcome == scripts.UNKNOWN and attempts > 1:
            raise unavailable("a reply was lost, and too many writes have followed to tell what it was")
        return bool(outcome == scripts.WRITTEN)

    async def _swap_uncontested(self, kind: str, name: str, write: Write) -> bool:
        """Make a large write that is sure to succeed, or return False and leave the decision to the script.

        Lua hashes every byte of its arguments, which takes twice as long as storing and syncing them. So the script
        writes a stand-in, and a plain command in the same transaction replaces that.
        """
        keys = record, log, *_ = _keys(kind, name)
        async with self._client.pipeline() as transaction:
            await transaction.watch(record)
            token, leased_until = await transaction.hmget(record, "token", "leased_until")
            if _text(token or b"") != write.expected or leased_until not in (None, b"0"):
                return False
            transaction.multi()
            small = replace(write, body=_STAND_IN) if write.body else replace(write, entry=_STAND_IN)
            # Not by its hash: were the script missing, the rest of the transaction would still run.
            transaction.eval(scripts.SWAP, len(keys), *keys, *self._swap_arguments(name, small))
            if write.body:
                transaction.hset(record, "body", _uncopied(write.body))
            else:
                transaction.lset(log, -1, _uncopied(write.entry))
            outcome, _ = await transaction.execute()
        return bool(outcome == scripts.WRITTEN)

    def _swap_arguments(self, name: str, write: Write) -> list[Any]:
        ttl = "" if write.ttl_seconds is None else math.ceil(write.ttl_seconds * 1000)
        contents = [int(write.body is not None), _uncopied(write.body), _uncopied(write.entry)]
        return [name, self._writer, write.expected, write.token, write.info, ttl, *contents]

    async def delete(self, kind: str, name: str) -> bool:
        return bool(await self._call(lambda: self._delete_script(_keys(kind, name), [name])))

    async def lease(self, kind: str, name: str, seconds: float) -> bool:
        arguments = [self._writer, math.ceil(seconds * 1000)]
        return bool(await self._call(lambda: self._lease_script(_keys(kind, name), arguments)))

    async def count(self, kind: str) -> int:
        seconds, microseconds = await self._call(self._client.time)
        now = seconds * 1000 + microseconds // 1000
        shards = [_shard(kind, number) for number in range(_SHARDS)]
        counts = await self._pipeline(
            [("ZCARD", f"{shard}:names") for shard in shards]
            + [("ZCOUNT", f"{shard}:expiries", 0, now) for shard in shards]
        )
        return int(sum(counts[:_SHARDS]) - sum(counts[_SHARDS:]))

    async def _names(self, kind: str, after: str, limit: int) -> list[str]:
        indexes = [f"{_shard(kind, number)}:names" for number in range(_SHARDS)]
        pages = await self._pipeline([("ZRANGEBYLEX", index, f"({after}", "+", "LIMIT", 0, limit) for index in indexes])
        return sorted(_text(name) for page in pages for name in page)[:limit]

    async def _heads(self, kind: str, names: list[str]) -> list[Head]:
        replies = await self._pipeline([("HMGET", _keys(kind, name)[0], "token", "info") for name in names])
        return [
            Head(name, _text(token), info or b"") for name, (token, info) in zip(names, replies, strict=True) if token
        ]

    async def scrub(self) -> None:
        self._rewriter.request()

    async def risks(self) -> list[str]:
        return list(await self._call(lambda: unsafe_settings(self._client)))

    async def close(self) -> None:
        await self._rewriter.finish()
        await self._client.aclose()

    async def _pipeline(self, commands: list[tuple[Any, ...]]) -> Any:
        def send() -> Any:
            pipeline = self._client.pipeline(transaction=False)
            for command in commands:
                pipeline.execute_command(*command)
            return pipeline.execute()

        return await self._call(send)

    async def _call(self, command: Callable[[], Awaitable[Any]], bulk: bool = False) -> Any:
        """Run a command within the time limit, once more if its connection breaks or its transaction is aborted."""
        try:
            async with asyncio.timeout(limits.STORE_BULK_SECONDS if bulk else limits.STORE_SECONDS), self._turns:
                try:
                    return await command()
                except (exceptions.ConnectionError, exceptions.WatchError):
                    return await command()
        except FAILURES as error:
            if isinstance(error, exceptions.ReadOnlyError) and isinstance(self._client, Redis):
                # After a failover the address leads to the new primary, but open connections still reach the old.
                await self._client.connection_pool.disconnect(inuse_connections=False)
            if "WRONGTYPE Operation" in str(error):  # The first word alone could be a quoted name.
                raise CorruptError("a Redis key of this name holds another type of value; drop it") from error
            raise unavailable(_cause(error)) from None


@contextmanager
def _reading_url() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, *FAILURES):
        # The parser's message could quote a part of the password.
        raise InvalidInputError(
            "the Redis URL is malformed, or has an option that does not apply; percent-encode its password, "
            "and use rediss:// with ssl_ options"
        ) from None


def _cause(error: BaseException) -> str:
    """Name an error's type, and what the network or TLS said. Redis's own words could quote a password."""
    root: BaseException | None = error
    while root is not None and not isinstance(root, OSError):
        root = root.__cause__ or root.__context__
    return f"Redis: {type(error).__name__}" + (f": {root.strerror}" if root and root.strerror else "")


def _shard(kind: str, number: int) -> str:
    return f"epitomize:{{{number}}}:{kind}"


def _keys(kind: str, name: str) -> list[str]:
    """Return the scripts' KEYS. The name comes last, after the hash tag and the key's role, so it changes neither."""
    shard = _shard(kind, zlib.crc32(name.encode()) % _SHARDS)
    return [f"{shard}:record:{name}", f"{shard}:log:{name}", f"{shard}:names", f"{shard}:expiries"]


def _uncopied(data: bytes | None) -> bytes | memoryview:
    """redis-py sends a memoryview as it is, but copies bytes into one buffer, which only pays when they are few."""
    return memoryview(data) if data and len(data) > _LUA_BYTES else data or b""


def _text(value: bytes) -> str:
    return value.decode(errors="replace")
