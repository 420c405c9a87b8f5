"""Checks on single arguments, with messages that name the value and what is allowed."""

import reprlib
from collections.abc import Collection
from numbers import Integral, Real

from epitomize.errors import InvalidInputError

# The plain types come first, since the abstract ones are slow to check.
_INTEGERS = (int, Integral)
_NUMBERS = (float, int, Real)


def refusal(name: str, allowed: str, value: object) -> InvalidInputError:
    """Build the error for a bad argument, cutting a long value short."""
    return InvalidInputError(f"{name} must be {allowed}; got {reprlib.repr(value)}")


def integer(name: str, value: object, low: int, high: int) -> int:
    """Return `value` if it is an integer from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, _INTEGERS) or not low <= int(value) <= high:
        raise refusal(name, f"an integer from {low:,} to {high:,}", value)
    return int(value)


def number(name: str, value: object, low: float, high: float) -> float:
    """Return `value` if it is a number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, _NUMBERS) or value < low or not value <= high:
        raise refusal(name, f"a number from {low:g} to {high:g}", value)
    return float(value)


def choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise refusal(name, f"one of {', '.join(choices)}", value)
    return value
