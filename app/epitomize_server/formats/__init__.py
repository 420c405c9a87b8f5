"""Bytes from a request as a checked batch. Every transport decodes here."""

from epitomize import Batch
from epitomize_server import limits
from epitomize_server.errors import TooLargeError
from epitomize_server.formats import json_text, npy, points

JSON = "application/json"
NDJSON = "application/x-ndjson"
NPY = "application/x-npy"
ARROW = "application/vnd.apache.arrow.stream"


def binary_type(frame: bytes) -> str:
    """Return the type of a binary frame, which has no header to name it. Every Arrow message starts with this mark."""
    return ARROW if frame.startswith(b"\xff\xff\xff\xff") else NPY


def decode_batch(data: bytes, media_type: str) -> Batch:
    """Decode a batch. Any unknown type is taken for JSON, since `curl -d` labels it as a form."""
    if media_type == NPY:
        array = npy.read_array(data)
        if array.size > limits.BATCH_NUMBERS:
            raise TooLargeError(f"the batch has {array.size:,} numbers; the limit is {limits.BATCH_NUMBERS:,}")
        return Batch.of(array)
    if media_type == ARROW:
        from epitomize_server.formats import arrow  # PyArrow is slow to import.

        return arrow.read_batch(data)
    # `true` and `false` cannot be spelled without these letters, and single bytes are found at the speed of memory.
    may_hold_flags = b"u" in data or b"f" in data
    if media_type == NDJSON:
        return points.read_lines(json_text.parse_lines(data), may_hold_flags)
    return points.read_batch(json_text.parse_json(data), may_hold_flags)
