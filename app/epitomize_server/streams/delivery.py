"""A batch as it comes from a producer: decoded, measured, and stamped with its number and content."""

from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray
from xxhash import xxh3_64

from epitomize import Batch
from epitomize_server.formats import decode_batch
from epitomize_server.streams.producers import Stamp


class Delivery(NamedTuple):
    """A batch on its way in, with about the size that it would have in the log."""

    batch: Batch
    nbytes: int
    stamp: Stamp | None = None
    score: bool = False

    @classmethod
    def decode(cls, body: bytes, media_type: str, producer: str | None, seq: int | None, score: bool) -> "Delivery":
        """Decode a body or a frame."""
        batch = decode_batch(body, media_type)
        nbytes = len(body) + getattr(batch.payloads, "nbytes", 0)  # Arrow spells a repeated value only once.
        return cls(batch, nbytes, Stamp.of(producer, seq, lambda: _fingerprint(batch)), score)


def _fingerprint(batch: Batch) -> str:
    """Hash a batch's content, so that a repeat is known whichever transport, spacing or type of number it has."""
    vectors = _narrowest(batch.vectors)
    digest = xxh3_64(vectors.reshape(-1).view(np.uint8).data)
    columns = [None if column is None else column.tolist() for column in (batch.ids, batch.times, batch.pinned)]
    # Payloads that are converted on demand are known by the bytes that they came in.
    source = getattr(batch.payloads, "source", None)
    digest.update(orjson.dumps([vectors.dtype.str, vectors.shape, columns]))
    digest.update(source or orjson.dumps(batch.payloads, option=orjson.OPT_SORT_KEYS))
    return digest.hexdigest()


def _narrowest(vectors: NDArray[Any]) -> NDArray[Any]:
    """Return the values as float32 if that loses nothing, and otherwise as float64."""
    with np.errstate(over="ignore", under="ignore"):
        narrow = np.ascontiguousarray(vectors, "<f4")
    exact = vectors.dtype == narrow.dtype or np.array_equal(narrow, vectors)
    return narrow if exact else np.ascontiguousarray(vectors, "<f8")
