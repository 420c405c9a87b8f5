"""Limits on requests, memory and stored size."""

import asyncio
import http.client
import json
import threading
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import httpx
import numpy as np
import psutil
import pytest
import redis
from fastapi import WebSocket
from websockets.exceptions import ConnectionClosedError, InvalidStatus

from epitomize import Batch, Summarizer
from epitomize_server import Config, limits
from epitomize_server.context import Services
from epitomize_server.errors import OverloadedError, SequenceError, TooLargeError
from epitomize_server.routes.socket import add_frames
from epitomize_server.store import open_store
from epitomize_server.streams import Streams
from epitomize_server.streams.delivery import Delivery
from epitomize_server.streams.producers import KEPT_SECONDS, Producers, Stamp
from tests.server.helpers import NPY, Stream, drifting, exchange, library_summary, metric, npy, ok, refused
from tests.servers import Server, wait_until


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("small"), cache_mb=1, max_streams=12) as server:
        yield server


def begin_post(server, path, length):
    """Send a request's headers, and leave its body to the caller."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
    connection.request("POST", path, headers={"Content-Length": length})
    return connection


def test_a_body_past_the_limit_is_refused_by_its_header_or_as_it_arrives(local_stream):
    connection = begin_post(local_stream.server, local_stream.path + "/points", limits.BODY_BYTES + 1)
    assert connection.getresponse().status == 413
    connection.close()
    chunks = (b" " * limits.MIB for _ in range(65))
    assert "64 MiB" in refused(local_stream.request("POST", "/points", content=chunks), 413, "too_large")
    with local_stream.socket() as socket, pytest.raises(ConnectionClosedError):
        exchange(socket, bytes(limits.BODY_BYTES + 1))
    refused(local_stream.request("GET"), 404)


def test_endless_headers_end_the_connection(sqlite_service):
    with pytest.raises(httpx.TransportError):
        sqlite_service.http.get("/livez", headers={"Padding": "x" * 4 * limits.MIB})
    ok(sqlite_service.http.get("/livez", headers={"Padding": "x" * 60_000}))


def test_bodies_that_fill_the_memory_budget_get_503_until_they_end(small):
    stream, almost = Stream(small, "held"), bytes(limits.BODY_BYTES - 1)
    with ExitStack() as stack:
        for _ in range(limits.HELD_BYTES // limits.BODY_BYTES):
            connection = begin_post(small, stream.path + "/points", limits.BODY_BYTES)
            stack.callback(connection.close)
            connection.send(almost)
        response = wait_until(lambda: (r := stream.request("POST", "/score", json=[[0] * 20])).status_code == 503 and r)
        assert (response.json()["error"]["code"], response.headers["retry-after"]) == ("overloaded", "1")
        ok(small.http.get("/readyz"))
        socket = stack.enter_context(stream.socket())
        socket.send(json.dumps([[0] * 20]))
        with pytest.raises(TimeoutError):  # A socket is slowed, not refused.
            socket.recv(0.3)
        connection.close()
        assert json.loads(socket.recv(30))["seen"] == 1
    ok(stream.request("DELETE"))


def test_refused_bodies_are_not_kept_in_memory(small):
    stream, process = Stream(small, "refusing"), psutil.Process(small.process.pid)
    stream.add([[0]])
    bodies = [npy(np.zeros((2**19, 4))), npy(np.full((2**21, 1), np.nan)), b"\x93NUMPY" + bytes(2**24)]
    before = process.memory_info().rss
    with stream.socket() as socket:
        for body in bodies * 12:
            refused(stream.request("POST", "/points", content=body, headers=NPY), 422)
            refused(stream.request("POST", "/score", content=body, headers=NPY), 422)
            assert "error" in exchange(socket, body)
        assert process.memory_info().rss - before < 10 * len(bodies[0])
    ok(stream.request("DELETE"))


def test_sockets_are_limited(small):
    with ExitStack() as stack:
        for _ in range(limits.SOCKETS):
            connection = http.client.HTTPConnection("127.0.0.1", small.port)
            stack.callback(connection.close)
            upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
            connection.request("GET", "/v1/streams/idle/ws", headers=upgrade | {"Sec-WebSocket-Key": "A" * 22 + "=="})
            assert connection.getresponse().status == 101
        with pytest.raises(InvalidStatus, match="503"):
            Stream(small, "idle").socket()


@pytest.mark.parametrize("bad", ["a b", "a{b}", ".hidden", "x" * 129, "ü", "a%0A"])
def test_a_bad_name_is_refused(sqlite_service, bad):
    stream = Stream(sqlite_service, bad)
    for response in stream.request("PUT"), stream.post([[0]]), stream.request("GET", "/summary"):
        assert "name" in refused(response, 422, "invalid_input")


def test_a_stream_that_could_outgrow_the_limit_is_refused_once_its_width_is_known(local_stream):
    local_stream.create(sample_size=100_000)
    assert "256 MiB" in refused(local_stream.post(np.zeros((1, 1000))), 413, "too_large")
    assert local_stream.add([[0]])["seen"] == 1
    wide = Summarizer(sample_size=100_000)
    wide.add(np.zeros((1, 1000)))
    refused(local_stream.request("PUT", "/snapshot", content=wide.to_bytes()), 413, "too_large")
    refused(local_stream.request("PUT", json={"metadata": {"a": "x" * limits.METADATA_BYTES}}), 413, "too_large")


def test_streams_are_limited_in_number_and_evicted_without_loss(small):
    rows, streams = drifting(1600, 16), [Stream(small, f"s{number}") for number in range(12)]
    for part in np.split(rows, [1500]):
        for stream in streams:
            stream.add(part)
    assert "12 streams" in refused(Stream(small, "one-more").post([[0]]), 413, "too_large")
    assert metric(small, "epitomize_stream_evictions_total") >= 12
    assert [stream.summary() for stream in streams] == [library_summary(rows)] * 12
    for stream in streams:
        ok(stream.request("DELETE"))


def test_the_stored_size_levels_off(redis_service, redis_server, name):
    stream, generator, sizes = Stream(redis_service, name).create(k=10), np.random.default_rng(0), []
    with redis.Redis.from_url(redis_server.url) as client:
        for count in [100] * 50 + [99_500] * 10 + [100] * 50:
            stream.add(generator.random((count, 2)))
            sizes.append(sum(client.memory_usage(key, samples=0) for key in client.keys(f"*:{name}")))
    assert stream.summary()["seen"] > 1_000_000
    assert max(sizes[50:]) < 1.5 * max(sizes[:50]) < 400_000


def test_a_blocked_stream_has_a_bounded_queue_and_stalls_no_other(tmp_path):
    async def scenario():
        store = await open_store(f"sqlite:///{tmp_path / 'store.db'}")
        streams, started, go = Streams(store, Config()), threading.Event(), threading.Event()
        point = Delivery(Batch.of([[0.0]]), nbytes=5)
        blocked = asyncio.create_task(streams.commit("heavy", lambda draft: started.set() or go.wait(60)))
        await asyncio.to_thread(started.wait)
        queued = [asyncio.create_task(streams.add("heavy", point)) for _ in range(limits.WAITING_PER_STREAM)]
        assert (await streams.add("light", point))["seen"] == 1
        with pytest.raises(OverloadedError):
            await streams.add("heavy", point)
        go.set()
        assert (await asyncio.gather(blocked, *queued))[-1]["seen"] == limits.WAITING_PER_STREAM
        await store.close()

    asyncio.run(scenario())


def test_payloads_cannot_take_a_stream_past_the_limit_by_way_of_its_log(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "STATE_BYTES", 400_000)

    async def scenario():
        store = await open_store(f"sqlite:///{tmp_path / 'store.db'}")
        streams = Streams(store, Config())
        with suppress(TooLargeError):
            for row in range(100):
                await streams.add("full", Delivery(Batch.of([[row]], payloads=["x" * 16_000]), nbytes=16_000))
        assert 380_000 < len(await streams.read("full", Summarizer.to_bytes)) <= 400_000
        await streams.erase("full", lambda summarizer: summarizer.remove(0))
        await store.close()

    asyncio.run(scenario())


def test_a_socket_that_takes_no_replies_is_given_up_and_frees_its_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "REPLY_SECONDS", 0.05)

    async def scenario():
        shared = Services(Config(), await open_store(f"sqlite:///{tmp_path / 'store.db'}"))
        app, incoming = SimpleNamespace(state=SimpleNamespace(services=shared)), asyncio.Queue()
        for message in [{"type": "websocket.connect"}, *[{"type": "websocket.receive", "text": "[[0]]"}] * 3]:
            incoming.put_nowait(message)

        async def send(message):
            if message["type"] == "websocket.send":
                await asyncio.Future()

        scope = {"type": "websocket", "app": app, "path_params": {"name": "deaf"}, "query_string": b""}
        await asyncio.wait_for(add_frames(WebSocket(scope, incoming.get, send)), 30)
        assert (await shared.streams.state("deaf")).summarizer.seen == 3
        assert shared.held_bytes.has_room(limits.HELD_BYTES)
        assert not shared.held_bytes.has_room(limits.HELD_BYTES + 1)
        await shared.store.close()

    asyncio.run(scenario())


def test_producers_are_bounded_and_a_recent_one_is_never_forgotten():
    producers = Producers()
    for number in range(limits.PRODUCERS):
        producers.count(Stamp(str(number), 0, "content"), now=0)
    with pytest.raises(OverloadedError):
        producers.is_repeat(Stamp("new", 0, "content"), now=60)
    producers.count(Stamp("0", 1, "content"), now=3000)
    assert not producers.is_repeat(Stamp("new", 0, "content"), now=3000)
    producers.count(Stamp("new", 0, "content"), now=3000)
    assert producers.is_repeat(Stamp("0", 0, "content"), now=3000)
    with pytest.raises(SequenceError):
        producers.is_repeat(Stamp("1", 1, "content"), now=3000)
    producers.count(Stamp("new", 1, "content"), now=KEPT_SECONDS + 1)
    assert list(producers.runs) == ["0", "new"]
