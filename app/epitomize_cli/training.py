"""`epitomize train`: a classifier on a server, from files or from a stream."""

from typing import Any

import numpy as np

from epitomize import InvalidInputError
from epitomize_cli.connection import connect, result_of
from epitomize_cli.groups import given
from epitomize_cli.inputs import Inputs
from epitomize_cli.options import Connection, ModelSettings
from epitomize_client import Client, Job
from epitomize_files import Plan
from epitomize_files.errors import counted, listed


def run(inputs: Inputs, stream: str | None, model: str, settings: ModelSettings, connection: Connection) -> None:
    """Train on files or on a stream's retained points, and store the column plan with the model."""
    if bool(inputs.paths) == bool(stream):
        raise InvalidInputError("give either files and then the model's name, or the model's name and --stream")
    with connect(connection) as client:
        if stream:
            job = _train_on_stream(client, stream, model, given(inputs.columns), given(settings))
        else:
            job = _train_on_files(client, inputs, model, given(settings))
        trained = result_of(client, job, "training")
    accuracy = "" if trained["accuracy"] is None else f", held-out accuracy {trained['accuracy']:.1%}"
    size = f"{len(trained['classes']):,} classes from {counted(trained['rows'], 'row')}"
    print(f"{model}: {size}, {trained['kernel']} kernel{accuracy}")


def _train_on_files(client: Client, inputs: Inputs, model: str, settings: dict[str, Any]) -> Job:
    with inputs.reported() as reader:
        if reader.plan.label is None:
            raise InvalidInputError(f"name the column to predict with --label: {listed(reader.plan.columns, 12)}")
        chunks = inputs.tracked(reader, reader.chunks(labelled=True), "read")
        vectors, labels = zip(*((chunk.vectors, chunk.labels or []) for chunk in chunks), strict=True)
    every_label = [label for part in labels for label in part]
    metadata = reader.plan.to_metadata()
    return client.train(model, np.concatenate(vectors), every_label, metadata=metadata, wait=False, **settings)


def _train_on_stream(client: Client, stream: str, model: str, columns: dict[str, Any], settings: dict[str, Any]) -> Job:
    if others := columns.keys() - {"label"}:
        raise InvalidInputError(f"--{min(others).replace('_', '-')} applies to files; a stream has its own column plan")
    plan = Plan.from_metadata(client.describe(stream)["metadata"])
    label = columns.get("label", plan and plan.label)
    if label is None:
        raise InvalidInputError("name the payloads' field to predict with --label")
    if plan and label in (feature.name for feature in plan.features):
        raise InvalidInputError(f"{label} is one of {stream}'s features; push to a new stream with --label {label}")
    return client.train(model, stream=stream, label=label, wait=False, **settings)
