"""The shapes of the API, for its OpenAPI document.

Parameters are validated by these models. Settings and points are not: the library checks those, once and much faster.
"""

from typing import Annotated, Any, Literal, Self

from fastapi import Path, Query
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from epitomize.settings import MAX_K, MAX_WIDTH, METHODS, OBJECTIVES, SCALES, STREAM_METHODS
from epitomize_server import limits

NAME_PATTERN = rf"^[A-Za-z0-9_][A-Za-z0-9_.:-]{{0,{limits.NAME_LENGTH - 1}}}$"

NameText = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
Name = Annotated[str, Path(pattern=NAME_PATTERN)]
After = Annotated[str, Query(pattern=NAME_PATTERN + "|^$", description="The `next` of the page before.")]
PageSize = Annotated[int, Query(ge=1, le=limits.PAGE_SIZE)]
Vector = Annotated[list[float], Field(min_length=1, max_length=MAX_WIDTH)]
Id = Annotated[str, Field(max_length=limits.ID_LENGTH)] | int


def one_of(choices: tuple[str, ...], description: str) -> Any:
    """Return an optional field that documents its choices."""
    return Field(None, description=description, json_schema_extra={"enum": [*choices, None]})


class Closed(BaseModel):
    """An object that takes no other fields."""

    model_config = ConfigDict(extra="forbid")


class Numbering(BaseModel):
    """Makes a request count once."""

    producer: Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH)] | None = Field(
        None, description="Names one run of one producer. Needs `seq`."
    )
    seq: int | None = Field(None, ge=0, lt=2**53, description="Counts that run's batches from 0.")

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.producer is None) != (self.seq is None):
            raise ValueError("give producer and seq together")
        return self


class IngestQuery(Numbering):
    score: bool = Field(False, description="Also score the points, as they stand before they are added.")


class SummaryQuery(BaseModel):
    model_config = ConfigDict(frozen=True)

    k: int | None = Field(None, ge=1, le=MAX_K, description="Only the first k exemplars, with their own shares.")
    vectors: bool = Field(True, description="Whether to include the exemplars' vectors.")


class Settings(Closed):
    k: int | None = Field(None, ge=1, le=MAX_K, description="The summary's size; 50 by default.", examples=[50])
    objective: str | None = one_of(OBJECTIVES, "`logdet` (the default) keeps the diverse, `coverage` the typical.")
    method: str | None = one_of(STREAM_METHODS, "`swap` by default.")
    gamma: float | None = Field(None, gt=0, description="The similarity's bandwidth; automatic by default.")
    alpha: float | None = Field(None, gt=0, description="As in ½ log det(I + αK); 1 by default.")
    scale: str | None = one_of(SCALES, "`range` by default, or `none` when `gamma` is given.")
    epsilon: float | None = Field(None, gt=0, description="The sieves' threshold grid; 0.1 by default.")
    window_points: int | None = Field(None, ge=1, description="Summarize only this many recent points.")
    window_seconds: float | None = Field(None, gt=0, description="Summarize only this much recent time.")
    sample_size: int | None = Field(None, ge=1, description="The size of the uniform sample.")
    seed: int | None = Field(None, ge=0, description="Decides all randomness; 0 by default.")


class NewStream(Settings):
    metadata: dict[str, Any] | None = Field(None, description="Anything to keep with the stream. It is set once.")


class Point(Closed):
    vector: Vector
    id: Id | None = Field(None, description="The point's position in the stream by default.")
    payload: Any = None
    time: float | None = Field(None, description="Epoch seconds.")
    pinned: bool | None = None


class PointBatch(Closed):
    points: list[Point]


class VectorBatch(Closed):
    vectors: list[Vector] = Field(examples=[[[0, 1], [2, 3]]])
    ids: list[Id | None] | None = None
    payloads: list[Any] | None = None
    times: list[float | None] | None = None


class Selection(Settings):
    """Give `vectors` or `points`."""

    method: str | None = one_of(METHODS, "`greedy` by default.")
    vectors: list[Vector] | None = Field(None, examples=[[[0, 1], [2, 3]]])
    ids: list[Id | None] | None = None
    payloads: list[Any] | None = None
    times: list[float | None] | None = None
    points: list[Point] | None = None
    pinned: list[int] | list[bool] | None = Field(None, description="Rows that must be picked, by number or by flag.")
    known: list[Vector] | None = Field(None, description="For `coverage`: vectors that the picks should complement.")
    relevance: list[float] | None = Field(None, description="A score for each row, in any units.")
    diversity: float | None = Field(None, ge=0, le=1, description="From 0, relevance alone, to 1.")


class Merge(Closed):
    sources: list[NameText] = Field(min_length=1, max_length=limits.MERGE_SOURCES)


class Score(BaseModel):
    nearest: Id | None = Field(description="The id of the nearest exemplar.")
    distance: float | None = Field(description="Euclidean, after scaling.")
    novelty: float | None = Field(description="From 0 to 1; null until the stream has seen 100 points.")


class Scores(BaseModel):
    scores: list[Score]


class Receipt(BaseModel):
    accepted: int
    seen: int
    duplicate: bool
    scores: list[Score] | None = None


class Exemplar(BaseModel):
    index: int = Field(description="Its position in the stream, from 0.")
    id: Id
    vector: list[float] | None = None
    payload: Any
    time: float | None = None
    pinned: bool = False
    gain: float = Field(description="What it adds to the value of those before it.")
    share: float = Field(description="The fraction of the stream that is nearest to it.")


class Summary(BaseModel):
    seen: int
    value: float
    gamma: float | None
    scale: list[float] | None = Field(description="The divisor of each column.")
    exemplars: list[Exemplar]


class ListedStream(BaseModel):
    name: str
    settings: Settings | None
    seen: int | None
    width: int | None
    changed: float | None = Field(description="When it last changed, in epoch seconds.")


class StreamDescription(ListedStream):
    metadata: dict[str, Any] | None


class StreamPage(BaseModel):
    streams: list[ListedStream]
    next: str | None = Field(description="Pass it as `after` for the next page.")


class Status(BaseModel):
    status: Literal["ok"]


class Error(BaseModel):
    code: str
    message: str
    expected_seq: int | None = None


class ErrorReply(BaseModel):
    error: Error
