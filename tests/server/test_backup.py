"""The ways to back up and restore that docs/operations.md gives."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

from tests.server.helpers import Stream, drifting, library_summary, ok
from tests.servers import Redis, Server

ROWS = drifting(1510)


def fill(stream):
    """Leave a snapshot, and a numbered batch in the log."""
    stream.create(k=5, metadata={"plan": 1}).add(ROWS[:1500])
    stream.add(ROWS[1500:], producer="p", seq=0)
    return stream


def assert_restored(stream):
    assert stream.summary() == library_summary(ROWS, k=5)
    assert ok(stream.request("GET"))["metadata"] == {"plan": 1}


def test_one_stream(local_stream):
    described, snapshot = ok(fill(local_stream).request("GET")), local_stream.request("GET", "/snapshot").content
    ok(local_stream.request("DELETE"))
    ok(local_stream.request("PUT", "/snapshot", content=snapshot))
    assert_restored(local_stream.create(**described["settings"], metadata=described["metadata"]))


def test_sqlite_while_it_serves(local_stream, tmp_path):
    served = fill(local_stream).server.folder / "epitomize.db"
    with closing(sqlite3.connect(served)) as db, closing(sqlite3.connect(tmp_path / "epitomize.db")) as copy:
        db.backup(copy)
    with Server(tmp_path) as server:
        restored = Stream(server, local_stream.name)
        assert_restored(restored)
        assert restored.add(ROWS[1500:], producer="p", seq=0)["duplicate"]


def test_redis_under_a_server_that_has_cached_later_writes(tmp_path, name):
    with Redis(tmp_path / "redis", "--repl-diskless-sync-delay", "0") as redis, Server(tmp_path, redis.url) as server:
        stream = fill(Stream(server, name))
        subprocess.run(["redis-cli", "-u", redis.url, "--rdb", tmp_path / "copy.rdb"], check=True, capture_output=True)
        stream.add(ROWS[:10], producer="p", seq=1)
        redis.stop()
        shutil.rmtree(redis.folder / "appendonlydir")
        shutil.copy(tmp_path / "copy.rdb", redis.folder / "appendonly.aof")
        redis.start()
        assert_restored(stream)
        assert stream.add(ROWS[:10], producer="p", seq=1)["seen"] == 1520
        redis.kill()
        redis.start()
        assert stream.summary()["seen"] == 1520
