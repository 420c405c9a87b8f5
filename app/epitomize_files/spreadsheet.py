"""CSV that a spreadsheet opens as data: no cell can run as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from epitomize_files.cells import cell_text
from epitomize_files.numerals import is_plain_number

# Most cells are words and numbers that need neither an apostrophe nor quotes.
_ORDINARY = re.compile(r'[A-Za-z0-9][^"\r\n,\t]*|-[0-9][0-9.]*|')


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]] = (), delimiter: str = ",") -> str:
    r"""Return the table as CSV. Text that would start a formula gets an apostrophe first; numbers keep their sign.

    >>> csv_text(["a", "b"], [["=1+1", "-2.5"]])
    "a,b\r\n'=1+1,-2.5\r\n"
    """
    lines = (delimiter.join(_field(cell_text(value), delimiter) for value in row) for row in (header, *rows))
    return "".join(line + "\r\n" for line in lines)


def csv_rows(columns: Iterable[pa.Array], delimiter: str) -> str:
    """Return the lines that `csv_text` writes below the header, many times faster, from columns of text."""
    fields = []
    for column in columns:
        column = column.fill_null("")
        odd = pc.invert(pc.match_substring_regex(column, f"^({_ORDINARY.pattern})$"))
        if odd.true_count:
            escaped = [_field(text, delimiter) for text in column.filter(odd).to_pylist()]
            column = pc.replace_with_mask(column, odd, pa.array(escaped))
        fields.append(column)
    return "".join(line + "\r\n" for line in pc.binary_join_element_wise(*fields, delimiter).to_pylist())


def _field(text: str, delimiter: str) -> str:
    if _ORDINARY.fullmatch(text):
        return text
    risky = text.startswith(("\t", "\r")) or text.lstrip().startswith(tuple("=+-@＝＋－＠"))
    if risky and text != "-" and not is_plain_number(text.strip(" ")):
        text = "'" + text
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow([text])
    return line.getvalue().removesuffix("\r\n")
