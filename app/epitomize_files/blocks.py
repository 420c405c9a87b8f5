"""What every format's reader yields: some rows as an Arrow table, and what the format says about them."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

MAX_COLUMNS = 16_384
BLOCK_CELLS = 2 << 20
BLOCK_ROWS = 1 << 16
VECTOR = "vector"


@dataclass(frozen=True)
class Traits:
    """What a format knows about a whole file."""

    delimiter: str | None = None  # set where every cell, numbers too, is text that the user wrote
    textual: bool = False  # numbers come as text, so payloads take the parsed values
    named: bool = True  # False if the names are made up, and columns match a plan by position
    matrix: bool = False  # the column VECTOR is the data, and the others only ride along
    row_names: str | None = None  # a first column under an empty header, as R and pandas write
    label: str | None = None
    nominal: frozenset[str] = frozenset()
    indices: tuple[int, int] | None = None  # the first and last index of a sparse file


@dataclass(frozen=True)
class Block:
    """Consecutive rows. `place` names one of them for a message; `records` are the rows if the table is not."""

    table: pa.Table
    place: Callable[[int], str]
    traits: Traits = Traits()
    records: Sequence[dict[str, Any]] | None = None

    def __len__(self) -> int:
        return int(self.table.num_rows)

    @cached_property
    def columns(self) -> dict[str, pa.Array]:
        """The columns by name. A nested field is named `outer.inner`."""
        table = self.table
        while any(pa.types.is_struct(kind) for kind in table.schema.types):
            table = table.flatten()
        arrays = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
        return dict(zip(table.column_names, arrays, strict=True))

    def column(self, name: str) -> pa.Array:
        """Return a column, which is all null if these rows of a JSON file lack it."""
        return self.columns[name] if name in self.columns else pa.nulls(len(self))

    def renamed(self, names: dict[str, str]) -> "Block":
        """Return the block with these columns renamed."""
        if not names:
            return self
        table = self.table.rename_columns([names.get(name, name) for name in self.table.column_names])
        records = self.records and [{names.get(name, name): cell for name, cell in row.items()} for row in self.records]
        return replace(self, table=table, records=records)

    def cut(self, start: int, stop: int) -> "Block":
        """Return rows `start` to `stop`, without copying them."""
        if start == 0 and stop >= len(self):
            return self
        records = None if self.records is None else self.records[start:stop]
        return Block(self.table.slice(start, stop - start), shifted(self.place, start), self.traits, records)


def typed_blocks(batches: Iterable[pa.RecordBatch]) -> Iterator[Block]:
    """Make blocks of the `plain` batches of a format that has Arrow's types."""
    done = 0
    for batch in batches:
        yield Block(pa.table(batch).rename_columns(unique_names(batch.column_names)), rows_from(done))
        done += len(batch)


def rows_per_block(*parts: pa.RecordBatch) -> int:
    """Return how many rows fill a block, judging by some rows whose columns are in these parts."""
    row_bytes = sum(max(part.nbytes // max(1, len(part)), 8 * part.num_columns) for part in parts)
    return max(1, min(BLOCK_ROWS, 8 * BLOCK_CELLS // max(1, row_bytes)))


def rows_from(first: int) -> Callable[[int], str]:
    """Name places in a format without lines, where `first` rows came before the block."""
    return lambda row: f"row {first + row} (counting from 0)"


def lines_at(numbers: Sequence[int]) -> Callable[[int], str]:
    """Name places where each row's line is known."""
    return lambda row: f"line {numbers[row]}"


def shifted(place: Callable[[int], str], start: int) -> Callable[[int], str]:
    """Name places in a block that begins at row `start` of another."""
    return lambda row: place(start + row)


def name_key(name: str) -> str:
    """Reduce a column's name to what counts when names are compared."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def unique_names(names: Iterable[str]) -> list[str]:
    """Trim names, call an empty one by its position, and number the repeats.

    >>> unique_names(["", "a ", "a"])
    ['column1', 'a', 'a (2)']
    """
    unique: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for position, written in enumerate(names, 1):
        name = base = written.strip() or f"column{position}"
        while name in unique:
            repeats[base] = repeats.get(base, 1) + 1
            name = f"{base} ({repeats[base]})"
        unique[name] = None
    return list(unique)
