"""The service, durable in Redis, beside NumPy greedy, a bare JSON parse and a bare FastAPI route. Needs wrk."""

import gc
import http.client
import itertools
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import orjson
from threadpoolctl import threadpool_limits
from websockets.sync.client import connect

from benchmarks import baseline, datasets, harness
from tests.server.helpers import NPY, Stream, npy, ok
from tests.servers import Process, Redis, Server, wait_until

K, GAMMA = 50, datasets.REFERENCES[0].gamma
LOAD_SECONDS = 2
BARE_APP = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.get("/")
async def root():
    return {"status": "ok"}
uvicorn.run(app, port=int(sys.argv[1]), access_log=False)
"""
DEPENDENCIES = "import fastapi, numba, numpy, orjson, prometheus_client, redis.asyncio, scipy.linalg, typer, uvicorn"

Row = tuple[str, str, str, str, str]
_names = (f"bench{number}" for number in itertools.count())


class BareRoute(Process):
    """FastAPI on uvicorn, with one route that does nothing."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.url = f"http://127.0.0.1:{self.port}/"
        self.command = [sys.executable, "-c", BARE_APP, str(self.port)]

    def is_ready(self) -> bool:
        return "Uvicorn running" in self.log.read_text()


def post_all(stream: Stream, bodies: list[bytes], headers: dict[str, str]) -> None:
    """Send numbered batches one after another, with the standard library's client."""
    connection = http.client.HTTPConnection("127.0.0.1", stream.server.port)
    for seq, body in enumerate(bodies):
        connection.request("POST", f"{stream.path}/points?producer=p&seq={seq}", body, headers)
        assert json.load(connection.getresponse())["accepted"]
    connection.close()


def pipeline_all(stream: Stream, bodies: Sequence[bytes | str]) -> None:
    """Send numbered frames without waiting, and then read the replies."""
    with connect(f"{stream.server.ws_url}{stream.path}/ws?producer=p&seq=0", proxy=None, max_queue=None) as socket:
        for body in bodies:
            socket.send(body)
        assert all(json.loads(socket.recv())["accepted"] for _ in bodies)


def ingest(server: Server, send: Callable[[Stream], None], k: int = K, **settings: float) -> Callable[[], None]:
    """Return a call that creates a stream, fills it and reads its summary."""

    def call() -> None:
        stream = Stream(server, next(_names)).create(k=k, **settings)
        send(stream)
        assert len(stream.summary(vectors=False)["exemplars"]) == k

    return call


def batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))


def binary_rows(server: Server, rows: np.ndarray) -> Iterator[Row]:
    large, small = ([npy(part) for part in batches(rows, size)] for size in (20_000, 2_000))
    calls = {
        "`.npy` over HTTP, 20,000 a batch": ingest(server, lambda to: post_all(to, large, NPY), gamma=GAMMA),
        "`.npy` over WebSocket, 20,000 a frame": ingest(server, lambda to: pipeline_all(to, large), gamma=GAMMA),
        "`.npy` over HTTP, 2,000 a batch": ingest(server, lambda to: post_all(to, small, NPY), gamma=GAMMA),
        "`.npy` over WebSocket, 2,000 a frame": ingest(server, lambda to: pipeline_all(to, small), gamma=GAMMA),
        "`.npy` over HTTP, 20,000 a batch, automatic γ and scale": ingest(server, lambda to: post_all(to, large, NPY)),
    }
    greedy, *ours = harness.best_seconds(lambda: baseline.greedy(rows, K, GAMMA), *calls.values(), rounds=3)
    for what, seconds in zip(calls, ours, strict=True):
        yield compared(what, len(rows) / seconds, "NumPy greedy in memory", len(rows) / greedy, "points/s")


def json_row(server: Server, rows: np.ndarray) -> Row:
    bodies = [orjson.dumps(part.tolist()) for part in batches(rows, 10_000)]
    gc.disable()  # The server collects seldom, so the yardstick should not pay for it either.
    parse, ours = harness.best_seconds(
        lambda: [np.array(orjson.loads(body)).shape for body in bodies],
        ingest(server, lambda to: post_all(to, bodies, {}), gamma=GAMMA),
        rounds=3,
    )
    gc.enable()
    against = "`orjson.loads` and `np.array`"
    return compared("JSON over HTTP, 10,000 a batch", len(rows) / ours, against, len(rows) / parse, "points/s")


def compared(what: str, ours: float, against: str, theirs: float, unit: str) -> Row:
    return what, f"{ours:,.0f} {unit}", against, f"{theirs:,.0f} {unit}", f"{ours / theirs:.2f}"


def wrk(url: str, connections: int, *options: str) -> tuple[float, float]:
    """Return the requests a second, and the 99th percentile of their latency in microseconds."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{LOAD_SECONDS}s", "--latency", *options, url]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report, report
    (rate,), ((p99, unit),) = re.findall(r"Requests/sec: +(\S+)", report), re.findall(r"99% +([\d.]+)(\w+)", report)
    return float(rate), float(p99) * {"us": 1, "ms": 1e3, "s": 1e6}[unit]


def request_rows(server: Server, folder: Path, read: Stream) -> Iterator[Row]:
    script = folder / "one_point.lua"
    script.write_text(
        """function request()
            local values = {}
            for column = 1, 10 do values[column] = math.random() end
            return wrk.format("POST", nil, nil, "[[" .. table.concat(values, ",") .. "]]")
        end"""
    )
    with BareRoute(folder) as bare:
        loads = [
            (bare.url, 32),
            (f"{server.url}/v1/streams/{next(_names)}/points", 32, "-s", str(script)),
            (f"{server.url}{read.path}/summary", 32),
        ]
        theirs, adding, reading = np.max([[wrk(*load)[0] for load in loads] for _ in range(2)], axis=0)
    yield compared("one point a request, 32 connections", adding, "a bare FastAPI route", theirs, "requests/s")
    yield compared("an unchanged summary, 32 connections", reading, "a bare FastAPI route", theirs, "requests/s")


@contextmanager
def flooding(server: Server, bodies: list[bytes]) -> Iterator[None]:
    """Keep filling new streams as fast as they are stored."""
    done = threading.Event()

    def flood() -> None:
        while not done.is_set():
            post_all(Stream(server, next(_names)).create(k=K, gamma=GAMMA), bodies, NPY)

    with ThreadPoolExecutor(1) as thread:
        producer = thread.submit(flood)
        try:
            yield
        finally:
            done.set()
    producer.result()


def latency_rows(server: Server, folder: Path, read: Stream, rows: np.ndarray) -> Iterator[Row]:
    bodies, url = [npy(part) for part in batches(rows, 20_000)], f"{server.url}{read.path}/summary"
    idle, busy = [], []
    with BareRoute(folder) as bare:
        loads = {
            "a read beside full ingest, 1 connection": (url, 1),
            "a read beside full ingest, 32 connections": (url, 32),
            "a bare FastAPI route beside that ingest, 1 connection": (bare.url, 1),
        }
        for _ in range(3):
            idle.append([wrk(*load)[1] for load in loads.values()])
            with flooding(server, bodies):
                busy.append([wrk(*load)[1] for load in loads.values()])
    for what, ours, theirs in zip(loads, np.median(busy, axis=0), np.median(idle, axis=0), strict=True):
        yield compared(f"p99 of {what}", ours, "the same when idle", theirs, "µs")


def start_row(folder: Path, store: str) -> Row:
    def first_summary() -> float:
        stream, started = Stream(Server(folder, store), next(_names)), time.perf_counter()
        stream.server.start(wait=False)
        try:
            wait_until(lambda: "serving on" in stream.server.log.read_text())
            stream.add([[0, 1], [2, 3]])
            ok(stream.request("GET", "/summary"))
            return time.perf_counter() - started
        finally:
            stream.server.kill()

    (imports,) = harness.best_seconds(
        lambda: subprocess.run([sys.executable, "-c", DEPENDENCIES], check=True), rounds=3
    )
    ours = min(first_summary() for _ in range(3))
    return compared("a warm start to the first summary", ours * 1e3, "importing the dependencies", imports * 1e3, "ms")


def main() -> None:
    rows = datasets.load("kddcup99_10pct")[0]
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        folder = Path(scratch)
        with Redis(folder / "redis") as redis, Server(folder, redis.url) as server:
            read = Stream(server, "read")
            read.add(np.random.default_rng(0).random((10_000, 10)))
            table = [
                *binary_rows(server, rows),
                json_row(server, rows[:200_000]),
                *request_rows(server, folder, read),
                *latency_rows(server, folder, read, rows),
                start_row(folder, redis.url),
            ]
    harness.publish("service", ("what", "Epitomize", "beside", "its figure", "ratio"), table)


if __name__ == "__main__":
    main()
