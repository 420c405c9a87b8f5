"""Windows, scores, pins, forgetting, merging and snapshots, through their routes."""

import struct
from urllib.parse import quote

import numpy as np
import pytest

from epitomize import Summarizer
from tests.server.helpers import Stream, drifting, exchange, in_files, library_summary, ok, refused
from tests.servers import wait_until


def test_a_window_forgets(local_stream):
    local_stream.create(k=3, gamma=1, window_points=30).add([[0], [10], [20]] + [[100], [110], [120]] * 10)
    assert sorted(one["vector"] for one in local_stream.summary()["exemplars"]) == [[100], [110], [120]]


def test_a_window_in_seconds_empties_on_a_quiet_stream(service, replica, name):
    here, there = Stream(service, name).create(window_seconds=600), Stream(replica, name)
    here.add([[0]])
    here.add([[1]])
    # The log holds each commit's time, so a server that replays it gives the points the same times.
    assert there.summary() == here.summary()
    brief = Stream(service, name + "brief").create(window_seconds=0.3)
    brief.add([[0]])
    wait_until(lambda: not brief.ids())


def test_scores_are_the_library_s_and_come_before_the_batch_is_added(local_stream):
    rows, fresh, library = drifting(500), [[0, 0, 0], [900, 900, 900]], Summarizer()
    assert local_stream.add(rows[:2], score=True)["scores"] == [dict.fromkeys(["nearest", "distance", "novelty"])] * 2
    local_stream.add(rows[2:])
    library.add(rows)
    expected = library.score(fresh).to_list()
    assert expected[1]["novelty"] > 0.99
    assert ok(local_stream.request("POST", "/score", json=fresh)) == {"scores": expected}
    assert "3" in refused(local_stream.request("POST", "/score", json=[[0]]), 422)
    assert local_stream.add(fresh, score=True) == {"accepted": 2, "seen": 502, "duplicate": False, "scores": expected}
    with local_stream.socket("score=true") as socket:
        assert exchange(socket, str(fresh[1:]))["scores"][0]["distance"] == 0


def test_a_pin_holds_its_slot_until_it_is_unpinned(service, replica, name):
    here, there = Stream(service, name), Stream(replica, name)
    here.create(k=3, gamma=1).add([[0], [0.5], [1.5], [4]])
    ok(here.request("PUT", "/pins/1"))
    assert there.ids() == [1, 3, 2]
    assert there.summary()["value"] == pytest.approx(1.022511, abs=1e-6)
    ok(there.request("DELETE", "/pins/1"))
    assert here.ids() == [0, 3, 2]
    refused(here.request("PUT", "/pins/99"), 404, "unknown_point")
    refused(here.post([{"vector": [x], "pinned": True} for x in range(5, 9)]), 409, "conflict")


def test_any_id_can_be_named_in_a_path(local_stream):
    ids = ["a/b?c#d", "ü %\nx\n", "007", 7, "7", -3, "keep"]
    local_stream.add({"vectors": [[row] for row in range(len(ids))], "ids": ids})
    assert "id_type" in refused(local_stream.request("DELETE", "/points/7"), 409, "conflict")
    ok(local_stream.request("DELETE", "/points/7?id_type=string"))
    assert set(local_stream.ids()) == set(ids) - {"7"}
    for point_id in ids[:4] + ids[5:6]:
        ok(local_stream.request("DELETE", f"/points/{quote(str(point_id), safe='')}"))
    assert local_stream.ids() == ["keep"]


@pytest.mark.parametrize("how", ["retained", "only logged", "dropped"])
def test_a_forgotten_point_leaves_the_store_s_files(request, service, name, how):
    folder = request.getfixturevalue("redis_server").folder if "redis://" in service.store else service.folder
    secret = f"{name[:16]}secret{name[16:]}"

    stream = Stream(service, name).create(k=1, sample_size=1, gamma=1)
    stream.add(np.zeros((1020, 1)))
    stream.add({"vector": [0], "id": secret, "payload": secret})
    if how == "only logged":
        stream.add(np.zeros((3, 1)))  # The block is complete, and the copy is not kept.
    assert in_files(folder, secret.encode())
    response = stream.request("DELETE", "" if how == "dropped" else f"/points/{secret}")
    assert response.status_code == (404 if how == "only logged" else 204)
    wait_until(lambda: not in_files(folder, secret.encode()))


def test_a_merge_is_the_library_s_and_counts_once(service, name):
    shards = [drifting(1500, seed=seed) for seed in range(2)]
    library, parts = Summarizer(k=8), [Summarizer(k=8), Summarizer(k=8)]
    sources = [Stream(service, f"{name}.{number}").create(k=8, metadata={"plan": 1}) for number in range(2)]
    for source, part, rows in zip(sources, parts, shards, strict=True):
        source.add(rows)
        part.add(rows)
    library.merge(*parts)
    target, body = Stream(service, name), {"sources": [source.name for source in sources]}
    receipt = ok(target.request("POST", "/merge?producer=m&seq=0", json=body))
    assert receipt == {"accepted": 3000, "seen": 3000, "duplicate": False}
    assert target.summary() == library.summary().to_dict()
    assert ok(target.request("GET"))["metadata"] == {"plan": 1}
    ok(sources[0].request("DELETE"))
    assert ok(target.request("POST", "/merge?producer=m&seq=0", json=body))["duplicate"]
    refused(target.request("POST", "/merge", json=body), 404, "not_found")
    assert target.add([[0, 0, 0]])["seen"] == 3001


def test_a_merge_that_cannot_be_changes_nothing(sqlite_service, local_stream, name):
    Stream(sqlite_service, name + "a").create(k=3).add([[0]])
    Stream(sqlite_service, name + "b").create(k=4).add([[0]])
    for sources, status in ([name + "a", name + "b"], 409), ([name + "a"] * 2, 422), ([name], 422), ([], 422):
        refused(local_stream.request("POST", "/merge", json={"sources": sources}), status)
    refused(local_stream.request("GET"), 404)


def test_snapshots_pass_between_the_library_and_the_service(stream):
    rows, library = drifting(4000), Summarizer(k=7)
    library.add(rows[:1500])
    assert stream.request("PUT", "/snapshot", content=library.to_bytes()).status_code == 201
    stream.add(rows[1500:2600])
    resumed = Summarizer.from_bytes(stream.request("GET", "/snapshot").content)
    resumed.add(rows[2600:])
    assert resumed.summary().to_dict() == library_summary(rows, k=7)
    assert stream.request("PUT", "/snapshot", content=library.to_bytes()).status_code == 200
    assert stream.summary() == library.summary().to_dict()


def test_a_damaged_or_newer_snapshot_changes_nothing(local_stream):
    local_stream.add([[0], [1]])
    good = local_stream.request("GET", "/snapshot").content
    newer = good[:8] + struct.pack("<I", 99) + good[12:]
    for bad, cause in (b"", "truncated"), (good[:-1], "truncated"), (good[:-1] + b"?", "corrupt"), (newer, "upgrade"):
        assert cause in refused(local_stream.request("PUT", "/snapshot", content=bad), 422, "invalid_snapshot")
    assert local_stream.request("GET", "/snapshot").content == good
