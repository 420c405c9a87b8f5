"""One contract for SQLite, Redis and Redis Cluster, and what is particular to each."""

import asyncio
import sqlite3
import stat
from contextlib import closing

import pytest

from epitomize import InvalidInputError
from epitomize_server.errors import UnavailableError
from epitomize_server.store import open_store
from tests.server.helpers import in_files
from tests.server.networks import Relay
from tests.servers import Redis, wait_until

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'new folder' / 'store.db'}"
    if request.param == "redis":
        return request.getfixturevalue("redis_server").url
    return request.getfixturevalue("cluster")[0].url


@pytest.fixture
async def connect():
    stores = []

    async def opened(url):
        stores.append(await open_store(url))
        return stores[-1]

    yield opened
    for store in stores:
        await store.close()


@pytest.fixture
async def store(connect, url):
    return await connect(url)


@pytest.fixture
async def rival(connect, url):
    return await connect(url)


@pytest.fixture
def kind(name):
    return name


@pytest.fixture(params=[1, 300_000], ids=["small", "large"])
def times(request):
    """How often to repeat the bytes of a write. A large one takes another way into Redis."""
    return request.param


async def test_a_write_needs_the_current_token(store, kind, times):
    body, lost = b"\x00body" * times, b"lost" * times
    assert await store.write(kind, "a", "never", {}, lost) is None
    first = await store.write(kind, "a", None, {"n": 1}, body)
    assert await store.write(kind, "a", None, {"n": 9}, lost) is None
    second = await store.write(kind, "a", first, {"n": 2})
    assert await store.write(kind, "a", first, {"n": 9}, entry=lost) is None
    record = await store.read(kind, "a")
    assert (record.token, record.info, record.body, record.log) == (second, {"n": 2}, body, [])
    assert (await store.token(kind, "a"), (await store.head(kind, "a")).info) == (second, {"n": 2})
    assert [await store.delete(kind, "a"), await store.delete(kind, "a")] == [True, False]
    assert [await store.read(kind, "a"), await store.head(kind, "a"), await store.token(kind, "a")] == [None] * 3
    assert await store.write(kind, "a", second, {}) is None


async def test_a_reader_gets_the_tail_of_the_log_until_the_body_is_replaced(store, kind, times):
    log, new = [b"0", b"1" * times, b"2"], b"new" * times
    token = base = await store.write(kind, "a", None, {}, b"body", entry=log[0])
    for entry in log[1:]:
        token = await store.write(kind, "a", token, {}, entry=entry)
    whole, tail = await store.read(kind, "a"), await store.read(kind, "a", base, 2)
    assert (whole.base, whole.body, whole.log, tail.body, tail.log) == (base, b"body", log, b"", [b"2"])
    token = await store.write(kind, "a", token, {}, new, entry=b"3")
    record = await store.read(kind, "a", base, 2)
    assert (record.base, record.body, record.log) == (token, new, [b"3"])


async def test_competing_writers_lose_no_update(store, rival, kind, times):
    async def count_to_ten(writer):
        for _ in range(10):
            while True:
                head = await writer.head(kind, "a")
                count = head.info["n"] + 1
                if await writer.write(kind, "a", head.token, {"n": count}, entry=bytes([count]) * times):
                    break

    await store.write(kind, "a", None, {"n": 0})
    await asyncio.gather(*map(count_to_ten, [store, rival] * 2))
    record = await store.read(kind, "a")
    assert (record.info, record.log) == ({"n": 40}, [bytes([count]) * times for count in range(1, 41)])


async def test_a_lease_keeps_others_out_until_a_write_or_its_end(store, rival, kind, times):
    token = await store.write(kind, "a", None, {})
    assert await store.lease(kind, "a", 60)
    assert not await rival.lease(kind, "a", 60)
    assert await rival.write(kind, "a", token, {}, b"lost" * times) is None
    token = await store.write(kind, "a", token, {}, b"kept" * times)
    assert await rival.lease(kind, "a", 0.05)
    await asyncio.sleep(0.06)
    assert await store.write(kind, "a", token, {})
    assert await store.lease(kind, "absent", 60)
    assert await store.read(kind, "absent") is None


async def test_expired_records_vanish_everywhere(store, kind):
    kept = await store.write(kind, "kept", None, {}, b"body", ttl_seconds=0.5)
    assert await store.write(kind, "kept", kept, {})
    for name in "abc":
        await store.write(kind, name, None, {}, b"body", ttl_seconds=0.5)
    await asyncio.sleep(0.55)
    assert (await store.count(kind), await store.read(kind, "a")) == (1, None)
    assert [head.name for head in await store.page(kind, limit=1)] == ["kept"]
    assert await store.write(kind, "a", None, {})
    assert (await store.count(kind), (await store.read(kind, "a")).body) == (2, b"")


async def test_names_are_listed_in_order_and_cannot_reach_other_keys(store, kind):
    names = sorted(["a", "a:log", "log:a", "names", "{b}", "}{", "*", "a'; --", "Z", *(f"n{n}" for n in range(40))])
    for name in names:
        await store.write(kind, name, None, {"name": name}, name.encode(), entry=name.encode())
    assert await store.count(kind) == len(names)
    first = await store.page(kind, limit=30)
    assert [head.info["name"] for head in first + await store.page(kind, first[-1].name)] == names
    for name in names:
        record = await store.read(kind, name)
        assert [record.body, *record.log] == [name.encode()] * 2
    assert await store.page(kind + "s") == []


async def test_a_safe_store_names_no_risk_and_takes_a_probe(store):
    assert await store.risks() == []
    await store.probe()


async def test_a_cluster_s_records_reach_every_node(connect, cluster, kind):
    store = await connect(cluster[1].url)
    for number in range(30):
        await store.write(kind, str(number), None, {})
    assert all(node.client.keys(f"*:{kind}:record:*") for node in cluster)


@pytest.mark.parametrize("later_writes", [0, 3, 70])
async def test_a_lost_reply_is_never_taken_for_a_lost_race(connect, redis_server, kind, times, later_writes):
    direct, loop, entry = await connect(redis_server.url), asyncio.get_running_loop(), b"once" * times

    async def write_on_top():
        for _ in range(later_writes):
            await direct.write(kind, "a", await direct.token(kind, "a"), {})

    # Redis answers a transaction's first commands before it has run any, so the cut waits for the script's 1.
    with Relay(redis_server.port, b"EVALSHA" if times == 1 else b"EXEC", reply_mark=b":1\r\n") as relay:
        store = await connect(f"redis://127.0.0.1:{relay.port}")
        token = await store.write(kind, "a", None, {})
        relay.before_cutting = lambda: asyncio.run_coroutine_threadsafe(write_on_top(), loop).result()
        relay.lose_reply()
        if later_writes > 64:
            with pytest.raises(UnavailableError):
                await store.write(kind, "a", token, {}, entry=entry)
        else:
            assert await store.write(kind, "a", token, {}, entry=entry)
    assert (relay.lost, (await direct.read(kind, "a")).log) == (1, [entry])


async def test_a_large_write_that_redis_refuses_reaches_none_of_its_files(connect, tmp_path):
    with Redis(tmp_path) as redis:
        store, secret = await connect(redis.url), b"secret" * 100_000
        stale = await store.write("kind", "WRONGTYPE", None, {}, b"body")
        token = await store.write("kind", "WRONGTYPE", stale, {})
        assert await store.write("kind", "WRONGTYPE", stale, {}, secret) is None
        redis.client.config_set("maxmemory", 1)
        with pytest.raises(UnavailableError):
            await store.write("kind", "WRONGTYPE", token, {}, secret)
        record = await store.read("kind", "WRONGTYPE")
        assert (record.token, record.body, in_files(tmp_path, b"secret")) == (token, b"body", False)


async def test_servers_that_start_together_share_a_new_sqlite_file(connect, tmp_path):
    for attempt in range(10):
        stores = await asyncio.gather(*(connect(f"sqlite:///{tmp_path}/{attempt}.db") for _ in range(4)))
        assert [await store.count("any") for store in stores] == [0] * 4


async def test_a_long_reader_of_sqlite_delays_a_scrub_and_nothing_else(connect, tmp_path):
    store = await connect(f"sqlite:///{tmp_path / 'store.db'}")
    await store.write("kind", "a", None, {}, b"secret")
    with closing(sqlite3.connect(tmp_path / "store.db")) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM records").fetchall()
        await store.delete("kind", "a")
        await store.scrub()
        assert await store.write("kind", "b", None, {})
        assert in_files(tmp_path, b"secret")
    await asyncio.to_thread(wait_until, lambda: not in_files(tmp_path, b"secret"))


async def test_a_scrub_reaches_redis_s_dump_too(connect, tmp_path):
    with Redis(tmp_path, "--save", "3600", "1") as redis:
        store = await connect(redis.url)
        await store.write("kind", "a", None, {}, b"secret")
        redis.client.save()
        assert b"secret" in (tmp_path / "dump.rdb").read_bytes()
        await store.delete("kind", "a")
        await store.scrub()
        await asyncio.to_thread(wait_until, lambda: not in_files(tmp_path, b"secret"))


async def test_a_sqlite_file_is_private_and_a_newer_one_is_refused(connect, tmp_path):
    path = tmp_path / "store.db"
    await (await connect(f"sqlite:///{path}")).probe()
    assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()} == {0o600}
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InvalidInputError, match="upgrade"):
        await connect(f"sqlite:///{path}")
