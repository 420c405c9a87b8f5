"""Models in the store, over a cache that keeps to a memory budget."""

import asyncio
from collections import OrderedDict
from typing import Any, NamedTuple

from epitomize import Batch
from epitomize.compiled import readable
from epitomize_server import limits
from epitomize_server.bodies import to_json
from epitomize_server.concurrency import Lane
from epitomize_server.errors import CorruptError, NotFoundError, TooLargeError
from epitomize_server.formats.bounds import check_records
from epitomize_server.models.saved import SavedModel
from epitomize_server.store import Head, Store
from epitomize_server.work import check_work

KIND = "model"

# Handing less work to a thread costs more than doing it.
_INLINE_OPERATIONS = 500_000
_OPERATIONS_PER_SIMILARITY = 20


class _Cached(NamedTuple):
    token: str
    saved: SavedModel
    nbytes: int


class Models:
    """Every use asks the store for the model's token, so all replicas switch to a new model at one instant."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache: OrderedDict[str, _Cached] = OrderedDict()
        self._loading = asyncio.Lock()
        self._classifying = Lane(2, limits.WAITING_HEAVY, "batches to classify")

    async def check_room(self, name: str) -> None:
        """Refuse a new name when the store holds as many models as it may."""
        if await self._store.token(KIND, name) is None and await self._store.count(KIND) >= limits.MODELS:
            raise TooLargeError(f"{limits.MODELS:,} models are stored, which is the limit; drop one first")

    async def put(self, name: str, saved: SavedModel) -> dict[str, Any]:
        """Create or replace a model in one write, and describe it."""
        body = await asyncio.to_thread(saved.to_bytes)
        await self.check_room(name)
        while not await self._store.write(KIND, name, await self._store.token(KIND, name), saved.brief, body):
            pass  # another training ended just before this one
        return {"name": name, **saved.description}

    async def describe(self, name: str) -> dict[str, Any]:
        """Return a model's whole description."""
        return {"name": name, **(await self._get(name)).description}

    async def page(self, after: str, limit: int) -> list[dict[str, Any]]:
        """Describe in brief the models whose names follow `after`, without loading them."""
        return [_listed(head) for head in await self._store.page(KIND, after, limit)]

    async def drop(self, name: str) -> None:
        """Remove a model, also one that cannot be read."""
        self._cache.pop(name, None)
        if not await self._store.delete(KIND, name):
            raise _missing(name)
        await self._store.scrub()  # a model holds training rows

    async def classify(self, name: str, batch: Batch) -> bytes:
        """Return the JSON of a batch's labels and scores."""
        saved = await self._get(name)
        rows, (anchors, decisions), classes = len(batch), saved.model.weights.shape, saved.model.classes
        check_records(rows)
        if rows * classes > limits.BATCH_NUMBERS:
            most = limits.BATCH_NUMBERS // classes
            raise TooLargeError(f"with {classes:,} classes, a batch may have {most:,} rows; got {rows:,}")
        operations = rows * anchors * (saved.model.kernel.anchors[0].size + decisions + _OPERATIONS_PER_SIMILARITY)
        check_work(operations, "classify fewer points at once")

        def reply() -> bytes:
            return to_json(saved.classify(readable(batch.vectors)))

        return reply() if operations <= _INLINE_OPERATIONS else await self._classifying.run(reply)

    async def _get(self, name: str) -> SavedModel:
        token = await self._store.token(KIND, name)
        if token is None:
            self._cache.pop(name, None)
            raise _missing(name)
        if saved := self._cached(name, token):
            return saved
        async with self._loading:  # so that many requests for a cold model hold one copy
            return self._cached(name, token) or await self._load(name)

    def _cached(self, name: str, token: str) -> SavedModel | None:
        cached = self._cache.get(name)
        if cached is None or cached.token != token:
            return None
        self._cache.move_to_end(name)
        return cached.saved

    async def _load(self, name: str) -> SavedModel:
        self._cache.pop(name, None)
        record = await self._store.read(KIND, name)
        if record is None:
            raise _missing(name)
        saved = await asyncio.to_thread(SavedModel.from_bytes, record.body)
        self._cache[name] = _Cached(record.token, saved, len(record.body))
        while len(self._cache) > 1 and sum(each.nbytes for each in self._cache.values()) > limits.MODEL_CACHE_BYTES:
            self._cache.popitem(last=False)
        return saved


def _missing(name: str) -> NotFoundError:
    return NotFoundError(f"no model is named {name!r}")


def _listed(head: Head) -> dict[str, Any]:
    try:
        return {"name": head.name, **head.info}
    except CorruptError:
        return {"name": head.name}
