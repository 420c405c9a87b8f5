"""The delimiter of a text file, and where its table starts."""

import _csv
import csv
import io
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from epitomize_files.blocks import MAX_COLUMNS
from epitomize_files.errors import FileError, counted, quoted
from epitomize_files.formats.header import Line, is_word, top_row
from epitomize_files.options import ReadOptions
from epitomize_files.source import MAX_ROW_BYTES, Source, Text

_SAMPLE_LINES = 100
_SNIFFED_CHARACTERS = 16_384


# The limit is global, and by default refuses a cell of 128 KiB.
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


@dataclass(frozen=True)
class Layout:
    """A table's dialect and header. `padded` means that spaces follow the delimiter."""

    delimiter: str
    quotes: bool
    padded: bool
    width: int
    header: list[str] | None
    lines_above_data: int


def find(source: Source, first: Text, options: ReadOptions) -> Layout:
    """Work out the layout from the first lines."""
    skip = max(0, (options.skip or 0) - first.line + 1)
    lines: list[str] = []
    for line in islice(io.StringIO(first.data.decode(), newline=None), skip, None):
        if lines or line.strip():
            lines.append(line)
        else:
            skip += 1
        if len(lines) == _SAMPLE_LINES:
            break
    delimiter = _delimiter(lines, options)
    rows = _rows(lines, delimiter, options.quotes, skip)
    if not rows:
        raise source.error("it has no data rows")
    widths = Counter(len(row.cells) for row in rows if not row.comment) or Counter([len(rows[-1].cells)])
    width = len(rows[0].cells) if options.skip is not None else max(widths, key=lambda size: (widths[size], size))
    if width > MAX_COLUMNS:
        raise source.error(f"it has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    top, named = top_row([row for row in rows if len(row.cells) == width], options)
    above = [row for row in rows if row.start < top.start]
    _check_titles(source, above, width, named, first.line)
    if above:
        source.notes.append(f"{counted(len(above), 'line')} above the table skipped")
    spaced = min(lines[row.start - skip].count(delimiter + " ") for row in (top, rows[-1]))
    return Layout(
        delimiter=delimiter,
        quotes=options.quotes,
        padded=delimiter == " " or spaced >= width - 1 > 0,
        width=width,
        header=[top.cells[0].removeprefix("# "), *top.cells[1:]] if named else None,
        lines_above_data=top.end if named else top.start,
    )


def split(lines: Iterable[str], delimiter: str, quotes: bool) -> "_csv.Reader":
    """Split lines into cells with Python's reader, which unlike Arrow's takes rows of any width and counts lines."""
    return csv.reader(lines, delimiter=delimiter, quotechar='"' if quotes else None, skipinitialspace=True)


def _delimiter(lines: list[str], options: ReadOptions) -> str:
    if options.delimiter is not None:
        delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(options.delimiter, options.delimiter)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n' or delimiter.isalnum():
            raise FileError(f"--delimiter must be one punctuation mark, tab or space; got {quoted(delimiter)}")
        return delimiter
    # Names such as "weight, kg" mislead, so the first line is left out where there are enough others.
    sample = "".join(lines[len(lines) > 2 :])[:_SNIFFED_CHARACTERS].replace("\0", "")
    offered = [mark for mark in ",;\t|" if mark in sample]
    if not offered:
        words = sample.rstrip().rpartition("\n")[2].split()
        numbers = sum(word.lstrip("+-").replace(".", "", 1)[:1].isdigit() and ":" not in word for word in words)
        return " " if numbers > max(1, len(words) // 2) else ","
    if offered == [","]:
        return ","
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=offered, method="consistency")
    return str(dialect.delimiter) if dialect and dialect.delimiter else offered[0]


def _rows(lines: list[str], delimiter: str, quotes: bool, offset: int) -> list[Line]:
    """Split the lines into trimmed cells, and leave out the empty rows."""
    lines = [line.strip(" \n") + "\n" for line in lines]
    reader = split(lines, delimiter, quotes)
    rows, start = [], offset
    for cells in reader:
        end = offset + reader.line_num
        comment = lines[start - offset].startswith(("# ", "sep="))
        rows.append(Line([cell.strip() for cell in cells], start, end, comment))
        start = end
    return [row for row in rows if row.filled]


def _check_titles(source: Source, above: list[Line], width: int, named: bool, first_line: int) -> None:
    """Refuse to skip a line that may be a data row or a header of the wrong width."""
    for row in [] if named else above:
        plain_title = len(row.cells) == width or (len(row.cells) == 1 and width > 2 and is_word(row.cells[0]))
        if not plain_title and not row.comment:
            raise source.error(
                f"it has {counted(len(row.cells), 'cell')} but the rows below have {width}. If it is a title, "
                f"pass --skip {first_line + above[-1].end - 1}; if cells are split wrongly, pass --delimiter",
                f"line {first_line + row.start}",
            )
