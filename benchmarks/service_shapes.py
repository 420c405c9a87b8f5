"""The service, durable in Redis, on shapes and formats that nothing was tuned for, beside the library."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
from threadpoolctl import threadpool_limits

from benchmarks import harness
from benchmarks.service import batches, ingest, pipeline_all, post_all
from benchmarks.shapes import clusters
from epitomize import Summarizer
from tests.server.helpers import ARROW, NDJSON, NPY, arrow, npy
from tests.servers import Redis, Server

HEADERS = {"`.npy`": NPY, "Arrow": ARROW, "JSON": {}, "NDJSON": NDJSON}


class Shape(NamedTuple):
    count: int
    width: int
    k: int
    batch_rows: int
    format: str = "`.npy`"
    dtype: type = np.float32
    labelled: bool = False


SHAPES = (
    Shape(250_000, 2, 5, 10_000),
    Shape(20_000, 16, 50, 100),
    Shape(200_000, 16, 50, 10_000, dtype=np.float64),
    Shape(100_000, 16, 50, 10_000, "Arrow", labelled=True),
    Shape(50_000, 16, 50, 5000, "JSON", labelled=True),
    Shape(50_000, 16, 50, 5000, "NDJSON", labelled=True),
    Shape(50_000, 16, 50, 5000, "NDJSON"),
    Shape(10_000, 1536, 20, 100),
    Shape(20_000, 1536, 20, 2000),
    Shape(30_000, 32, 500, 1000),
    Shape(6000, 64, 2000, 1000),
)


def labels(start: int, count: int) -> dict[str, list[Any]]:
    numbers = range(start, start + count)
    return {"ids": [f"p{n}" for n in numbers], "payloads": [{"n": n, "site": "north"} for n in numbers]}


def encode(format: str, rows: np.ndarray, extras: dict[str, list[Any]]) -> bytes:
    if format == "`.npy`":
        return npy(rows)
    if format == "JSON":
        return orjson.dumps({"vectors": rows.tolist(), **extras})
    columns = {"id": extras["ids"], "payload": extras["payloads"]} if extras else {}
    if format == "Arrow":
        return arrow({"vector": pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1]), **columns})
    lines = pa.table({"vector": rows.tolist(), **columns}).to_pylist() if extras else rows.tolist()
    return b"\n".join(map(orjson.dumps, lines))


def measure(server: Server, shape: Shape) -> list[str]:
    parts, gamma = batches(clusters(shape.count, shape.width, shape.dtype), shape.batch_rows), 6 / shape.width
    extras = [labels(place * shape.batch_rows, len(part)) if shape.labelled else {} for place, part in enumerate(parts)]
    bodies = [encode(shape.format, *batch) for batch in zip(parts, extras, strict=True)]
    frames = [body.decode() for body in bodies] if shape.format == "JSON" else bodies

    def in_memory() -> None:
        stream = Summarizer(shape.k, gamma=gamma)
        for part, extra in zip(parts, extras, strict=True):
            stream.add(part, **extra)
        stream.summary()

    sends = [lambda to: post_all(to, bodies, HEADERS[shape.format])]
    if shape.format != "NDJSON":
        sends.append(lambda to: pipeline_all(to, frames))
    calls = [ingest(server, send, shape.k, gamma=gamma) for send in sends]
    library, *served = harness.best_seconds(in_memory, *calls, rounds=3 if shape.k <= 500 else 1)
    times = [f"{harness.milliseconds(seconds)} ({seconds / library:.1f}×)" for seconds in served]
    rows = f"{shape.count:,} × {shape.width:,}" + ", float64" * (shape.dtype is np.float64)
    sent = f"{shape.batch_rows:,} as {shape.format}" + ", ids and payloads" * shape.labelled
    return [rows, f"{shape.k:,}", sent, harness.milliseconds(library), *[*times, ""][:2]]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        folder = Path(scratch)
        with Redis(folder / "redis") as redis, Server(folder, redis.url) as server:
            table = [measure(server, shape) for shape in SHAPES]
    harness.publish("service shapes", ["rows", "k", "a batch", "the library", "HTTP", "WebSocket"], table)


if __name__ == "__main__":
    main()
