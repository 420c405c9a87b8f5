"""Points go in over HTTP and WebSocket, and the library's summary comes out, on both stores."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.server.helpers import (
    ARROW,
    NDJSON,
    NPY,
    Stream,
    arrow,
    drifting,
    exchange,
    library_summary,
    npy,
    ok,
    refused,
)


def test_the_reference_example_as_curl_sends_it(stream):
    stream.create(k=4, gamma=1)
    body = "[[0,0],[1,1],[0.5,1],[1,0.5],[0,0.5],[0,1.5],[0,1],[0.5,0.5]]"
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    receipt = ok(stream.request("POST", "/points", content=body, headers=form))
    assert receipt == {"accepted": 8, "seen": 8, "duplicate": False}
    summary = stream.summary()
    assert [exemplar["index"] for exemplar in summary["exemplars"]] == [0, 5, 1, 3]
    assert summary["value"] == pytest.approx(1.282276, abs=1e-6)


def test_every_format_feeds_one_stream(stream):
    bodies = [
        {"json": [[0, 1]]},
        {"json": {"vector": [1, 1], "id": "one", "payload": {"a": [1]}, "time": 5}},
        {"json": {"points": [{"vector": [2, 1], "id": 22}]}},
        {"json": {"vectors": [[3, 1]], "ids": ["three"]}},
        {"content": b'{"vector": [4, 1], "payload": "x"}\r\n\r\n[5, 1]', "headers": NDJSON},
        {"content": npy(np.array([[6, 1]], np.float32)), "headers": NPY},
        {"content": arrow({"vector": [[7.0, 1.0]], "id": ["seven"], "label": ["y"]}), "headers": ARROW},
    ]
    for body in bodies:
        ok(stream.request("POST", "/points", **body))
    exemplars = sorted(stream.summary()["exemplars"], key=lambda exemplar: exemplar["index"])
    assert [exemplar["vector"] for exemplar in exemplars] == [[row, 1] for row in range(8)]
    assert [exemplar["id"] for exemplar in exemplars] == [0, "one", 22, "three", 4, 5, 6, "seven"]
    payloads = [None, {"a": [1]}, None, None, "x", None, None, {"label": "y"}]
    assert [exemplar["payload"] for exemplar in exemplars] == payloads
    assert exemplars[1]["time"] == 5


def test_values_that_are_not_finite_numbers_change_nothing(stream):
    stream.create(gamma=1).add([[0], [1]])
    for value in "NaN", '"NaN"', "Infinity", "1e999", "null", "true", '"1"':
        for body in f"[[{value}]]", f"[[2], [{value}]]":
            message = refused(stream.request("POST", "/points", content=body), 422, "invalid_input")
            assert f"row {body.count(',')}" in message
    summary = stream.summary()
    assert (summary["seen"], summary["value"]) == (2, pytest.approx(0.675937, abs=1e-6))


def test_a_ragged_batch_adds_nothing(stream):
    assert "row 2" in refused(stream.post([[0, 0], [3, 4], [5]]), 422)
    refused(stream.request("GET"), 404, "not_found")
    stream.add([[1, 1]])
    assert "row 2" in refused(stream.post([[0, 0], [3, 4], [5]]), 422)
    assert "row 0 has 3 values" in refused(stream.post([[0, 0, 0]]), 422)
    assert stream.summary()["seen"] == 1


@pytest.mark.parametrize("settings", [{"k": 10}, {"k": 10, "gamma": 0.01}])
def test_transport_batching_and_reads_do_not_matter(service, name, settings):
    rows = drifting(5000)
    whole, framed, read = (Stream(service, name + suffix).create(**settings) for suffix in "abc")
    whole.add(rows)
    with framed.socket() as socket:
        for row in rows:
            socket.send(json.dumps([row.tolist()]))
        assert [json.loads(socket.recv(60))["seen"] for _ in rows] == list(range(1, 5001))
    # Point by point, with a read after each, across the ends of the first two blocks.
    for part in np.split(rows, [*range(1, 10), *range(1015, 1035), *range(2040, 2055), 3500]):
        read.add(part.tolist())
        read.summary()
    assert whole.summary() == framed.summary() == read.summary() == library_summary(rows, **settings)


def test_two_servers_share_a_stream(service, replica, name):
    streams = [Stream(service, name), Stream(replica, name)]
    with ThreadPoolExecutor(10) as threads:
        receipts = list(threads.map(lambda point: streams[point % 2].add([[point]]), range(100)))
    assert sorted(receipt["seen"] for receipt in receipts) == list(range(1, 101))
    in_order = sorted(range(100), key=lambda point: receipts[point]["seen"])
    assert streams[0].summary() == streams[1].summary() == library_summary(np.c_[in_order])


def test_a_bad_frame_leaves_the_socket_open(stream):
    with stream.socket() as socket:
        replies = [exchange(socket, frame) for frame in ("[[0]]", "", "[[1", b"\xff\xfe", "[[1]]")]
    assert [reply.get("error", {}).get("code") for reply in replies] == [None, *["invalid_input"] * 3, None]
    assert replies[-1] == {"accepted": 1, "seen": 2, "duplicate": False}


def test_a_number_counts_once(service, replica, name):
    stream, other = Stream(service, name), Stream(replica, name)
    assert stream.add([[0], [1]], producer="p", seq=0) == {"accepted": 2, "seen": 2, "duplicate": False}
    assert other.add([[0], [1]], producer="p", seq=0) == {"accepted": 0, "seen": 2, "duplicate": True}
    for batch, seq in ([[7], [8]], 0), ([[0], [1]], 5):
        response = stream.post(batch, producer="p", seq=seq)
        refused(response, 409, "out_of_sequence")
        assert response.json()["error"]["expected_seq"] == 1
    refused(stream.post([[1, 2]], producer="p", seq=1), 422)
    # Each server's cache is stale in turn, and a stale cache would see a gap.
    for seq in range(1, 6):
        assert (stream, other)[seq % 2].add([[seq]], producer="p", seq=seq)["seen"] == 2 + seq


def test_a_repeat_is_known_for_64_numbers_and_on_any_transport(stream):
    with stream.socket("producer=p&seq=0") as socket:
        for seq in range(70):
            assert exchange(socket, f"[ [ {seq} ] ]")["accepted"] == 1
    assert stream.add([[6]], producer="p", seq=6)["duplicate"]
    assert stream.add(np.array([[69]], np.float32), producer="p", seq=69)["duplicate"]
    assert "older" in refused(stream.post([[5]], producer="p", seq=5), 409)
    assert "other content" in refused(stream.post({"vector": [69], "payload": 1}, producer="p", seq=69), 409)
    for params in {"producer": "p"}, {"seq": 0}, {"producer": "p", "seq": -1}, {"producer": "", "seq": 0}:
        refused(stream.post([[0]], **params), 422)


def test_a_numbered_socket_refuses_frames_after_an_error(stream):
    stream.add([[0]], producer="p", seq=0)
    with stream.socket("producer=p&seq=0") as socket:
        # The second frame has the number that the stream expects, but it follows one that was lost.
        for frame in "[[5]]", "[[6]]":
            socket.send(frame)
        codes = [json.loads(socket.recv(60))["error"]["code"] for _ in range(2)]
        assert [*codes, exchange(socket, "[[7]]")["error"]["code"]] == ["out_of_sequence", *["socket_failed"] * 2]
    with stream.socket("producer=p&seq=1") as socket:
        assert exchange(socket, npy(np.ones((2, 1))))["seen"] == 3
        assert exchange(socket, arrow({"vector": [[2.0]]}))["seen"] == 4


def test_a_refused_batch_spares_those_that_share_its_commit(stream):
    stream.add([[0, 0]])
    with ThreadPoolExecutor(16) as threads:
        statuses = list(threads.map(lambda row: stream.post([[row] * (2 + row % 2)]).status_code, range(64)))
    assert statuses == [200, 422] * 32
    assert stream.summary()["seen"] == 33
