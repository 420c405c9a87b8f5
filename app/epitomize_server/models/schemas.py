"""The shapes of the model routes, for the OpenAPI document."""

from typing import Any

from pydantic import BaseModel, Field

from epitomize.classification.options import EXACT_ROWS, KERNELS, LANDMARK_METHODS, METHODS
from epitomize_server.models.labels import Label
from epitomize_server.schemas import Closed, NameText, Vector, one_of


class Training(Closed):
    """Give `labels` with one of `vectors`, `similarities` and `dissimilarities`; or give `stream` and `label`."""

    vectors: list[Vector] | None = Field(None, examples=[[[0, 0], [0, 1], [5, 5], [5, 6]]])
    similarities: list[Vector] | None = Field(None, description="A square matrix.")
    dissimilarities: list[Vector] | None = Field(None, description="A square matrix of plain, not squared, distances.")
    labels: list[str] | list[int] | list[bool] | None = Field(None, examples=[["low", "low", "high", "high"]])
    stream: NameText | None = Field(None, description="Train on the points that this stream retains.")
    label: str | None = Field(None, description="The field of their payloads that holds the label.")
    metadata: dict[str, Any] | None = Field(None, description="Kept with the model; the stream's by default.")
    kernel: str | None = one_of(KERNELS, "For vectors, `auto` by default.")
    method: str | None = one_of(METHODS, "`two_phase` by default.")
    C: float | None = Field(None, gt=0, description="The cost of errors; 4 by default.")
    energy: float | None = Field(None, gt=0, le=1, description="The share of the spectrum that `two_phase` keeps.")
    n_components: int | None = Field(None, ge=1, description="The number of components that `two_phase` keeps.")
    gamma: float | None = Field(None, gt=0, description="For sigmoid and rbf; 1 over the columns by default.")
    tol: float | None = Field(None, gt=0, le=1, description="The SVM's stopping tolerance; 0.001 by default.")
    tune: bool | None = Field(None, description="Choose `C` and `energy`, unless given, by cross-validation.")
    landmarks: str | None = one_of(LANDMARK_METHODS, f"How they are selected, above {EXACT_ROWS:,} rows.")
    n_landmarks: int | None = Field(None, ge=2, le=EXACT_ROWS, description="512 by default.")
    seed: int | None = Field(None, ge=0, description="For folds and landmarks; 0 by default.")


class ListedModel(BaseModel):
    """A model whose record is corrupt has only its name."""

    name: str
    kernel: str | None = None
    method: str | None = None
    rows: int | None = Field(None, description="How many it was trained on.")
    width: int | None = Field(None, description="The columns of a row to classify.")
    landmarks: int | None = Field(None, description="How many; null if training was exact.")
    C: float | None = None
    gamma: float | None = None
    accuracy: float | None = Field(None, description="From 0 to 1, on held-out rows; null if none could be spared.")
    held_out_rows: int | None = None
    stream: str | None = None
    unlabelled: int | None = Field(None, description="The stream's retained points that had no label.")
    trained: float | None = Field(None, description="When, in epoch seconds.")


class Spectrum(BaseModel):
    eigenvalues: list[float] = Field(description="The 200 of largest magnitude, in units of the mean magnitude.")
    rank: int = Field(description="How many are not negligible.")
    components: int = Field(description="How many the model keeps.")
    negative_components: int
    negative_share: float = Field(description="The negative eigenvalues' part of the total magnitude.")


class ModelDescription(ListedModel):
    classes: list[Label]
    spectrum: Spectrum
    metadata: dict[str, Any] | None


class ModelPage(BaseModel):
    models: list[ListedModel]
    next: str | None = Field(description="Pass it as `after` for the next page.")


class Classification(BaseModel):
    labels: list[Label]
    classes: list[Label]
    scores: list[list[float]] = Field(description="For each row, a score for each of `classes`. The highest wins.")
