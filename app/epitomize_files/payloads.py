"""Rows as JSON objects, built only for the rows that are asked for."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, overload

import orjson
import pyarrow as pa

from epitomize_files import cells
from epitomize_files.nesting import rebuilt

Row = dict[str, Any]


class Rows(Sequence[Row]):
    """A table's rows. The table itself is made when it is first needed."""

    def __init__(self, count: int, make_table: Callable[[], pa.Table]) -> None:
        self._count, self._make_table = count, make_table

    @cached_property
    def table(self) -> pa.Table:
        """The rows in Arrow."""
        return self._make_table()

    def take(self, rows: Sequence[int]) -> list[Row]:
        """Build these rows, much faster than one by one."""
        return objects(self.table.take(pa.array(rows, pa.int64())))

    def __reduce__(self) -> tuple[Any, ...]:
        # A Dask worker gets the table, not the file's text that `make_table` holds on to.
        return Rows, (self._count, partial(pa.table, self.table))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Row]:
        for start in range(0, len(self), 1024):
            yield from objects(self.table.slice(start, 1024))

    @overload
    def __getitem__(self, rows: int) -> Row: ...
    @overload
    def __getitem__(self, rows: slice) -> list[Row]: ...
    def __getitem__(self, rows: int | slice) -> Row | list[Row]:
        chosen = range(len(self))[rows]
        return self.take(chosen) if isinstance(chosen, range) else objects(self.table.slice(chosen, 1))[0]


def without(rows: Sequence[Row], names: Collection[str]) -> pa.Table | Sequence[Row | None] | None:
    """Return the rows in their quickest form to send, less these columns. None if nothing is left."""
    names = set(names)
    if isinstance(rows, Rows):
        table = rows.table
        kept = [name for name in table.column_names if name not in names]
        return json_ready(table.select(kept)) if kept else None
    return [{name: cell for name, cell in row.items() if name not in names} or None for row in rows] if names else rows


def narrowed(values: pa.Array) -> pa.Array:
    """Make integers of floats that are all whole."""
    with suppress(pa.ArrowInvalid):
        return values.cast(pa.int64())
    return values


def objects(table: pa.Table) -> list[Row]:
    """Return a table's rows as JSON objects."""
    names, columns = table.column_names, [column.to_pylist() for column in json_ready(table).itercolumns()]
    rows = [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]
    return orjson.loads(orjson.dumps(rows))  # The round trip turns NaN into null.


def json_ready(table: pa.Table) -> pa.Table:
    """Write dates, durations, decimals and bytes as text, and keep a float32 0.1 from coming back as 0.10000000149."""
    return pa.table([_json_column(column) for column in table.itercolumns()], table.column_names)


def _json_column(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if pa.types.is_float32(column.type):
        return cells.as_text(column).cast(pa.float64())
    return column if _is_json(column.type) else rebuilt(column.combine_chunks(), _json_values)


def _json_values(values: pa.Array) -> pa.Array:
    return values if _is_json(values.type) else cells.as_text(values)


def _is_json(kind: pa.DataType) -> bool:
    tests = pa.types.is_string, pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null
    return any(test(kind) for test in tests)
