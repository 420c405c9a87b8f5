"""The limits on rows, ids, payloads and metadata, whichever format they came in."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from epitomize import InvalidInputError, checks
from epitomize_server import limits
from epitomize_server.errors import TooLargeError


def check_records(count: int) -> None:
    """Refuse more rows than may each become Python objects."""
    if count > limits.BATCH_RECORDS:
        raise TooLargeError(f"the batch has {count:,} rows; the limit is {limits.BATCH_RECORDS:,}")


def check_ids(ids: Iterable[Any]) -> None:
    """Refuse an id that is too long."""
    for row, given in enumerate(ids):
        if isinstance(given, str) and len(given) > limits.ID_LENGTH:
            raise checks.refusal(f"the id of row {row}", f"at most {limits.ID_LENGTH} characters", given)


def check_payloads(payloads: Iterable[Any]) -> None:
    """Refuse a payload that is too large, among JSON values that `Batch.of` has passed."""
    check_payload_sizes(np.fromiter(map(len, map(orjson.dumps, payloads)), np.int64))


def check_payload_sizes(sizes: NDArray[Any]) -> None:
    """Refuse a payload that is too large, given each row's bytes."""
    if sizes.max(initial=0) > limits.PAYLOAD_BYTES:
        row = int(np.argmax(sizes > limits.PAYLOAD_BYTES))
        raise TooLargeError(
            f"the payload of row {row} has {sizes[row]:,.0f} bytes; the limit is {limits.PAYLOAD_BYTES:,}"
        )


def checked_metadata(metadata: Any) -> Any:
    """Return the metadata as it will read once it is stored."""
    if metadata is not None and not isinstance(metadata, dict):
        raise checks.refusal("metadata", "an object", metadata)
    try:
        text = orjson.dumps([metadata])  # As deep as it stands in a description.
    except orjson.JSONEncodeError as error:
        raise InvalidInputError(f"metadata cannot be stored as JSON: {error}") from None
    if len(text) > limits.METADATA_BYTES:
        raise TooLargeError(f"metadata has {len(text):,} bytes; the limit is {limits.METADATA_BYTES:,}")
    return orjson.loads(text)[0]
