"""The demo: scikit-learn's handwritten digits, streamed slowly enough to watch."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from epitomize import ConflictError, EpitomizeError, Summary
from epitomize_client import Client, NotFoundError
from epitomize_server import Config, serve

NAME = "digits"

_MARK = {"demo": True}
_K = 30
_FIRST_POINTS = 200
_POINTS_PER_BATCH = 6
_PAUSE_SECONDS = 0.5
_LOOPBACK = {"//0.0.0.0:": "//127.0.0.1:", "//[::]:": "//[::1]:"}
# The first start compiles the engine's kernels.
_PATIENCE_SECONDS = 300


class _Audience(NamedTuple):
    show: Callable[[Summary], None]
    tell: Callable[[str], None]


def run(config: Config, url: str | None, show: Callable[[Summary], None], tell: Callable[[str], None]) -> None:
    """Feed the server at `url` and return or, without one, start a server, feed it, and serve until stopped.

    `show` gets the summary after the first points and after the last, and `tell` gets lines for the user.
    """
    from sklearn.datasets import load_digits

    digits, audience = load_digits(), _Audience(show, tell)
    if url:
        _produce(url, config.api_key, digits, audience)
        return

    def produce_beside(own_url: str) -> None:
        for anywhere, loopback in _LOOPBACK.items():
            own_url = own_url.replace(anywhere, loopback)
        try:
            _produce(own_url, config.api_key, digits, audience)
        except EpitomizeError as error:
            tell(f"The demo has stopped sending: {error}")
        tell(f"Still serving on {own_url}; Ctrl-C stops it.")

    serve(config, lambda own_url: threading.Thread(target=produce_beside, args=[own_url], daemon=True).start())


def _produce(url: str, api_key: str | None, digits: Any, audience: _Audience) -> None:
    total, page = len(digits.data), f"{url.rstrip('/')}/#/streams/{NAME}"
    payloads = [{"digit": digit} for digit in digits.target.tolist()]
    with Client(url, api_key, retry_seconds=_PATIENCE_SECONDS) as client:
        audience.tell("Waiting for the server. Its first start compiles the engine, which can take a minute.")
        client.wait_until_ready()
        _start_afresh(client)
        client.add(NAME, digits.data[:_FIRST_POINTS], payloads=payloads[:_FIRST_POINTS])
        _report(client, audience)
        audience.tell(f"The rest of the {total:,} digits follow over two minutes. Watch them at {page}")
        for start in range(_FIRST_POINTS, total, _POINTS_PER_BATCH):
            time.sleep(_PAUSE_SECONDS)
            rows = slice(start, start + _POINTS_PER_BATCH)
            client.add(NAME, digits.data[rows], payloads=payloads[rows])
        _report(client, audience)
        audience.tell(f"All {total:,} digits are in: {page}")


def _start_afresh(client: Client) -> None:
    """Replace an earlier demo's stream, but never a user's own stream or model of that name."""
    for kind, describe in ("stream", client.describe), ("model", client.model):
        with suppress(NotFoundError):
            if describe(NAME)["metadata"] != _MARK:
                raise ConflictError(
                    f"a {kind} named {NAME} exists and is not the demo's; drop it, or use another store"
                )
    with suppress(NotFoundError):
        client.drop(NAME)
    client.create(NAME, k=_K, metadata=_MARK)


def _report(client: Client, audience: _Audience) -> None:
    """Show the summary, and have a model learn the digits from what the stream retains."""
    audience.show(client.summary(NAME, vectors=False))
    client.train(NAME, stream=NAME, label="digit", kernel="sigmoid", metadata=_MARK, wait=False)
