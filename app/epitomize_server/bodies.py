"""Reading a request's body within the limits, and writing a JSON reply."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import orjson
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response
from starlette.types import Scope

from epitomize import Batch, InvalidInputError
from epitomize_server import limits
from epitomize_server.context import services
from epitomize_server.errors import TooLargeError
from epitomize_server.formats import JSON, NPY, decode_batch, json_text

T = TypeVar("T")

_HELD = "epitomize.held_bytes"
# Up to these sizes, handing a body to a thread costs more than parsing it, or than passing over its bytes.
_INLINE_PARSE_BYTES = 16_384
_INLINE_PASS_BYTES = limits.MIB


async def read_body(request: Request, limit: int = limits.BODY_BYTES) -> bytes:
    """Return the body. Its bytes count against the worker's memory as they arrive, until the request ends."""
    _check_size(int(request.headers.get("content-length", 0)), limit)
    held_bytes = services(request).held_bytes
    chunks, size = [], 0
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            while True:
                message = await request.receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                chunk = message.get("body", b"")
                _check_size(size + len(chunk), limit)
                held_bytes.take(len(chunk))
                size = request.scope[_HELD] = size + len(chunk)
                chunks.append(chunk)
                if not message.get("more_body"):
                    break
    except TimeoutError:
        raise InvalidInputError(f"the body did not arrive within {limits.BODY_SECONDS} seconds") from None
    return b"".join(chunks) if size <= _INLINE_PASS_BYTES else await asyncio.to_thread(b"".join, chunks)


def release_body(scope: Scope) -> None:
    """Stop counting the body of a request that has ended."""
    if _HELD in scope:
        services(scope["app"]).held_bytes.give_back(scope.pop(_HELD))


async def decode(connection: HTTPConnection, data: bytes, kind: str, work: Callable[[], T]) -> T:
    """Run the decoding of `data`, of the media type `kind`, off the event loop unless it is quick."""
    quick = len(data) <= (_INLINE_PASS_BYTES if kind == NPY else _INLINE_PARSE_BYTES)
    return work() if quick else await services(connection).decoding.run(work)


async def read_json(request: Request) -> dict[str, Any]:
    """Return the JSON object in the body."""
    body = await read_body(request)
    return await decode(request, body, JSON, lambda: json_text.parse_object(body))


async def read_batch(request: Request) -> Batch:
    """Return the batch in the body, in any format."""
    body, kind = await read_body(request), media_type(request)
    return await decode(request, body, kind, lambda: decode_batch(body, kind))


def media_type(request: Request) -> str:
    """Return the body's type without its parameters."""
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def to_json(content: Any) -> bytes:
    """Encode JSON values and NumPy arrays."""
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Reply with JSON, without FastAPI's slow walk over every value."""
    return Response(to_json(content), status, headers, JSON)


def page_response(field: str, found: list[dict[str, Any]], limit: int) -> Response:
    """Reply with a page of a list. `found` has one entry more than `limit` if another page follows."""
    return json_response({field: found[:limit], "next": found[limit - 1]["name"] if len(found) > limit else None})


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLargeError(f"the body is larger than the limit of {limit // limits.MIB} MiB")
