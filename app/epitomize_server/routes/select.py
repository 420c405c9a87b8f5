"""Summarize posted rows at once, and store nothing."""

import time
from dataclasses import fields
from typing import Any

from fastapi import APIRouter, Request, Response

from epitomize import Settings, Summary, checks, select
from epitomize.search.options import OPTION_NAMES
from epitomize.settings import METHODS, SEARCH_METHODS
from epitomize_server import limits, openapi, schemas
from epitomize_server.bodies import json_response, read_body
from epitomize_server.context import services
from epitomize_server.errors import TooLargeError
from epitomize_server.formats.json_text import parse_object
from epitomize_server.formats.points import read_candidates
from epitomize_server.work import check_work, selection_work

router = APIRouter(tags=["summaries"])

_SETTINGS = [field.name for field in fields(Settings)]
_SEARCH = ("start", *OPTION_NAMES)


@router.post("/v1/select", response_model=schemas.Summary, openapi_extra=openapi.json_body(schemas.Selection))
async def select_rows(request: Request) -> Response:
    """Pick the k rows that best represent those posted, or the best that differ, given their `relevance`."""
    body = await read_body(request)  # It waits its turn as bytes, which take far less memory than their values.
    return await services(request).heavy.run(lambda: json_response(_select(parse_object(body)).to_dict()))


def _select(document: dict[str, Any]) -> Summary:
    batch, known, options = read_candidates(document)
    searching = options.get("method") in SEARCH_METHODS
    for name in options:
        checks.choice("a field", name, [*schemas.Selection.model_fields, *(_SEARCH if searching else ())])
    settings = Settings.of(METHODS, **{name: options[name] for name in _SETTINGS if name in options})
    check_work(selection_work(settings, batch.vectors.shape, known), "lower k, or send the rows to a stream")
    if "relevance" in options and (cells := len(batch) * min(settings.k, len(batch))) > limits.RANKED_CELLS:
        raise TooLargeError(f"with relevance, rows × k may be {limits.RANKED_CELLS:,} at most; got {cells:,}")
    if searching:
        checks.number("max_seconds (/v1/optimize allows more)", options.get("max_seconds", 0), 0, limits.SELECT_SECONDS)
        deadline = time.monotonic() + limits.SELECT_SECONDS
        options["cancel"] = lambda: time.monotonic() > deadline
    return select(batch, known=known, **options)
