"""Reading one file's columns as it spells them, with errors that name the cell."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from epitomize_files import cells, dates
from epitomize_files.blocks import Block
from epitomize_files.errors import FileError, quoted
from epitomize_files.numerals import NO_VALUE, Spelling, blank, shows_decimal_point
from epitomize_files.profiles import Doubt, Profile, decimal_doubt

_INTEGER = re.compile(r"(-?[0-9]{1,18})(\.0*)?")  # pandas writes 7.0 in a column with gaps


@dataclass(frozen=True)
class Columns:
    """The columns of the file `name`. `missing` are the user's own words for a missing value."""

    name: str
    profiles: dict[str, Profile]
    missing: tuple[str, ...]

    def error(self, message: str, place: str | None = None) -> FileError:
        """Build the error for this file, or for a place in it."""
        return FileError.at(self.name, place, message)

    def numbers(self, block: Block, name: str, unit: str) -> pa.Array:
        """Return a column as floats, null where a value is missing."""
        column, spelling = block.column(name), self._certain(name).spelling
        undecided = block.traits.delimiter == ";" and not spelling.decimal
        if undecided and pc.match_substring(column, ".").true_count and not shows_decimal_point(column):
            self._refuse(name, decimal_doubt(column, r"\d\.\d{3}", block))  # a count that passes 999 late in the file
        values, stray = cells.as_numbers(column, Spelling(spelling.decimal, unit), self.missing)
        if stray >= 0:
            cell = str(column[stray].as_py())
            fix = "name the decimal mark with --decimal" if "," in cell else "treat it as missing with --missing"
            if block.traits.delimiter and block.place(stray) in ("line 1", "line 2", "line 3"):
                fix += ", say where the header is with --skip and --header"
            raise self.error(
                f"{name} holds numbers{f' in {unit}' if unit else ''}, but here it has {quoted(cell)}. "
                f"Correct the cell, {fix}, or leave the column out with --ignore",
                block.place(stray),
            )
        return values

    def times(self, block: Block, name: str) -> NDArray[np.float64]:
        """Return a column of dates, or of counts since 1970, as seconds. NaN marks a missing one."""
        profile, column = self._certain(name), block.column(name)
        if profile.kind == "number":
            return dates.epoch_seconds(self.numbers(block, name, "").to_numpy(zero_copy_only=False))
        seconds, stray = cells.as_times(column, profile.date_form, self.missing)
        if stray >= 0:
            raise self.error(
                f"{name} should hold dates ({profile.date_form}), but here it has {quoted(column[stray].as_py())}. "
                "Correct the cell, pass --date-format or --missing, or leave the column out with --ignore",
                block.place(stray),
            )
        return np.asarray(seconds.to_numpy(zero_copy_only=False))

    def vectors(self, block: Block, name: str, size: int) -> NDArray[Any]:
        """Return a column of lists as a matrix, without a copy if it can. NaN marks missing values."""
        column, stray = cells.as_lists(block.column(name))
        row = stray if stray >= 0 else pc.index(pc.not_equal(pc.list_value_length(column), size), True).as_py()
        if row >= 0:
            found = quoted(block.column(name)[row].as_py()) if stray >= 0 else f"{len(column[row]):,}"
            raise self.error(f"{name} should hold {size:,} numbers a row, but here it has {found}", block.place(row))
        flat = cells.as_numbers(column.flatten(), Spelling(), self.missing)[0]
        present: NDArray[Any] = flat.to_numpy(zero_copy_only=False).reshape(-1, size)
        if not column.null_count:
            return present
        matrix = np.full((len(column), size), np.nan, present.dtype)
        matrix[column.is_valid().to_numpy(zero_copy_only=False)] = present
        return matrix

    def ids(self, block: Block, name: str) -> NDArray[np.int64] | list[str | int | None]:
        """Return a column as ids: integers where that is how they are written, and otherwise text."""
        column, profile = block.column(name), self.profiles[name]
        if not profile.whole or profile.coded:
            return blank(cells.as_text(column), ("",)).to_pylist()
        if not column.null_count:
            with suppress(pa.ArrowInvalid):
                return column.cast(pa.int64()).to_numpy()
        texts = blank(cells.as_text(column), NO_VALUE).to_pylist()
        return [int(found[1]) if text and (found := _INTEGER.fullmatch(text)) else text for text in texts]

    def _certain(self, name: str) -> Profile:
        """Return a column's profile, unless its cells can be read in two ways."""
        self._refuse(name, self.profiles[name].doubt)
        return self.profiles[name]

    def _refuse(self, name: str, doubt: Doubt | None) -> None:
        if doubt:
            raise self.error(f"in {name}, {doubt.message}", doubt.place)
