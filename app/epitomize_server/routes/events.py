"""Server-sent events that tell which exemplars entered and left.

A listener looks at the stream's token in the store, so it learns of every replica's writes and writers do nothing for
it. It is told the difference from what it was last sent, so a slow one skips versions and nothing queues up.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Hashable
from contextlib import suppress
from typing import Any, NamedTuple

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send
from xxhash import xxh3_64_intdigest

from epitomize import Summarizer
from epitomize_server import errors
from epitomize_server.bodies import to_json
from epitomize_server.concurrency import Quota
from epitomize_server.context import Services, services
from epitomize_server.schemas import Name

router = APIRouter(tags=["summaries"])

_EVENT_STREAM = "text/event-stream"
_TICK_SECONDS = 0.25
_KEEP_ALIVE_SECONDS = 15
_REST_PER_WORK = 50


class _View(NamedTuple):
    """A summary with its exemplars by identity, and the seconds that it took."""

    seen: int
    value: float
    exemplars: dict[Hashable, dict[str, Any]]
    pinned: list[int]
    seconds: float


class _Events(StreamingResponse):
    """Holds a listener's place for as long as it is being sent."""

    def __init__(self, events: AsyncIterator[bytes], listeners: Quota) -> None:
        super().__init__(
            events, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"}, media_type=_EVENT_STREAM
        )
        self._listeners = listeners

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._listeners:
            await super().__call__(scope, receive, send)


@router.get(
    "/v1/streams/{name}/events", response_class=StreamingResponse, responses={200: {"content": {_EVENT_STREAM: {}}}}
)
async def stream_events(request: Request, name: Name, vectors: bool = True) -> StreamingResponse:
    """Send an `exemplars` event now with all of them, and then one whenever they change."""
    shared = services(request)
    first = await _look(shared, name, vectors)
    return _Events(_events(shared, name, vectors, first), shared.listeners)


async def _events(shared: Services, name: str, vectors: bool, sent: _View) -> AsyncIterator[bytes]:
    yield _event("exemplars", _difference(None, sent))
    view, spoke = sent, time.monotonic()
    while not await _stops_during_rest(shared, view.seconds * _REST_PER_WORK):
        try:
            view = await _look(shared, name, vectors)
        except errors.REFUSALS as error:
            yield _event("error", {"error": errors.describe(error)[1]})
            return
        if view.exemplars.keys() != sent.exemplars.keys() or view.pinned != sent.pinned:
            yield _event("exemplars", _difference(sent, view))
            sent, spoke = view, time.monotonic()
        elif time.monotonic() - spoke > _KEEP_ALIVE_SECONDS:
            yield b": keep-alive\n\n"
            spoke = time.monotonic()


async def _stops_during_rest(shared: Services, seconds: float) -> bool:
    """Rest until a tick that all listeners share, so that they share a look at the store as well."""
    seconds = min(seconds, _KEEP_ALIVE_SECONDS)
    until_tick = -(time.monotonic() + seconds) % _TICK_SECONDS
    with suppress(TimeoutError):
        await asyncio.wait_for(shared.stopping.wait(), seconds + until_tick)
    return shared.stopping.is_set()


async def _look(shared: Services, name: str, vectors: bool) -> _View:
    def view(summarizer: Summarizer) -> _View:
        started = time.thread_time()
        summary = summarizer.summary()
        listed = summary.to_dict(vectors=vectors)["exemplars"]
        # After an import, another point can stand at the same position.
        exemplars: dict[Hashable, dict[str, Any]] = {
            (one["index"], one["id"], xxh3_64_intdigest(vector.tobytes())): one
            for one, vector in zip(listed, summary.vectors, strict=True)
        }
        pinned = sorted(one["index"] for one in listed if one["pinned"])
        return _View(summary.seen, summary.value, exemplars, pinned, time.thread_time() - started)

    return await shared.streams.render(name, ("events", vectors), view)


def _difference(sent: _View | None, view: _View) -> dict[str, Any]:
    before = sent.exemplars if sent else {}
    return {
        "seen": view.seen,
        "value": view.value,
        "reset": sent is None,
        "entered": [one for key, one in view.exemplars.items() if key not in before],
        "left": [{"index": one["index"], "id": one["id"]} for key, one in before.items() if key not in view.exemplars],
        "pinned": view.pinned,
    }


def _event(kind: str, data: dict[str, Any]) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), to_json(data))
