"""What each released format stored must open in every later release.

`python -m tests.server.test_stored_formats FOLDER` writes today's format. Add a folder for each new one.
"""

import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from epitomize import Settings
from epitomize_server import Config
from epitomize_server.formats import JSON
from epitomize_server.store import open_store
from epitomize_server.streams import Streams
from epitomize_server.streams.delivery import Delivery
from tests.servers import Redis

FOLDERS = sorted((Path(__file__).parent / "stored").iterdir())
BODIES = [
    b'{"vectors": [[0, 0], [1, 1]], "ids": ["a", 7], "payloads": [{"label": "x"}, null], "times": [10, 20]}',
    b'{"vector": [5, 0], "id": "pinned", "pinned": true}',
    b"[[0, 9]]",
]


def delivery(seq):
    return Delivery.decode(BODIES[seq], JSON, "producer", seq, score=False)


async def write(url):
    """Store the first batch in a snapshot, and the others in the log."""
    store = await open_store(url)
    streams = Streams(store, Config())
    await streams.create("kept", Settings.of(k=4, gamma=1))
    await streams.add("kept", delivery(0))
    await streams.create("kept", Settings.of(k=4, gamma=1), {"plan": ["x", "y"]})
    for seq in 1, 2:
        await streams.add("kept", delivery(seq))
    await store.close()


async def check(url):
    store = await open_store(url)
    streams = Streams(store, Config())
    try:
        assert [(one["name"], one["seen"], one["width"]) for one in await streams.page("", 9)] == [("kept", 4, 2)]
        state = await streams.state("kept")
        assert (state.metadata, state.extent.entries) == ({"plan": ["x", "y"]}, 3)
        exemplars = sorted(state.summarizer.summary().to_dict()["exemplars"], key=lambda one: one["index"])
        assert [[one[field] for field in ("id", "vector", "payload", "time", "pinned")] for one in exemplars] == [
            ["a", [0, 0], {"label": "x"}, 10, False],
            [7, [1, 1], None, 20, False],
            ["pinned", [5, 0], None, None, True],
            [3, [0, 9], None, None, False],
        ]
        for seq in range(len(BODIES)):
            assert (await streams.add("kept", delivery(seq)))["duplicate"]
        assert (await streams.add("kept", delivery(2)._replace(stamp=None)))["seen"] == 5
    finally:
        await store.close()


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_sqlite_file_opens(folder, tmp_path):
    asyncio.run(check(f"sqlite:///{shutil.copy(folder / 'streams.sqlite', tmp_path)}"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_redis_dump_opens(folder, tmp_path):
    shutil.copy(folder / "streams.rdb", tmp_path)
    with Redis(tmp_path, "--appendonly", "no", "--dbfilename", "streams.rdb") as redis:
        asyncio.run(check(redis.url))


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, Redis(scratch, "--dbfilename", "streams.rdb") as source:
        for store_url in f"sqlite:///{scratch}/streams.sqlite", source.url:
            asyncio.run(write(store_url))
        source.client.save()
        for file in "streams.sqlite", "streams.rdb":
            shutil.copy(Path(scratch, file), target)
