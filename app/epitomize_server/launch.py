"""Checks the options and the store, and runs uvicorn."""

import asyncio
import logging
import os
import socket
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import uvicorn
from uvicorn.supervisors import Multiprocess

from epitomize import InvalidInputError, checks
from epitomize_server import limits
from epitomize_server.access import is_loopback
from epitomize_server.app import create_app
from epitomize_server.config import Config
from epitomize_server.logs import LEVELS, log_config
from epitomize_server.protocol import BoundedHeaders
from epitomize_server.store import StoreError, open_store

logger = logging.getLogger(__name__)

_SHUTDOWN_SECONDS = 25


def launch(config: Config, listening: Callable[[str], None] | None) -> None:
    """Serve until a signal stops the process."""
    _check_options(config)
    server = uvicorn.Config(
        partial(create_app, config),
        factory=True,
        lifespan="on",
        http=BoundedHeaders,
        workers=config.workers,
        log_config=log_config(config.log_level),
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws_max_size=limits.BODY_BYTES,
        ws_per_message_deflate=False,
        # A sender that is being slowed has its pong stuck behind its frames.
        ws_ping_timeout=None,
        # Longer than clients and load balancers keep a connection, so that none sends on one that we are closing.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        # Compiling kernels and parsing a large JSON body both hold the GIL.
        timeout_worker_healthcheck=60,
    )
    asyncio.run(_check_store(config))
    with _listen(config) as listener, suppress(KeyboardInterrupt):
        host = f"[{config.host}]" if ":" in config.host else config.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        logger.info("serving on %s", url)
        if listening:
            listening(url)
        if config.workers == 1:
            uvicorn.Server(server).run([listener])
            return
        with tempfile.TemporaryDirectory(prefix="epitomize-metrics-") as folder:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            Multiprocess(server, [listener]).run()


def _check_options(config: Config) -> None:
    checks.integer("port", config.port, 0, 65535)
    checks.integer("workers", config.workers, 1, 256)
    checks.integer("cache_mb", config.cache_mb, 1, 2**24)
    checks.integer("max_streams", config.max_streams, 1, 10**9)
    checks.choice("log_level", config.log_level, LEVELS)
    if config.read_key and (not config.api_key or config.api_key == config.read_key):
        raise InvalidInputError("a read key needs an API key beside it, and a different one")
    if not config.api_key and not config.allow_open and not is_loopback(config.host):
        raise InvalidInputError(
            f"anyone who reaches {config.host!r} could read and change every stream; "
            "set EPITOMIZE_API_KEY, or pass --allow-open"
        )


async def _check_store(config: Config) -> None:
    try:
        store = await open_store(config.store)
        try:
            risks = "; ".join(await store.risks())
        finally:
            await store.close()
    except StoreError as error:
        raise InvalidInputError(f"the store cannot be opened ({error.cause})") from None
    if risks and not config.allow_lossy_store:
        raise InvalidInputError(
            f"this Redis can lose acknowledged data: {risks}. Change that, or pass --allow-lossy-store"
        )
    if risks:
        logger.warning("this Redis can lose acknowledged data", extra={"risks": risks})


def _listen(config: Config) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        listener = socket.create_server((config.host, config.port), family=family, backlog=2048)
    except OSError as error:
        raise InvalidInputError(f"cannot listen on {config.host} port {config.port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # A reply's headers and body are two writes.
    return listener
