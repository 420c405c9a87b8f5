"""Durable, versioned records of bytes. Nothing here knows what they mean."""

from pathlib import Path

from platformdirs import user_data_path

from epitomize import InvalidInputError
from epitomize_server.store.base import Head, Record, Store, StoreError

__all__ = ["Head", "Record", "Store", "StoreError", "open_store"]


async def open_store(url: str | None) -> Store:
    """Connect to the store at `url`, or to the SQLite file in the user's data folder."""
    if url and url.startswith(("redis://", "rediss://")):
        from epitomize_server.store.redis import RedisStore

        return await RedisStore.open(url)

    from epitomize_server.store.sqlite import SqliteStore

    if not url:
        return await SqliteStore.open(user_data_path("epitomize", appauthor=False) / "epitomize.db")
    path = url.removeprefix("sqlite:///")
    if path in (url, "", ":memory:"):
        # The URL is not quoted, since it may hold a password.
        raise InvalidInputError("the store must be redis://…, rediss://…, sqlite:///relative or sqlite:////absolute")
    return await SqliteStore.open(Path(path))
