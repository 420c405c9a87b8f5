"""JSON text as Python values, of bounded number."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import orjson
from pydantic_core import from_json

from epitomize import InvalidInputError, checks
from epitomize_server import limits
from epitomize_server.errors import TooLargeError
from epitomize_server.formats.bounds import check_records


def parse_json(data: bytes) -> Any:
    """Parse one JSON value of bounded size."""
    bound_values(data)
    return _parse(data, "the body")


def parse_object(data: bytes) -> dict[str, Any]:
    """Parse a JSON object. No bytes count as an empty one."""
    document = parse_json(data or b"{}")
    if not isinstance(document, dict):
        raise checks.refusal("the body", "a JSON object", document)
    return document


def parse_lines(data: bytes) -> list[Any]:
    """Parse a JSON value from each line that is not blank."""
    bound_values(data)
    check_records(data.count(b"\n"))
    return parse_rows(list(filter(bytes.strip, data.split(b"\n"))))


def parse_rows(texts: Sequence[bytes]) -> list[Any]:
    """Parse a JSON value for each row."""
    with suppress(orjson.JSONDecodeError):
        return list(map(orjson.loads, texts))
    return [_parse(text, f"row {row}") for row, text in enumerate(texts)]


def bound_values(data: bytes) -> None:
    """Count before parsing: as Python objects, the values take up to thirty times the bytes that spell them."""
    for marks, limit, what in (
        (b"[{", limits.JSON_CONTAINERS, "lists and objects"),
        (b",", limits.BATCH_NUMBERS, "values"),
    ):
        if len(data) > limit and sum(map(data.count, marks)) > limit:
            raise TooLargeError(f"the JSON holds more than {limit:,} {what}; send smaller batches, or .npy")


def _parse(text: bytes, where: str) -> Any:
    text = text.removeprefix(b"\xef\xbb\xbf")
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        # Python's own json module writes NaN and Infinity. Reading them lets the checks name their row.
        with suppress(ValueError):
            return from_json(text)
        raise InvalidInputError(f"{where} is not valid JSON ({error}); other formats need their Content-Type") from None
