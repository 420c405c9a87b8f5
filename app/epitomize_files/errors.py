"""The error for a file that cannot be used, and the wording that messages share."""

import reprlib
from collections.abc import Sequence

from epitomize.errors import InvalidInputError

WHICH_MARK = "may have a decimal mark or a thousands mark; name the file's decimal mark with --decimal . or --decimal ,"

_SHORT = reprlib.Repr()
_SHORT.maxstring = 60


class FileError(InvalidInputError):
    """A file is unreadable or ambiguous. The message names the place, the cause and, where there is one, the fix."""

    @classmethod
    def at(cls, file: str, place: str | None, message: str) -> "FileError":
        """Build the error for a file, or for a place in it."""
        return cls(f"{file}, {place}: {message}" if place else f"{file}: {message}")


def quoted(value: object) -> str:
    """Show a user's text within one line, cut short."""
    return _SHORT.repr(value)


def listed(names: Sequence[str], most: int = 4) -> str:
    """Join the first few names.

    >>> listed(["a", "b", "c"], most=2)
    'a, b and 1 more'
    """
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def counted(count: int, noun: str) -> str:
    """Write a count with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
