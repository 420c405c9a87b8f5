"""Rows as a table that fits the terminal."""

import re
from collections.abc import Iterable
from typing import IO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from epitomize_cli.sheets import Sheet, in_front
from epitomize_cli.terminal import printable
from epitomize_files import Plan
from epitomize_files.errors import counted
from epitomize_files.numerals import NO_VALUE, is_plain_number

_GAP = 2
_NARROWEST_TEXT = 24
_WIDEST_WORD = 40
_LONGEST_CELL = 300
_LONG_FLOAT = re.compile(r"-?\d{1,6}\.\d{7,}(e[-+]?\d+)?")


def print_table(file: IO[str], ours: dict[str, Iterable[object]], sheet: Sheet, plan: Plan | None, total: int) -> None:
    """Print our columns and as many of the user's as fit, for some of `total` rows. Long text wraps."""
    sheet = in_front(ours, _telling_first(sheet, plan) if plan else sheet)
    console = Console(file=file, highlight=False)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    columns: list[list[str]] = []
    room = console.width + _GAP
    for name, column in sheet.items():
        heading, cells = printable(name), [_shown(cell or "") for cell in column.to_pylist()]
        widest = max(map(cell_len, [*cells, *heading.split(), ""]))
        first_words = (cell_len(word) for cell in cells for word in cell.split()[:1])
        least = min(widest, max([_NARROWEST_TEXT, *first_words]), _WIDEST_WORD)
        room -= least + _GAP
        if room < 0 and len(columns) > len(ours):
            break
        numeric = all(is_plain_number(cell.removeprefix("<")) or cell.lower() in NO_VALUE for cell in cells)
        width = None if least < widest else widest
        table.add_column(Text(heading), justify="right" if numeric else "left", width=width, overflow="fold")
        columns.append(cells)
    for row in zip(*columns, strict=True):
        table.add_row(*map(Text, row))
    hidden = len(sheet) - len(columns)
    more = f"; {counted(hidden, 'more column')} with --format csv" if hidden else ""
    console.print(table)
    console.print(Text(f"{table.row_count:,} of {counted(total, 'row')}{more}", "dim"))


def _telling_first(sheet: Sheet, plan: Plan) -> Sheet:
    """Put the id, label and text first, since a terminal shows only so many columns."""
    first = [plan.id, plan.label, *(feature.name for feature in plan.features if feature.kind == "text")]
    return {name: sheet[name] for name in first if name and name in sheet} | sheet


def _shown(cell: str) -> str:
    text = f"{float(cell):.6g}" if _LONG_FLOAT.fullmatch(cell) else printable(cell)
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…"
