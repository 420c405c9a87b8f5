"""What routes can do with streams, over a cache that keeps to a memory budget."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from epitomize import Settings, Summarizer
from epitomize_server import limits, metrics
from epitomize_server.config import Config
from epitomize_server.errors import CorruptError, NotFoundError, TooLargeError
from epitomize_server.store import Head, Store
from epitomize_server.streams.delivery import Delivery
from epitomize_server.streams.draft import Draft, missing
from epitomize_server.streams.producers import Stamp
from epitomize_server.streams.state import State
from epitomize_server.streams.stream import KIND, Stream

T = TypeVar("T")

_RENDERINGS = 4


@dataclass
class _Slot:
    stream: Stream
    users: int = 0
    nbytes: int = 0


class Streams:
    """Every method that names an absent stream raises `NotFoundError`, unless it says that it creates one."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config
        self._slots: OrderedDict[str, _Slot] = OrderedDict()
        self._nbytes = 0

    async def state(self, name: str) -> State:
        """Return the latest committed state."""
        with self._using(name) as stream:
            return await _current(stream, name)

    async def read(self, name: str, view: Callable[[Summarizer], T]) -> T:
        """Run `view` on a thread. It gets the committed summarizer, and must not change it."""
        with self._using(name) as stream:
            summarizer = (await _current(stream, name)).summarizer
            return await stream.readers.run(lambda: view(summarizer))

    async def render(self, name: str, key: Hashable, view: Callable[[Summarizer], T]) -> T:
        """Like `read`, but all who ask for one `key` of one version share its value."""
        with self._using(name) as stream:
            state = await _current(stream, name)
            renderings: dict[Hashable, asyncio.Task[T]] = state.renderings
            task = renderings.get(key)
            # A window in seconds moves with the clock, also when the stream is quiet.
            if task and task.done() and not task.exception() and state.summarizer.settings.window_seconds is None:
                return task.result()
            if task is None or task.done():
                if len(renderings) >= _RENDERINGS:
                    del renderings[next(iter(renderings))]
                summarizer = state.summarizer
                task = renderings[key] = asyncio.create_task(stream.readers.run(lambda: view(summarizer)))
            return await asyncio.shield(task)

    async def commit(self, name: str, change: Callable[[Draft], T]) -> T:
        """Run `change` on a thread, perhaps more than once, and return its value once the draft is durable."""
        with self._using(name) as stream:
            return await stream.submit(change)

    async def change(self, name: str, change: Callable[[Summarizer], T]) -> T:
        """Like `commit`, for any change to a copy of the summarizer."""
        value: T = await self.commit(name, lambda draft: draft.alter(change))
        return value

    async def create(self, name: str, settings: Settings, metadata: dict[str, Any] | None = None) -> bool:
        """Create a stream, or confirm that it has these settings, and say whether it is new."""
        return await self.commit(name, lambda draft: draft.create(settings, metadata))

    async def add(self, name: str, delivery: Delivery) -> dict[str, Any]:
        """Add a batch, creating the stream with defaults if it is absent, and return the receipt."""
        receipt = await self.commit(name, lambda draft: draft.add(delivery))
        metrics.POINTS.inc(receipt["accepted"])
        return receipt

    async def merge(self, name: str, sources: Sequence[str], stamp: Stamp | None) -> dict[str, Any]:
        """Merge streams into one, creating it with the first source's settings if it is absent."""
        states: list[State] | NotFoundError
        try:
            states = await self._gather(sources)
        except NotFoundError as error:
            states = error
        return await self.commit(name, lambda draft: draft.merge(states, stamp))

    async def erase(self, name: str, change: Callable[[Summarizer], T]) -> T:
        """Like `change`, and have the store's files lose the log and snapshots that came before."""
        value = await self.change(name, change)
        await self._store.scrub()
        return value

    async def drop(self, name: str) -> None:
        """Remove a stream, also one that cannot be read."""
        with self._using(name) as stream:
            async with stream.current.lock:
                stream.state = None
                found = await self._store.delete(KIND, name)
        await self._store.scrub()  # Also for a retry, whose first attempt may have ended between the two steps.
        if not found:
            raise missing(name)

    async def page(self, after: str, limit: int) -> list[dict[str, Any]]:
        """Describe the streams whose names follow `after`, without loading them."""
        return [_listed(head) for head in await self._store.page(KIND, after, limit)]

    async def close(self) -> None:
        """Finish the changes that were accepted."""
        await asyncio.gather(*(slot.stream.writer for slot in self._slots.values() if slot.stream.writer))

    async def _gather(self, names: Sequence[str]) -> list[State]:
        states: list[State] = []
        for name in names:
            states.append(await self.state(name))
            if sum(state.engine_bytes for state in states) > limits.MERGE_BYTES:
                raise TooLargeError(f"the sources take over {limits.MERGE_BYTES:,} bytes; merge them in steps")
        return states

    @contextmanager
    def _using(self, name: str) -> Iterator[Stream]:
        """Hold a stream in the cache. Afterwards, evict the least recently used until the budget holds."""
        slot = self._slots.get(name)
        if slot is None:
            slot = self._slots[name] = _Slot(Stream(name, self._store, self._config.max_streams))
        self._slots.move_to_end(name)
        slot.users += 1
        try:
            yield slot.stream
        finally:
            slot.users -= 1
            nbytes = slot.stream.state.nbytes if slot.stream.state else 0
            self._nbytes += nbytes - slot.nbytes
            slot.nbytes = nbytes
            if not nbytes and not slot.users:
                del self._slots[name]
            self._evict(sparing=name)

    def _evict(self, sparing: str) -> None:
        while self._nbytes > self._config.cache_mb * limits.MIB:
            name = next((name for name, slot in self._slots.items() if not slot.users and name != sparing), None)
            if name is None:
                return
            self._nbytes -= self._slots.pop(name).nbytes
            metrics.EVICTIONS.inc()


async def _current(stream: Stream, name: str) -> State:
    state = await stream.current()
    if state is None:
        raise missing(name)
    return state


def _listed(head: Head) -> dict[str, Any]:
    try:
        return {"name": head.name, **head.info}
    except CorruptError:
        return {"name": head.name, "settings": None, "seen": None, "width": None, "changed": None}
