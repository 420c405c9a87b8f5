"""The user's rows as columns of text, to print or to write as CSV."""

from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from epitomize_files.blocks import VECTOR
from epitomize_files.cells import as_text, cell_text, is_vector
from epitomize_files.payloads import Row, Rows, objects

Sheet = dict[str, pa.Array]


def sheet_of(rows: Sequence[Row]) -> Sheet:
    """Return every column of these rows, in order of appearance. Each number of a matrix's row gets its own."""
    if isinstance(rows, Rows):
        columns = {name: _from_arrow(name, rows.table) for name in rows.table.column_names}
    else:
        names = dict.fromkeys(chain.from_iterable(rows))
        columns = {name: _from_values(name, [row.get(name) for row in rows]) for name in names}
    if VECTOR in columns and is_vector(columns[VECTOR].type):
        for place, numbers in enumerate(_spread(columns.pop(VECTOR)), 1):
            columns[unused_name(f"column{place}", columns)] = numbers
    return {name: _spelled(column) for name, column in columns.items()}


def in_front(ours: Mapping[str, Iterable[object]], sheet: Sheet) -> Sheet:
    """Put columns of ours before the user's."""
    return {unused_name(name, sheet): _texts(values) for name, values in ours.items()} | sheet


def unused_name(name: str, taken: Container[str]) -> str:
    """Keep a column of ours apart from the user's column of the same name."""
    while name in taken:
        name = "_" + name
    return name


def _from_arrow(name: str, table: pa.Table) -> pa.Array:
    column = table[name].combine_chunks()
    if pa.types.is_nested(column.type) and not (name == VECTOR and is_vector(column.type)):
        return _texts(row[name] for row in objects(table.select([name])))
    return column


def _from_values(name: str, values: list[Any]) -> pa.Array:
    if name == VECTOR and any(isinstance(value, list) for value in values):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values, pa.list_(pa.float64()))
    return _texts(values)


def _texts(values: Iterable[object]) -> pa.Array:
    return pa.array(list(map(cell_text, values)), pa.string())


def _spread(vectors: pa.Array) -> list[pa.Array]:
    width = pc.max(pc.list_value_length(vectors)).as_py() or 0
    padded = pc.list_slice(vectors, 0, width, return_fixed_size_list=True)
    return [pc.list_element(padded, place) for place in range(width)]


def _spelled(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    return as_text(column)
