"""What spreadsheets leave around a table's data: empty rows, empty columns and totals."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from epitomize_files.blocks import Block
from epitomize_files.numerals import is_plain_number
from epitomize_files.source import Source

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totaal|totale):?", re.IGNORECASE)


def without_empty_rows(table: pa.Table) -> pa.Table:
    """Drop the rows in which every cell is blank."""
    empty = None
    for column in table.itercolumns():
        blank = pc.equal(pc.binary_length(pc.ascii_trim_whitespace(column)), 0)
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return table
    return table.filter(pc.invert(empty))


def without_unused_columns(source: Source, blocks: Iterator[Block], header: list[str] | None) -> Iterator[Block]:
    """Drop the columns that have no name and no values, as a delimiter at the end of each line makes."""
    unused = None
    for block in blocks:
        table = block.table
        if unused is None:
            nameless = [place for place, name in enumerate(header or []) if not name]
            unused = [table.column_names[place] for place in nameless if _first_filled(table[place]) < 0]
        for name in unused:
            if (row := _first_filled(table[name])) >= 0:
                raise source.error(f"{name} has a value here but no name; give it one in the header", block.place(row))
        yield replace(block, table=table.drop_columns(unused)) if unused else block


def without_totals(source: Source, blocks: Iterator[Block]) -> Iterator[Block]:
    """Drop a last row of totals, and tell of it. Such a row at the end of a block waits to see if more follow."""
    totals = None
    for block in blocks:
        if totals is not None:
            yield totals
        totals = block.cut(len(block) - 1, len(block)) if _ends_in_totals(block) else None
        yield block if totals is None else block.cut(0, len(block) - 1)
    if totals is not None:
        source.notes.append(f"the totals in {totals.place(0)} left out")


def _first_filled(column: pa.ChunkedArray) -> int:
    return int(pc.index(pc.not_equal(pc.ascii_trim_whitespace(column), ""), True).as_py())


def _ends_in_totals(block: Block) -> bool:
    """Tell whether the last row is the word "Total", which no row above has, and then only numbers."""
    filled = ((column, cell) for column in block.table.itercolumns() if (cell := column[-1].as_py().strip()))
    column, word = next(filled, (None, ""))
    if len(block) < 3 or not _TOTAL.fullmatch(word) or np.count_nonzero(pc.match_substring(column, word)) > 1:
        return False
    numbers = [cell for _, cell in filled]
    return bool(numbers) and all(map(is_plain_number, numbers))
