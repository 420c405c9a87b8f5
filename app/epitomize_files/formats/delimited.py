"""CSV and its relatives, parsed by Arrow. Every cell stays text, so no late value can break an early guess."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from epitomize_files.blocks import Block, Traits, unique_names
from epitomize_files.errors import FileError, counted, quoted
from epitomize_files.formats import layout as layouts
from epitomize_files.formats import margins
from epitomize_files.formats.layout import Layout
from epitomize_files.options import ReadOptions
from epitomize_files.source import MAX_ROW_BYTES, Source, Text, count_lines

_LINE = re.compile(rb"[^\r\n]*(\r\n|\n|\r)")


def read(source: Source, texts: Iterator[Text], options: ReadOptions) -> Iterator[Block]:
    """Yield the rows below the header, but for empty ones and a closing row of totals."""
    first = next(texts)
    layout = layouts.find(source, first, options)
    start = sum(len(line[0]) for line in islice(_LINE.finditer(first.data), layout.lines_above_data))
    texts = chain([Text(first.data[start:], first.line + layout.lines_above_data)], texts)
    blocks = margins.without_unused_columns(source, _blocks(source, texts, layout), layout.header)
    yield from margins.without_totals(source, blocks)


def _blocks(source: Source, texts: Iterator[Text], layout: Layout) -> Iterator[Block]:
    row_names = unique_names([""])[0] if layout.header and not layout.header[0] else None
    traits = Traits(delimiter=layout.delimiter, textual=True, named=layout.header is not None, row_names=row_names)
    unfinished, told = Text(b"", 0), False
    for text in texts:
        if unfinished.data:
            text = Text(unfinished.data + text.data, unfinished.line)
        if layout.padded:
            text = replace(text, data=_unpadded(text.data, layout.delimiter.encode()))
        table, rest = _parse(source, text, layout)
        unfinished = Text(rest, text.line + count_lines(text.data) - count_lines(rest) if rest else 0)
        if len(rest) > MAX_ROW_BYTES:
            break
        if len(table := margins.without_empty_rows(table)):
            block = Block(table, partial(_place, text, layout), traits)
            if not told and count_lines(text.data) > len(table) and (row := _first_like_rows(table, layout)) >= 0:
                told = True
                source.notes.append(
                    f"a quoted cell in {block.place(row)} spans lines; if they are rows, pass --no-quotes"
                )
            yield block
    if unfinished.data:
        raise source.error(
            "a quote opens and never closes; if quotes are only text, pass --no-quotes", f"line {unfinished.line}"
        )


def _parse(source: Source, text: Text, layout: Layout) -> tuple[pa.Table, bytes]:
    """Return the whole rows, and the last one apart if the text ends inside its quotes."""
    # Whether or not a quote is open, this tail makes a row that is too wide: Arrow hands that row back.
    tail = 'x"' + layout.delimiter * layout.width
    refused: list[pyarrow.csv.InvalidRow] = []

    def refuse(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(layout.delimiter, "").strip():
            return "skip"
        refused.append(row)
        return "skip" if len(refused) == 1 else "error"

    names = unique_names(layout.header or [""] * layout.width)
    data = text.data + tail.encode() + b"\n"
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                quote_char=layout.quotes and '"',
                newlines_in_values=True,
                invalid_row_handler=refuse,
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not refused:
            raise
        raise _wrong_width(source, text, refused[0]) from error
    return table, refused[0].text.removesuffix(tail).encode()


def _wrong_width(source: Source, text: Text, row: pyarrow.csv.InvalidRow) -> FileError:
    found = re.search(rb"(?<![^\r\n])" + re.escape(row.text.encode()) + rb"[\r\n]", text.data)
    return source.error(
        f"the row {quoted(row.text)} has {counted(row.actual_columns, 'cell')} but the table has "
        f"{row.expected_columns}. Complete or remove the row, put quotes around cells that hold the delimiter, "
        "or pass --delimiter",
        f"line {text.line + count_lines(text.data[: found.start() if found else 0])}",
    )


def _unpadded(data: bytes, delimiter: bytes) -> bytes:
    """Remove the spaces that follow a delimiter, outside quotes."""
    if delimiter != b" " and b'"' not in data:
        return data.replace(delimiter + b" ", delimiter)
    edges = rb"|(?<![^\r\n]) +| ++(?=[\r\n])" if delimiter == b" " else b""
    return re.sub(rb'("[^"]*+"?)' + edges + rb"|(" + re.escape(delimiter) + rb") +", rb"\1\2", data)


def _first_like_rows(table: pa.Table, layout: Layout) -> int:
    """Find a cell with a line end and a row's worth of delimiters, as a stray quote makes by swallowing rows."""
    found = []
    for column in table.itercolumns():
        if pc.any(spans := pc.match_substring(column, "\n")).as_py():
            wide = pc.greater_equal(pc.count_substring(column, layout.delimiter), layout.width - 1)
            found.append(pc.index(pc.and_(spans, wide), True).as_py())
    return int(min((row for row in found if row >= 0), default=-1))


def _place(text: Text, layout: Layout, row: int) -> str:
    """Find the line on which a row starts. Only a message needs it, so the text is split a second time."""
    reader = layouts.split(io.StringIO(text.data.decode(), newline=None), layout.delimiter, layout.quotes)
    line = text.line
    for cells in reader:
        row -= any(map(str.strip, cells))
        if row < 0:
            break
        line = text.line + reader.line_num
    return f"line {line}"
