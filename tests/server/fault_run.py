"""Eight producers write through two replicas while things fail at random: `python -m tests.server.fault_run`."""

import argparse
import json
import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import numpy as np
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from epitomize import Summarizer
from tests.server.helpers import Stream, library_summary, npy
from tests.server.networks import Relay
from tests.servers import Redis, Server, wait_until

PRODUCERS = 8
PIPELINED = 4


class Producer:
    """Sends numbered batches to one stream, each until it is acknowledged, to a replica picked at random."""

    def __init__(self, number, stream, doors, batches):
        self.number, self.stream, self.doors = number, stream, doors
        self.sent, self.repeats = [], 0
        self._batches, self._acknowledged, self._random = batches, 0, random.Random(number)
        self._http = httpx.Client(timeout=60, trust_env=False, verify=False)

    def run(self, stop):
        while not (stopping := stop.wait(0.03)) or self._acknowledged < len(self.sent):
            on_socket = self._random.random() < 0.25
            while not stopping and len(self.sent) < self._acknowledged + (PIPELINED if on_socket else 1):
                self.sent.append(next(self._batches))
            door = f"127.0.0.1:{self._random.choice(self.doors).port}/v1/streams/{self.stream}"
            query = f"producer={self.number}&seq={self._acknowledged}"
            with suppress(httpx.TransportError, WebSocketException, OSError, EOFError):
                (self._send_frames if on_socket else self._post)(door, query, self.sent[self._acknowledged :])

    def _post(self, door, query, batches):
        self._take(self._http.post(f"http://{door}/points?{query}", json=batches[0].tolist()).json())

    def _send_frames(self, door, query, batches):
        with connect(f"ws://{door}/ws?{query}", proxy=None) as socket:
            for batch in batches:
                socket.send(npy(batch))
            for _ in batches:
                if not self._take(json.loads(socket.recv(60))):
                    return

    def _take(self, reply):
        if "error" in reply:
            assert reply["error"]["code"] == "unavailable", reply
            return False
        self._acknowledged += 1
        self.repeats += reply["duplicate"]
        return True


def serial_numbers(producer):
    """Yield small batches of points that no other batch holds."""
    generator, start = np.random.default_rng(producer), 0
    while True:
        stop = start + generator.integers(1, 6)
        yield np.c_[np.arange(start, stop) * float(PRODUCERS) + producer]
        start = stop


def spreading(producer):
    """Yield batches that cross blocks, and make the stream tune itself again."""
    generator, spread = np.random.default_rng(producer), 1.0
    while True:
        spread *= 1.005
        yield generator.normal(size=(generator.integers(1, 200), 3)) * spread


def kill_and_restart(*processes):
    for process in processes:
        process.kill()
    for process in processes:
        process.start()


def lose_reply(relay):
    lost = relay.lost
    relay.lose_reply()
    wait_until(lambda: relay.lost > lost)


def run(folder, store, faults, seed=0):
    """Run on "redis" or "sqlite", check the outcome, and return the counts. Each kind of fault comes in turn."""
    chance, stop, counts = random.Random(seed), threading.Event(), Counter()
    with ExitStack() as stack:
        enter = stack.enter_context
        redis = enter(Redis(folder / "redis")) if store == "redis" else None
        to_redis = redis and enter(Relay(redis.port, b"EVALSHA"))
        replicas = [enter(Server(folder, redis and f"redis://127.0.0.1:{to_redis.port}")) for _ in range(2)]
        doors = [enter(Relay(replica.port, b"POST")) for replica in replicas]
        kinds = {
            "replica killed": lambda: kill_and_restart(chance.choice(replicas)),
            "reply to a producer lost": lambda: lose_reply(chance.choice(doors)),
        }
        if redis:
            kinds |= {
                "Redis killed": lambda: kill_and_restart(redis),
                "Redis's reply lost": lambda: lose_reply(to_redis),
            }

        # This stream's sample keeps every point, so a point that is lost or doubled shows.
        shared = Stream(replicas[0], "shared").create(k=5, sample_size=1_000_000)
        sharers = [Producer(number, "shared", doors, serial_numbers(number)) for number in range(2, PRODUCERS)]
        loners = [Producer(number, f"alone{number}", doors, spreading(number)) for number in range(2)]
        threads = enter(ThreadPoolExecutor(PRODUCERS))
        stack.callback(stop.set)
        running = [threads.submit(producer.run, stop) for producer in sharers + loners]
        while counts.total() < faults:
            for kind in chance.sample(sorted(kinds), len(kinds)):
                time.sleep(chance.uniform(0.05, 0.3))
                kinds[kind]()
                counts[kind] += 1
                assert not any(future.done() for future in running), [f.exception() for f in running if f.done()]
        stop.set()
        for future in running:
            future.result(60)

        sent = np.concatenate([batch for producer in sharers for batch in producer.sent])
        kept = Summarizer.from_bytes(shared.request("GET", "/snapshot").content)
        assert kept.seen == len(sent)
        assert sorted(kept.sample().vectors[:, 0]) == sorted(sent[:, 0])
        for producer in loners:
            unbroken = library_summary(np.concatenate(producer.sent))
            assert [Stream(replica, producer.stream).summary() for replica in replicas] == [unbroken] * 2
    everyone = sharers + loners
    return {
        **counts,
        "batches": sum(len(producer.sent) for producer in everyone),
        "points": sum(len(batch) for producer in everyone for batch in producer.sent),
        "repeats recognized": sum(producer.repeats for producer in everyone),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="on each store")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--store", choices=["redis", "sqlite"], help="both by default")
    options = parser.parse_args()
    for store in [options.store] if options.store else ["redis", "sqlite"]:
        with tempfile.TemporaryDirectory() as scratch:
            counts = run(Path(scratch), store, options.faults, options.seed)
        print(store, "lost and doubled nothing:", counts, flush=True)
