"""Creating, listing, reading and dropping streams."""

import csv
import io
import time

import pytest

from tests.server.helpers import Stream, drifting, ok, refused


def test_put_creates_once_and_refuses_other_settings(stream):
    created = stream.request("PUT", json={"k": 5, "metadata": {"plan": ["a"]}})
    assert created.status_code == 201
    assert stream.request("PUT", json={"k": 5, "method": "swap"}).status_code == 200
    assert "k 5, not 6" in refused(stream.request("PUT", json={"k": 6}), 409, "conflict")
    assert "metadata" in refused(stream.request("PUT", json={"k": 5, "metadata": {}}), 409, "conflict")
    stream.add([[1, 2, 3]])
    described = ok(stream.request("GET"))
    assert described == created.json() | {"seen": 1, "width": 3, "changed": pytest.approx(time.time(), abs=60)}
    assert described["metadata"] == {"plan": ["a"]}
    assert described["changed"] > created.json()["changed"]


def test_metadata_can_be_set_on_a_stream_that_has_none(service, replica, name):
    Stream(service, name).add([[0]])
    Stream(service, name).create(metadata={"a": 1}).add([[1]])
    assert ok(Stream(replica, name).request("GET"))["metadata"] == {"a": 1}


@pytest.mark.parametrize(
    "settings", [*({"k": k} for k in (0, -1, 2.5, 10**12, True)), {"kay": 1}, {"method": "greedy"}, {"metadata": 1}, []]
)
def test_bad_settings_create_nothing(local_stream, settings):
    refused(local_stream.request("PUT", json=settings), 422, "invalid_input")
    refused(local_stream.request("GET"), 404, "not_found")


def test_an_empty_stream_has_an_empty_summary(local_stream):
    ok(local_stream.request("PUT"))
    assert local_stream.add([]) == {"accepted": 0, "seen": 0, "duplicate": False}
    summary = local_stream.summary()
    assert (summary["seen"], summary["value"], summary["exemplars"]) == (0, 0, [])


def test_the_list_is_paged_by_name(service, name):
    names = [f"{name}.{number}" for number in range(7)]
    for count, each in enumerate(names, 1):
        Stream(service, each).add([[0]] * count)
    first = ok(service.http.get("/v1/streams", params={"after": name, "limit": 4}))
    second = ok(service.http.get("/v1/streams", params={"after": first["next"], "limit": 3}))
    listed = first["streams"] + second["streams"]
    assert [(one["name"], one["seen"], one["width"]) for one in listed] == [(names[n], n + 1, 1) for n in range(7)]
    assert ok(service.http.get("/v1/streams", params={"after": "zzzz"})) == {"streams": [], "next": None}


def test_a_stream_created_again_inherits_nothing(service, replica, name):
    here, there = Stream(service, name), Stream(replica, name)
    here.create(k=2, metadata={"old": True}).add([[1], [2]], producer="p", seq=0)
    assert there.ids() == [0, 1]
    ok(here.request("DELETE"))
    refused(here.request("DELETE"), 404, "not_found")
    here.add({"vector": [5, 5], "id": "new"})
    # The second server still caches the old stream, which would refuse this width and this number.
    assert there.add([[6, 6]], producer="p", seq=0)["seen"] == 2
    assert there.ids() == ["new", 1]
    assert ok(there.request("GET"))["metadata"] is None


def test_the_etag_holds_on_every_server_until_a_change(service, replica, name):
    here, there = Stream(service, name), Stream(replica, name)
    here.add([[0], [1]])
    known = {"If-None-Match": here.request("GET", "/summary").headers["etag"]}
    assert there.request("GET", "/summary", headers=known).status_code == 304
    assert there.request("GET", "/summary?k=1", headers=known).status_code == 200
    here.add([[2]])
    assert ok(there.request("GET", "/summary", headers=known))["seen"] == 3


def test_a_prefix_has_its_own_shares(local_stream):
    local_stream.create(k=10).add(drifting(300))
    prefix = local_stream.summary(k=3, vectors=False)["exemplars"]
    assert [one["id"] for one in prefix] == local_stream.ids()[:3]
    assert sum(one["share"] for one in prefix) == pytest.approx(1)
    assert "vector" not in prefix[0]
    assert "k" in refused(local_stream.request("GET", "/summary?k=0"), 422, "invalid_input")


def test_csv_keeps_text_from_running_as_a_formula(local_stream):
    local_stream.add({"vectors": [[-1.5], [2]], "ids": ["=1+1", "b"], "payloads": ["@SUM(A1)", {"a": "x,y"}]})
    response = local_stream.request("GET", "/summary", headers={"Accept": "text/csv"})
    assert response.headers["content-type"].startswith("text/csv")
    rows = [(row["id"], row["payload"], row["x0"]) for row in csv.DictReader(io.StringIO(response.text))]
    assert rows == [("'=1+1", "'@SUM(A1)", "-1.5"), ("b", '{"a": "x,y"}', "2.0")]
    for accept in "application/json, text/csv;q=0", "text/csv;charset=utf-8; q=0.5, application/json":
        assert ok(local_stream.request("GET", "/summary", headers={"Accept": accept}))["seen"] == 2


def test_unknown_routes_and_methods_have_the_error_shape(sqlite_service):
    refused(sqlite_service.http.get("/v1/nothing"), 404, "not_found")
    refused(sqlite_service.http.patch("/v1/streams"), 405, "method_not_allowed")
