"""Several workers and replicas on one store, and Redis Cluster."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.server.helpers import Stream, drifting, library_summary, metric, ok, refused
from tests.servers import Server, wait_until


@pytest.fixture(scope="module")
def workers(tmp_path_factory, cluster):
    """Two workers on a cluster. Each request has a connection of its own, which either worker may take."""
    with Server(tmp_path_factory.mktemp("workers"), cluster[0].url, workers=2) as server:
        server.http.headers["Connection"] = "close"
        wait_until(lambda: server.log.read_text().count("startup complete") == 2)
        yield server


def test_workers_on_a_cluster_count_every_point_once_in_streams_and_metrics(workers, name):
    rows, before = drifting(1200), metric(workers, "epitomize_points_total")
    streams = [Stream(workers, f"{name}.{number}") for number in range(8)]

    def produce(stream):
        for seq, part in enumerate(np.array_split(rows, 8)):
            assert [stream.add(part, producer="p", seq=seq)["duplicate"] for _ in range(2)] == [False, True]

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(produce, streams))
    assert [stream.summary() for stream in streams] == [library_summary(rows)] * 8
    merged = Stream(workers, name).request("POST", "/merge", json={"sources": [stream.name for stream in streams]})
    assert ok(merged)["seen"] == 9600
    assert {metric(workers, "epitomize_points_total") - before for _ in range(6)} == {9600}
    assert metric(workers, "epitomize_stream_loads_total") > 0
    refused(workers.http.get(f"/{name}"), 404)
    assert name not in workers.http.get("/metrics").text


def test_a_cluster_node_that_dies_and_returns_loses_nothing(workers, cluster, name):
    streams = [Stream(workers, f"{name}.{number}") for number in range(12)]
    for stream in streams:
        stream.add([[0]], producer="p", seq=0)
    ok(Stream(workers, name).create().request("DELETE"))
    wait_until(lambda: all(node.client.info()["aof_rewrites"] for node in cluster))
    cluster[0].kill()
    assert 503 in {stream.post([[1]], producer="p", seq=1).status_code for stream in streams}
    cluster[0].start()
    for stream in streams:
        wait_until(lambda stream=stream: stream.post([[1]], producer="p", seq=1).is_success)
        assert wait_until(lambda stream=stream: stream.request("GET").json().get("seen")) == 2


def test_large_batches_are_not_starved_by_a_replica_with_small_ones(service, replica, name):
    large, small, done = Stream(service, name).create(), Stream(replica, name), threading.Event()

    def pester():
        count = 0
        while not done.is_set():
            count += small.add([[0] * 16])["accepted"]
        return count

    rows = drifting(100_000, 16).astype(np.float32)
    with ThreadPoolExecutor(3) as threads:
        pests = [threads.submit(pester) for _ in range(3)]
        try:
            lost_before = metric(service, "epitomize_lost_races_total")
            for _ in range(3):
                large.add(rows)
            lost = metric(service, "epitomize_lost_races_total") - lost_before
        finally:
            done.set()
    # Two losses earn a lease. One more is allowed for a lease that ran out on a busy machine.
    assert 0 < lost <= 3 * 3
    assert large.summary()["seen"] == 300_000 + sum(pest.result() for pest in pests)
