"""A sheet of an Excel workbook, streamed by openpyxl and then read as the CSV that it would save as."""

import csv
import io
import warnings
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time
from itertools import chain, islice
from typing import IO, Any

from epitomize_files.blocks import Block
from epitomize_files.errors import listed, quoted
from epitomize_files.formats import delimited
from epitomize_files.options import ReadOptions
from epitomize_files.source import Source, Text

_LOOK_ROWS = 100
_PIECE_CHARACTERS = 1 << 20


def read(source: Source, file: IO[bytes], options: ReadOptions) -> Iterator[Block]:
    """Yield the rows of the named sheet, or of the first that holds a table. A formula gives its saved value."""
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which are not data
    book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    texts = _texts(source, _choose(source, book.worksheets, options.sheet), options.decimal or ".")
    for block in delimited.read(source, texts, replace(options, delimiter=",", quotes=True)):
        # Only cells typed as text have the user's spelling, so no column says how another is spelled.
        yield replace(block, traits=replace(block.traits, delimiter=None))


def _choose(source: Source, sheets: list[Any], wanted: str | None) -> Any:
    names = [sheet.title for sheet in sheets]
    if wanted is not None:
        if wanted not in names:
            raise source.error(f"it has no sheet {quoted(wanted)}; its sheets are {listed(names, 12)}")
        return sheets[names.index(wanted)]
    sheet = next((sheet for sheet in sheets if sheet.sheet_state == "visible" and _holds_table(sheet)), sheets[0])
    if len(sheets) > 1:
        source.notes.append(f"sheet {quoted(sheet.title)} of {len(sheets)} (--sheet picks another)")
    return sheet


def _holds_table(sheet: Any) -> bool:
    """Tell a table from notes: it has three rows with a number or with several cells."""
    rows = ([cell for cell in row if cell is not None] for row in islice(_rows(sheet), _LOOK_ROWS))
    return sum(len(cells) > 1 or any(not isinstance(cell, str) for cell in cells) for cells in rows) >= 3


def _rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # many writers state them wrongly
    for cells in sheet.iter_rows(values_only=True):
        row = list(cells)
        while row and row[-1] is None:
            row.pop()
        yield row


def _texts(source: Source, sheet: Any, decimal: str) -> Iterator[Text]:
    rows = _rows(sheet)
    opening = list(islice(rows, _LOOK_ROWS))
    width = max(map(len, opening), default=0)
    out, line = io.StringIO(), 1
    for number, row in enumerate(chain(opening, rows), 1):
        source.spend(8 * max(width, len(row), 1))
        source.spend(csv.writer(out).writerow([_cell(cell, decimal) for cell in row] + [""] * (width - len(row))))
        if out.tell() > _PIECE_CHARACTERS:
            yield Text(out.getvalue().encode(errors="replace"), line)
            out, line = io.StringIO(), number + 1
    yield Text(out.getvalue().encode(errors="replace"), line)


def _cell(value: object, decimal: str) -> object:
    if isinstance(value, datetime) and value.time() == time():
        return value.date()
    return repr(value).replace(".", decimal) if isinstance(value, float) else value
