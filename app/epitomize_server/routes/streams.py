"""Create, list, describe, drop, merge, export and import streams."""

from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from xxhash import xxh3_64_hexdigest

from epitomize import Settings, Summarizer, checks
from epitomize_server import limits, openapi, schemas
from epitomize_server.bodies import json_response, page_response, read_body, read_json
from epitomize_server.context import services
from epitomize_server.formats.bounds import checked_metadata
from epitomize_server.routes.parameters import query, stream_name
from epitomize_server.schemas import After, Name, PageSize
from epitomize_server.streams.producers import Stamp

router = APIRouter(tags=["streams"])

_SNAPSHOT = "application/octet-stream"
_CREATED: dict[int | str, dict[str, Any]] = {201: {"model": schemas.StreamDescription, "description": "Created."}}


@router.get("/v1/streams", response_model=schemas.StreamPage)
async def list_streams(request: Request, after: After = "", limit: PageSize = 100) -> Response:
    """List the streams by name, a page at a time."""
    found = await services(request).streams.page(after, limit + 1)
    return page_response("streams", found, limit)


@router.put(
    "/v1/streams/{name}",
    response_model=schemas.StreamDescription,
    responses=_CREATED,
    openapi_extra=openapi.json_body(schemas.NewStream, required=False),
)
async def create_stream(request: Request, name: Name) -> Response:
    """Create a stream. If it exists, the settings must be the same."""
    options = await read_json(request)
    metadata = checked_metadata(options.pop("metadata", None))
    is_new = await services(request).streams.create(name, Settings.of(**options), metadata)
    return await _description(request, name, is_new)


@router.get("/v1/streams/{name}", response_model=schemas.StreamDescription)
async def describe_stream(request: Request, name: Name) -> Response:
    """Give a stream's settings, counts and metadata."""
    return await _description(request, name)


@router.delete("/v1/streams/{name}", status_code=204)
async def drop_stream(request: Request, name: Name) -> None:
    """Remove a stream and all that is stored of it."""
    await services(request).streams.drop(name)


@router.post(
    "/v1/streams/{name}/merge",
    response_model=schemas.Receipt,
    openapi_extra=openapi.json_body(schemas.Merge) | openapi.stream_parameters(schemas.Numbering),
)
async def merge_streams(request: Request) -> Response:
    """Merge other streams into this one, which is created like the first of them if it is absent."""
    name, numbering = stream_name(request), query(request, schemas.Numbering)
    sources = schemas.Merge.model_validate(await read_json(request)).sources
    if len({name, *sources}) <= len(sources):
        raise checks.refusal("sources", "different from each other and from the target", sources)
    stamp = Stamp.of(numbering.producer, numbering.seq, lambda: xxh3_64_hexdigest(orjson.dumps(sources)))
    return json_response(await services(request).streams.merge(name, sources, stamp))


@router.get(
    "/v1/streams/{name}/snapshot", response_class=Response, responses={200: {"content": {_SNAPSHOT: openapi.BINARY}}}
)
async def export_snapshot(request: Request, name: Name) -> Response:
    """Give the bytes that `Summarizer.from_bytes` loads."""
    return Response(await services(request).streams.read(name, Summarizer.to_bytes), media_type=_SNAPSHOT)


@router.put(
    "/v1/streams/{name}/snapshot",
    response_model=schemas.StreamDescription,
    responses=_CREATED,
    openapi_extra={"requestBody": {"required": True, "content": {_SNAPSHOT: openapi.BINARY}}},
)
async def import_snapshot(request: Request, name: Name) -> Response:
    """Replace a stream's settings and points with a snapshot's, or create it. Its metadata and producers stay."""
    body = await read_body(request, limits.STATE_BYTES)
    summarizer = await services(request).heavy.run(lambda: Summarizer.from_bytes(body))
    is_new = await services(request).streams.commit(name, lambda draft: draft.replace(summarizer))
    return await _description(request, name, is_new)


async def _description(request: Request, name: str, is_new: bool = False) -> Response:
    state = await services(request).streams.state(name)
    return json_response({"name": name, **state.info, "metadata": state.metadata}, 201 if is_new else 200)
