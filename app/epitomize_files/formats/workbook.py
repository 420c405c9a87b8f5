"""A sheet of an Excel workbook, streamed by openpyxl and then read as the CSV that it would save as."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time
from itertools import chain, islice
from typing import IO, Any

from epitomize_files.blocks import Block
from epitomize_files.errors import WHICH_MARK, listed, quoted
from epitomize_files.formats import delimited
from epitomize_files.options import ReadOptions
from epitomize_files.source import Source, Text

_LOOK_ROWS = 100
_PIECE_CHARACTERS = 1 << 20
_TYPED_NUMBER = re.compile(r"[-+]?((?P<point>[1-9]\d{0,2}\.\d{3})|(?P<comma>[\d.]+,(\d\d?|\d{4,})))")


def read(source: Source, file: IO[bytes], options: ReadOptions) -> Iterator[Block]:
    """Yield the rows of the named sheet, or of the first that holds a table. A formula gives its saved value."""
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which are not data
    book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    rows = _rows(_choose(source, book.worksheets, options.sheet))
    texts = _texts(source, rows if options.decimal else _unambiguous(source, rows), options.decimal or ".")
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


def _unambiguous(source: Source, rows: Iterator[list[Any]]) -> Iterator[list[Any]]:
    """Refuse the text 1.234 in a sheet that has text like 1,5. Once written as CSV, it would pass for a true number."""
    first: dict[str, tuple[str, int]] = {}
    for line, row in enumerate(rows, 1):
        for cell in row:
            if isinstance(cell, str) and (found := _TYPED_NUMBER.fullmatch(cell.strip())):
                first.setdefault("point" if found["point"] else "comma", (cell, line))
        if len(first) == 2:
            cell, line = first["point"]
            raise source.error(f"{quoted(cell)} {WHICH_MARK}", f"line {line}")
        yield row


def _texts(source: Source, rows: Iterator[list[Any]], decimal: str) -> Iterator[Text]:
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
