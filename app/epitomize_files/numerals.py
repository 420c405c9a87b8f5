"""Cells of text as numbers, in the spellings that people and spreadsheets use."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "?", "\\n")
# Among words these may be a category; among numbers or dates they can only mean "no value".
NO_VALUE = (*MISSING, "none", "-", "--", "–", "—", ".", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!")

_CURRENCY = "[$€£¥₹]"
_MEASURE = rf"^[-+−(]?(?P<before>{_CURRENCY}?) ?[-+−]?\.?\d[\d.,' ]*\)? ?(?P<after>[%°$€£¥₹\pL][\pL/°23]{{0,4}})?\)?-?$"
_DECIMAL_POINT = r"\.(\d{0,2}|\d{4,}|.*[eE].*)$|^[-+]?(0|\d{4,})?\."
_PLAIN = re.compile(rf"[-+−(]?{_CURRENCY}?[.,]?\d[\d.,' \u00a0\u202f]*([eE][-+]?\d+)?[)%]?")


@dataclass(frozen=True)
class Spelling:
    """How a column writes numbers. With no `decimal` mark known, a point is one and a comma is refused."""

    decimal: str | None = None
    unit: str = ""


def blank(cells: pa.Array, words: Sequence[str]) -> pa.Array:
    """Trim the cells, and make null those that are one of `words` in any letter case."""
    cells = pc.utf8_trim_whitespace(cells)
    absent = pc.is_in(pc.ascii_lower(cells), pc.ascii_lower(pa.array(words, pa.string())))
    return pc.if_else(absent, pa.scalar(None, cells.type), cells)


def parse(cells: pa.Array, spelling: Spelling, missing: Sequence[str] = ()) -> tuple[pa.Array, int]:
    """Return the cells as floats, null where there is no number, and the first row that holds a stray word, or -1.

    >>> values, stray = parse(pa.array(["1.234,5", "NA", "(2)", "three"]), Spelling(","))
    >>> values.to_pylist(), stray
    ([1234.5, None, -2.0, None], 3)
    """
    if spelling.decimal != ",":
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64()), -1
    cells = blank(cells, (*NO_VALUE, *missing))
    if spelling.decimal != "," or not pc.any(pc.match_substring(cells, ".")).as_py():
        with suppress(pa.ArrowInvalid):
            return (pc.replace_substring(cells, ",", ".") if spelling.decimal == "," else cells).cast(pa.float64()), -1
    values = _parse_formatted(cells, spelling)
    return values, first_lost(cells, values)


def first_lost(cells: pa.Array, values: pa.Array) -> int:
    """Return the first row that has a cell but got no value, or -1."""
    return int(pc.index(pc.and_(cells.is_valid(), values.is_null()), True).as_py())


def _parse_formatted(cells: pa.Array, spelling: Spelling) -> pa.Array:
    """Read numbers with units, groups of thousands, typographic signs or an accountant's brackets."""
    cells = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), "[−–]", "-")
    if spelling.unit:
        cells = pc.replace_substring_regex(cells, rf" ?\Q{spelling.unit}\E ?", "", max_replacements=1)
    cells = pc.replace_substring_regex(cells, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
    mark = spelling.decimal or "."
    groups = "[ '’" + {".": ",", ",": ".", None: ""}[spelling.decimal] + "]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({groups}\d{{2,3}})*{groups}\d{{3}})"
    number = rf"(?i)^[-+]?(({whole}(\{mark}\d*)?|\{mark}\d+)(e[-+]?\d+)?|inf|infinity)$"
    cells = pc.if_else(pc.match_substring_regex(cells, number), cells, pa.scalar(None, cells.type))
    return pc.replace_substring(pc.replace_substring_regex(cells, groups, ""), mark, ".").cast(pa.float64())


def units_of(cells: pa.Array) -> list[str | None]:
    """Return each cell's unit or currency: empty for a bare number, None for what does not look like a number.

    >>> units_of(pa.array(["5 kg", "$1,200", "-3", "A5"]))
    ['kg', '$', '', None]
    """
    parts = pc.extract_regex(pc.utf8_normalize(cells, "NFKC"), _MEASURE).to_pylist()
    return [part and part["before"] + part["after"] for part in parts]


def is_plain_number(cell: str) -> bool:
    """Tell whether one cell is digits with at most signs, separators, an exponent and a currency or per cent sign."""
    return _PLAIN.fullmatch(cell) is not None


def are_floats(cells: pa.Array) -> bool:
    """Tell whether every cell is a number as programs write them."""
    try:
        cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def shows_decimal_point(cells: pa.Array) -> bool:
    """Tell whether some float has a point that cannot be a thousands mark, as that of 1.234 can."""
    return any(pc.match_substring_regex(part, _DECIMAL_POINT).true_count for part in (cells[:16], cells[16:]))
