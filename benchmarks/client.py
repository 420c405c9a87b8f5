"""The client's `add` beside hand-made `.npy` requests."""

import asyncio
import io
import itertools
import tempfile
from collections.abc import Iterator
from functools import partial

import httpx
import numpy as np
import pyarrow as pa

from benchmarks import datasets, harness
from epitomize_client import AsyncClient, Client
from tests.servers import Server

_NUMBERS = itertools.count()


def _new_name() -> str:
    return f"run-{next(_NUMBERS)}"


def _requests(rows: np.ndarray, step: int) -> Iterator[dict]:
    path = f"/v1/streams/{_new_name()}/points"
    for start in range(0, len(rows), step):
        body = io.BytesIO()
        np.save(body, rows[start : start + step])
        yield {"url": path, "content": body.getvalue(), "headers": {"Content-Type": "application/x-npy"}}


def _by_hand(http: httpx.Client, rows: np.ndarray, step: int) -> None:
    for request in _requests(rows, step):
        http.post(**request).raise_for_status()


async def _awaited_by_hand(url: str, rows: np.ndarray, step: int) -> None:
    async with httpx.AsyncClient(base_url=url, verify=False) as http:  # Plain HTTP needs no certificates loaded.
        for request in _requests(rows, step):
            (await http.post(**request)).raise_for_status()


def _added(client: Client, calls: list[np.ndarray], *extras: object) -> None:
    name = _new_name()
    for rows in calls:
        client.add(name, rows, *extras)


async def _awaited(url: str, calls: list[np.ndarray]) -> None:
    name = _new_name()
    async with AsyncClient(url) as client:
        for rows in calls:
            await client.add(name, rows)


def _pipelined(client: Client, calls: list[np.ndarray]) -> None:
    with client.pipeline(_new_name()) as pipeline:
        for rows in calls:
            pipeline.add(rows)


def _compare(server: Server, client: Client, label: str, rows: np.ndarray, per_call: int, per_post: int) -> list[str]:
    calls = np.split(rows, len(rows) // per_call)
    ids = np.arange(per_call)
    hand, *ours = harness.best_seconds(
        partial(_by_hand, server.http, rows, per_post),
        partial(_added, client, calls),
        lambda: asyncio.run(_awaited_by_hand(server.url, rows, per_post)),
        lambda: asyncio.run(_awaited(server.url, calls)),
        partial(_pipelined, client, calls),
        partial(_added, client, calls, ids, pa.table({"row": ids, "text": ids.astype(str)})),
    )
    return [label, f"{len(rows) / hand:,.0f}", *(f"{hand / seconds:.2f}×" for seconds in ours)]


def main() -> None:
    logs, texts = datasets.load("kddcup99_10pct")[0], datasets.load("banking77_minilm")[0]
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server, Client(server.url) as client:
        compare = partial(_compare, server, client)
        table = [
            compare("`kddcup99_10pct` in one call; by hand 20,000 rows a request", logs, len(logs), 20_000),
            compare("`banking77_minilm` in one call; by hand 5,000 rows a request", texts, len(texts), 5000),
            compare("100 rows a call", logs[:20_000], 100, 100),
            compare("1 row a call", logs[:300], 1, 1),
        ]
    ours = ["`add`", "Async by hand", "Async `add`", "Pipeline", "`add` with ids and payloads"]
    harness.publish("client-speed", ["Input", "By hand, points/s", *ours], table)


if __name__ == "__main__":
    main()
