"""Run a randomized search as a job."""

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from epitomize import Points, checks
from epitomize.settings import SEARCH_METHODS
from epitomize_server import limits, openapi, schemas
from epitomize_server.bodies import read_json
from epitomize_server.context import services
from epitomize_server.optimizing import BatchSearch, ProblemSearch, StreamSearch
from epitomize_server.routes.jobs import DEFAULT_WAIT, STARTS_A_JOB, AppJobs, Wait, job_reply
from epitomize_server.routes.parameters import checked_name
from epitomize_server.streams import Streams

router = APIRouter(tags=["optimizers"])

_SOURCES = ("stream", "vectors", "points", "problem")


class FourPeaks(schemas.Closed):
    name: Literal["four_peaks"]
    length: int = Field(ge=1, examples=[40])
    threshold: int | None = Field(None, ge=0, description="A tenth of the length by default.")


class Knapsack(schemas.Closed):
    name: Literal["knapsack"]
    weights: list[Annotated[float, Field(gt=0)]]
    values: list[Annotated[float, Field(gt=0)]]
    capacity: float = Field(ge=0)


class MaxKColor(schemas.Closed):
    name: Literal["max_k_color"]
    edges: list[Annotated[list[int], Field(min_length=2, max_length=2)]]
    colors: int = Field(ge=2)


class SearchOptions(schemas.Closed):
    method: str | None = Field(json_schema_extra={"enum": list(SEARCH_METHODS)})
    seed: int | None = Field(None, ge=0)
    start: Literal["greedy", "random"] | list[int] | None = Field(None, description="A list holds indices, or a state.")
    max_evaluations: int | None = Field(None, ge=0, le=limits.SEARCH_EVALUATIONS)
    max_seconds: float | None = Field(None, ge=0, le=limits.SEARCH_SECONDS)
    restarts: int | None = Field(None, ge=0, le=limits.SEARCH_RESTARTS, description="For `random_restart`.")
    temperature: float | None = Field(None, ge=0, description="For `annealing`: the first T.")
    cooling: float | None = Field(None, ge=0, le=1, description="For `annealing`: T's factor for each proposal.")
    population: int | None = Field(None, ge=4, description="For `genetic` and `mimic`.")
    keep: float | None = Field(None, gt=0, lt=1, description="For `genetic` and `mimic`: the fittest share.")
    mutation: float | None = Field(None, ge=0, le=1, description="For `genetic`: each position's chance to change.")


class OptimizeStream(SearchOptions):
    stream: schemas.NameText
    apply: bool | None = Field(None, description="Have the stream adopt the result if it is better.")


class OptimizeProblem(SearchOptions):
    problem: FourPeaks | Knapsack | MaxKColor


class OptimizeVectors(SearchOptions, schemas.VectorBatch, schemas.Settings):
    pinned: list[int] | list[bool] | None = Field(None, description="Rows that must be picked, by number or by flag.")
    known: list[schemas.Vector] | None = Field(None, description="For `coverage`: vectors to complement.")


class OptimizePoints(SearchOptions, schemas.PointBatch, schemas.Settings):
    pass


@router.post(
    "/v1/optimize",
    **STARTS_A_JOB,
    openapi_extra=openapi.json_body(OptimizeProblem | OptimizeStream | OptimizeVectors | OptimizePoints),
)
async def optimize(request: Request, jobs: AppJobs, wait: Wait = DEFAULT_WAIT) -> Response:
    """Search a stream or posted points for a better subset than greedy's, or solve a built-in problem."""
    document = {field: value for field, value in (await read_json(request)).items() if value is not None}
    checks.choice("method", document.get("method"), SEARCH_METHODS)
    sources = [source for source in _SOURCES if source in document]
    if len(sources) != 1:
        raise checks.refusal("the thing to search", f"exactly one of {', '.join(_SOURCES)}", sources)
    if sources == ["stream"]:
        streams = services(request).streams
        name, apply = checked_name("stream", document["stream"]), document.get("apply", False)
        if not isinstance(apply, bool):
            raise checks.refusal("apply", "true or false", apply)
        search = await streams.read(name, partial(StreamSearch.of, document))
        job = await jobs.submit(search, finish=partial(_finish, streams, name, apply))
    else:
        kind = ProblemSearch if sources == ["problem"] else BatchSearch
        job = await jobs.submit(await services(request).decoding.run(partial(kind.of, document)))
    return await job_reply(jobs, job, wait)


async def _finish(streams: Streams, name: str, apply: bool, outcome: tuple[dict[str, Any], Points]) -> dict[str, Any]:
    result, points = outcome
    return result | {"applied": apply and await streams.change(name, lambda stream: stream.adopt(points))}
