"""Cutting a stream of bytes into pieces: full ones from a file, and whatever has arrived from a live sender."""

import io
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

_FIRST_WAIT_SECONDS = 2.0
_WAIT_SECONDS = 0.25


class Piece(NamedTuple):
    """Some bytes. `paused` means that they are few because the sender had no more for now."""

    data: bytes
    last: bool
    paused: bool = False


def full_pieces(stream: "io.BufferedReader[Any]", size: int) -> Iterator[Piece]:
    """Yield `size` bytes at a time."""
    while data := stream.read(size):
        yield Piece(data, last=not stream.peek(1))


def arriving_pieces(stream: "io.BufferedReader[Any]", size: int) -> Iterator[Piece]:
    """Yield what a sender has written within a short wait. The first wait is longer, to plan on more rows."""
    arrived: queue.Queue[bytes | Exception] = queue.Queue(maxsize=64)

    def listen() -> None:
        try:
            while part := stream.read1(1 << 16):
                arrived.put(part)
            arrived.put(b"")
        except Exception as error:
            arrived.put(error)

    def take(timeout: float | None = None) -> bytes:
        if isinstance(part := arrived.get(timeout=timeout), Exception):
            raise part
        return part

    threading.Thread(target=listen, daemon=True).start()
    wait, last = _FIRST_WAIT_SECONDS, False
    while not last and (data := bytearray(take())):
        deadline = time.monotonic() + wait
        with suppress(queue.Empty):
            while not last and len(data) < size:
                data += (part := take(max(0.0, deadline - time.monotonic())))
                last = not part
        yield Piece(bytes(data), last, paused=len(data) < size)
        wait = _WAIT_SECONDS
