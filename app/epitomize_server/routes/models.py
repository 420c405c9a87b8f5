"""Train, apply, list, describe and drop classifiers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from fastapi import APIRouter, FastAPI, Request, Response

from epitomize_server import formats, openapi
from epitomize_server.bodies import json_response, page_response, read_batch, read_body
from epitomize_server.context import services
from epitomize_server.models import lessons, schemas
from epitomize_server.models.service import Models
from epitomize_server.models.training import train_model
from epitomize_server.routes.jobs import DEFAULT_WAIT, STARTS_A_JOB, AppJobs, Wait, job_reply
from epitomize_server.schemas import After, Name, PageSize


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.models = Models(services(app).store)
    yield


router = APIRouter(tags=["models"], lifespan=_lifespan)


@router.post("/v1/models/{name}/classify", response_model=schemas.Classification, openapi_extra=openapi.BATCH_BODY)
async def classify(request: Request, name: Name) -> Response:
    """Label a batch. For a model trained on a matrix, a row has a column for each training row."""
    return Response(await _models(request).classify(name, await read_batch(request)), media_type=formats.JSON)


@router.put(
    "/v1/models/{name}",
    openapi_extra=openapi.json_body(schemas.Training, others={"application/x-npz": openapi.BINARY}),
    **STARTS_A_JOB,
)
async def train(request: Request, name: Name, jobs: AppJobs, wait: Wait = DEFAULT_WAIT) -> Response:
    """Train a model as a job, whose result is its description. A model of that name serves until the job is done."""
    lesson = await _read_lesson(request)
    await _models(request).check_room(name)
    job = await jobs.submit(train_model, lesson, finish=partial(_models(request).put, name))
    return await job_reply(jobs, job, wait)


@router.get("/v1/models", response_model=schemas.ModelPage)
async def list_models(request: Request, after: After = "", limit: PageSize = 100) -> Response:
    """List the models by name, a page at a time."""
    found = await _models(request).page(after, limit + 1)
    return page_response("models", found, limit)


@router.get("/v1/models/{name}", response_model=schemas.ModelDescription)
async def describe_model(request: Request, name: Name) -> Response:
    """Give a model's classes, its held-out accuracy, its kernel's spectrum and its metadata."""
    return json_response(await _models(request).describe(name))


@router.delete("/v1/models/{name}", status_code=204)
async def drop_model(request: Request, name: Name) -> None:
    """Remove a model."""
    await _models(request).drop(name)


def _models(request: Request) -> Models:
    models: Models = request.app.state.models
    return models


async def _read_lesson(request: Request) -> lessons.Lesson:
    body, shared = await read_body(request), services(request)
    # On a thread even if the body is small, since it may unpack to a thousand times its size.
    fields = await shared.decoding.run(lambda: lessons.read_fields(body))
    if "stream" not in fields:
        return await shared.decoding.run(lambda: lessons.posted_lesson(fields))
    state = await shared.streams.state(fields["stream"])
    return await shared.heavy.run(lambda: lessons.stream_lesson(fields, state.summarizer.retained(), state.metadata))
