"""Add batches over a WebSocket: one reply for each frame, in order."""

import asyncio
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from epitomize_server import errors, formats, limits, metrics, schemas
from epitomize_server.bodies import decode, to_json
from epitomize_server.context import services
from epitomize_server.routes.parameters import query, stream_name
from epitomize_server.streams.delivery import Delivery
from epitomize_server.streams.draft import Draft

router = APIRouter()

_AHEAD_FRAMES = 256
_AHEAD_BYTES = 16 * limits.MIB
_RETRY_SECONDS = 0.05


@router.websocket("/v1/streams/{name}/ws")
async def add_frames(socket: WebSocket) -> None:
    """Text frames are JSON, and binary frames are `.npy` or Arrow."""
    name, options = stream_name(socket), query(socket, schemas.IngestQuery)
    with services(socket).sockets:
        await socket.accept()
        await _Session(socket, name, options).run()


class _Session:
    """Reads and decodes ahead while earlier frames are stored. The frames that wait share the next commit.

    When too much waits it stops reading, and TCP slows the sender.
    """

    def __init__(self, socket: WebSocket, name: str, options: schemas.IngestQuery) -> None:
        self._socket = socket
        self._services = services(socket)
        self._name = name
        self._options = options
        self._waiting: list[Delivery | Exception] = []
        self._waiting_bytes = 0
        self._room = asyncio.Event()
        self._answering: asyncio.Task[None] | None = None
        self._failed = False
        self._held = 0
        self._replying = True
        self._reading = asyncio.create_task(self._read())

    async def run(self) -> None:
        """Return once the socket has closed, or has been given up, and all that was read is stored."""
        try:
            await asyncio.wait([self._reading])
            if self._answering:  # Frames that came before the socket closed are still stored.
                await self._answering
        finally:
            self._reading.cancel()
            self._release(self._held)

    async def _read(self) -> None:
        seq = self._options.seq
        while await self._take_frame(seq):
            seq = None if seq is None else seq + 1

    def _release(self, size: int) -> None:
        self._services.held_bytes.give_back(size)
        self._held -= size

    async def _take_frame(self, seq: int | None) -> bool:
        """Queue the next frame, or return False once the socket has closed."""
        message = await self._socket.receive()
        if (text := message.get("text")) is not None:
            await self._queue(text.encode(), formats.JSON, seq)
        elif (data := message.get("bytes")) is not None:
            await self._queue(data, formats.binary_type(data), seq)
        return bool(message["type"] == "websocket.receive")

    async def _queue(self, frame: bytes, kind: str, seq: int | None) -> None:
        held_bytes, options = self._services.held_bytes, self._options
        while not held_bytes.has_room(len(frame)):  # noqa: ASYNC110 (the room is made by other connections)
            await asyncio.sleep(_RETRY_SECONDS)
        held_bytes.take(len(frame))
        self._held += len(frame)
        item: Delivery | Exception
        try:
            item = await decode(
                self._socket, frame, kind, lambda: Delivery.decode(frame, kind, options.producer, seq, options.score)
            )
        except Exception as error:
            item = error
        self._waiting.append(item)
        self._waiting_bytes += len(frame)
        if self._answering is None:
            self._answering = asyncio.create_task(self._answer_while_waiting())
        if len(self._waiting) >= _AHEAD_FRAMES or self._waiting_bytes >= _AHEAD_BYTES:
            self._room.clear()
            await self._room.wait()

    async def _answer_while_waiting(self) -> None:
        while self._waiting:
            items, size = self._waiting, self._waiting_bytes
            self._waiting, self._waiting_bytes = [], 0
            self._room.set()
            outcomes = await self._store(items)
            self._release(size)
            for outcome in outcomes:
                await self._reply(outcome)
        self._answering = None

    async def _store(self, items: list[Delivery | Exception]) -> list[Any]:
        numbered, failed_before = self._options.producer is not None, self._failed

        def add_all(draft: Draft) -> list[Any]:
            outcomes, failed = [], failed_before
            for item in items:
                outcomes.append(_earlier_failure() if numbered and failed else _added(draft, item))
                failed = failed or isinstance(outcomes[-1], Exception)
            return outcomes

        while True:
            try:
                return await self._services.streams.commit(self._name, add_all)
            except errors.OverloadedError:
                await asyncio.sleep(_RETRY_SECONDS)
            except Exception as error:
                return [error] * len(items)

    async def _reply(self, outcome: Any) -> None:
        if isinstance(outcome, Exception):
            self._failed = True
            outcome = {"error": errors.describe(outcome)[1]}
            metrics.FRAMES.labels("refused").inc()
        else:
            metrics.FRAMES.labels("accepted").inc()
            metrics.POINTS.inc(outcome["accepted"])
        if not self._replying:
            return
        try:
            async with asyncio.timeout(limits.REPLY_SECONDS):
                await self._socket.send_text(to_json(outcome).decode())
        except WebSocketDisconnect:
            self._replying = False
        except TimeoutError:  # The sender does not read, and its frames hold memory that others need.
            self._replying = False
            self._reading.cancel()


def _added(draft: Draft, item: Delivery | Exception) -> dict[str, Any] | BaseException:
    try:
        return item if isinstance(item, Exception) else draft.add(item)
    except errors.REFUSALS as refusal:
        return errors.untraced(refusal)


def _earlier_failure() -> Exception:
    return errors.SocketFailedError("an earlier frame was refused; reconnect with its seq, and send again from there")
