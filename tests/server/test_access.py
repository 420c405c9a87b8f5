"""Keys, foreign sites, and secrets in the log."""

import json
import re

import httpx
import pytest
from fastapi.routing import iter_route_contexts
from websockets.exceptions import InvalidStatus

from epitomize_server import Config
from epitomize_server.access import Access
from epitomize_server.app import create_app
from epitomize_server.errors import ForbiddenError
from tests.server.helpers import Stream, exchange, ok, refused
from tests.servers import Redis, Server

KEY, READ_KEY, PASSWORD = "full-key-81f3", "read-key-77c2", "redis-password-5e09"
POSTS_THAT_ONLY_READ = {"/v1/select", "/v1/streams/x/score", "/v1/models/x/classify"}
ROUTES = list(iter_route_contexts(create_app(Config()).routes))
CALLS = [
    (method, re.sub(r"\{.*?\}", "x", route.original_route.path))
    for route in ROUTES
    for method in getattr(route.original_route, "methods", None) or ["WS"]
    if route.original_route.path.startswith(("/v1", "/metrics"))
]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    with (
        Redis(folder / "redis", password=PASSWORD) as redis,
        Server(folder, redis.url, api_key=KEY, read_key=READ_KEY, log_level="debug") as server,
    ):
        server.redis = redis
        yield server


def status(server, method, path, headers):
    if method == "WS":
        try:
            with Stream(server, "x").socket(additional_headers=headers):
                return 101
        except InvalidStatus as refusal:
            denial = refusal.response
        assert json.loads(denial.body)["error"]["code"]
        return denial.status_code
    response = server.http.send(httpx.Request(method, server.url + path, headers=headers), stream=True)
    response.close()
    return response.status_code


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_only_probes_and_pages_stand_outside_the_guarded_paths():
    assert {("WS", "/v1/streams/x/ws"), ("GET", "/v1/streams/x/events"), ("GET", "/metrics")} <= set(CALLS)
    paths = {route.original_route.path for route in ROUTES}
    open_paths = {path for path in paths if not path.startswith(("/v1", "/metrics"))}
    assert {path.split("/")[1] for path in open_paths} <= {"", "livez", "readyz", "openapi.json", "docs", "static"}
    # FastAPI would read such a body with no limit.
    assert not [route.path for route in ROUTES if getattr(route.original_route, "body_field", None)]


def test_every_route_needs_a_key_and_the_read_key_only_reads(guarded):
    for method, path in CALLS:
        for headers in {}, bearer(KEY[:-1]), bearer(KEY + "x"), {"Authorization": KEY}, {"Authorization": "Bearer"}:
            assert status(guarded, method, path, headers) == 401, (method, path, headers)
        reads = method in ("GET", "HEAD") or path in POSTS_THAT_ONLY_READ
        assert (status(guarded, method, path, bearer(READ_KEY)) in (401, 403)) != reads, (method, path)
        assert status(guarded, method, path, bearer(KEY)) not in (401, 403), (method, path)
    assert status(guarded, "GET", "/livez", {}) == status(guarded, "GET", "/readyz", {}) == 200


def test_without_a_key_every_route_refuses_a_foreign_page(sqlite_service):
    for method, path in CALLS:
        for origin in "https://example.com", "null", "http://127.0.0.1:1":
            assert status(sqlite_service, method, path, {"Origin": origin}) == 403, (method, path)
        if method != "WS":
            assert status(sqlite_service, method, path, {"Host": "example.com"}) == 403, (method, path)
    assert status(sqlite_service, "WS", "", {"Origin": sqlite_service.url}) == 101


@pytest.mark.parametrize(
    ("config", "ours", "foreign"),
    [
        ({}, ["localhost:8000", "LOCALHOST", "127.0.0.1:9", "[::1]:8000"], ["", "localhost.example.com", "192.0.2.1"]),
        ({"host": "0.0.0.0", "allowed_hosts": "a, b"}, ["192.0.2.1:80", "b:8000"], ["c", "127.0.0.1.example.com"]),
    ],
)
def test_which_hosts_are_ours(config, ours, foreign):
    access = Access(Config(**config))
    for host in ours:
        access.check({"path": "/", "headers": [(b"host", host.encode())]})
    for host in foreign:
        with pytest.raises(ForbiddenError):
            access.check({"path": "/", "headers": [(b"host", host.encode())]})


def test_logs_are_json_and_hold_no_secret(guarded, name):
    stream = Stream(guarded, name)
    with stream.socket(f"key={KEY}", additional_headers=bearer(KEY)) as connection:
        assert exchange(connection, "[[0]]")["seen"] == 1
    replies = [guarded.http.get(f"/v1/streams?key={KEY}", headers=bearer(READ_KEY + "x")).text]
    guarded.redis.kill()
    replies.append(refused(stream.post([[1]]), 503, "unavailable"))
    guarded.redis.start()
    ok(stream.post([[1]]))
    lines = [json.loads(line) for line in guarded.log.read_text().splitlines()]
    assert {"route": "/v1/streams/{name}/points", "status": 503}.items() <= next(
        line for line in lines if line.get("status") == 503 and line["method"] == "POST"
    ).items()
    shown = str([replies, lines, Config(api_key=KEY, read_key=READ_KEY, store=guarded.store)])
    assert not [secret for secret in (KEY, READ_KEY, PASSWORD) if secret in shown]
