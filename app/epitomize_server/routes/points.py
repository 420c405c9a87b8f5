"""Add, score, pin and forget points."""

import re
import reprlib
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from epitomize import ConflictError, Summarizer, UnknownPointError, checks
from epitomize_server import openapi, schemas
from epitomize_server.bodies import decode, json_response, media_type, read_batch, read_body
from epitomize_server.context import services
from epitomize_server.routes.parameters import query, stream_name
from epitomize_server.schemas import Name
from epitomize_server.streams.delivery import Delivery
from epitomize_server.work import scores_of


class _AnyText(PathConvertor):
    """Starlette's `path` stops at a line break, which an id may hold."""

    regex = r"[\s\S]*"


register_url_convertor("text", _AnyText())
router = APIRouter(tags=["points"])

PointId = Annotated[str, Path(description="Percent-encoded.")]
IdType = Annotated[
    Literal["string", "integer"] | None,
    Query(description="Settles whether 7 is a string or an integer. By default, whichever the stream holds."),
]

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,19}")


@router.post(
    "/v1/streams/{name}/points",
    response_model=schemas.Receipt,
    openapi_extra=openapi.BATCH_BODY | openapi.stream_parameters(schemas.IngestQuery),
)
async def add_points(request: Request) -> Response:
    """Add a batch, all or nothing, and reply once it is durable. An absent stream is created with defaults."""
    name, options = stream_name(request), query(request, schemas.IngestQuery)
    body, kind = await read_body(request), media_type(request)
    delivery = await decode(
        request, body, kind, lambda: Delivery.decode(body, kind, options.producer, options.seq, options.score)
    )
    return json_response(await services(request).streams.add(name, delivery))


@router.post("/v1/streams/{name}/score", response_model=schemas.Scores, openapi_extra=openapi.BATCH_BODY)
async def score_points(request: Request, name: Name) -> Response:
    """Give each point's nearest exemplar, its distance and its novelty. Nothing changes."""
    batch = await read_batch(request)
    return await services(request).streams.read(name, lambda held: json_response({"scores": scores_of(held, batch)}))


@router.delete("/v1/streams/{name}/points/{id:text}", status_code=204)
async def forget_point(request: Request, name: Name, id: PointId, id_type: IdType = None) -> None:
    """Forget every point with this id. The stored log is erased even on a 404, for it may still hold the point."""

    def forget(summarizer: Summarizer) -> bool:
        # A point that has left the window, or that only marks the end of a range, is not held but can be removed.
        for point_id in _readings(summarizer, id, id_type):
            with suppress(UnknownPointError):
                summarizer.remove(point_id)
                return True
        return False

    if not await services(request).streams.erase(name, forget):
        raise UnknownPointError(
            f"no retained point has the id {reprlib.repr(id)}; the stored log has been erased all the same"
        )


@router.put("/v1/streams/{name}/pins/{id:text}", status_code=204)
async def pin_point(request: Request, name: Name, id: PointId, id_type: IdType = None) -> None:
    """Keep a retained point in the summary."""
    await services(request).streams.change(name, lambda held: held.pin(_readings(held, id, id_type)[0]))


@router.delete("/v1/streams/{name}/pins/{id:text}", status_code=204)
async def unpin_point(request: Request, name: Name, id: PointId, id_type: IdType = None) -> None:
    """Let a pinned point compete for its slot again."""
    await services(request).streams.change(name, lambda held: held.unpin(_readings(held, id, id_type)[0]))


def _readings(summarizer: Summarizer, text: str, id_type: str | None) -> list[str | int]:
    """Return the retained id that a path's text stands for or, if there is none, each id that it could."""
    is_integer = _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**64
    if id_type == "integer" and not is_integer:
        raise checks.refusal("the id", "a 64-bit integer", text)
    if id_type == "string" or not is_integer:
        return [text]
    readings: list[str | int] = [int(text)] if id_type == "integer" else [int(text), text]
    held = [reading for reading in readings if summarizer.holds(reading)]
    if len(held) > 1:
        raise ConflictError(f"the stream holds both {text!r} and {text}; add ?id_type=string or ?id_type=integer")
    return held or readings
