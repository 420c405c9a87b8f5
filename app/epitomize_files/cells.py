"""A column of any Arrow type as what a plan needs of it: text, numbers, vectors or times."""

import json
import re
import unicodedata
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from epitomize_files import dates, numerals
from epitomize_files.numerals import Spelling

FLAGS = ("false", "true")
_FLOAT = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|nan|NaN)"
_WHOLE_FLOAT = re.compile(r"(-?[0-9]+)\.0")  # pandas writes 7.0 in a column with gaps
LIST_TEXT = rf"^\[\s*{_FLOAT}([,\s]+{_FLOAT})*\s*\]$"


def is_number(kind: pa.DataType) -> bool:
    """Tell whether a type holds numbers."""
    types = pa.types
    return bool(types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind) or types.is_duration(kind))


def is_date(kind: pa.DataType) -> bool:
    """Tell whether a type holds dates, with or without the time of day."""
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def is_vector(kind: pa.DataType) -> bool:
    """Tell whether a type holds lists of numbers."""
    return isinstance(kind, pa.ListType | pa.FixedSizeListType) and is_number(kind.value_type)


def as_text(cells: pa.Array) -> pa.Array:
    """Write the cells as text: a duration as `1.5 s`, and bytes that are no text in hexadecimal."""
    if pa.types.is_string(cells.type):
        return cells
    if pa.types.is_duration(cells.type):
        return pc.binary_join_element_wise(as_text(dates.seconds(cells)), "s", " ")
    try:
        return cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.array([None if value is None else _spelled(value) for value in cells.to_pylist()], pa.string())


def cell_text(value: object) -> str:
    """Write a JSON value as one cell: text as it is, nothing for null or NaN, and JSON for the rest."""
    if value is None or value != value:
        return ""
    return str(value) if type(value) in (str, int, float) else json.dumps(value, ensure_ascii=False)


def _spelled(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)


def as_numbers(cells: pa.Array, spelling: Spelling, missing: Sequence[str]) -> tuple[pa.Array, int]:
    """Return floats, null where a value is missing, and the first row that holds no number, or -1."""
    values, stray = cells, -1
    if pa.types.is_duration(cells.type):
        values = dates.seconds(cells)
    elif not is_number(cells.type) and not pa.types.is_boolean(cells.type):
        values, stray = numerals.parse(as_text(cells), spelling, missing)
    if values.type not in (pa.float64(), pa.float32()):
        values = values.cast(pa.float64(), safe=False)
    if missing:
        marks = numerals.parse(pa.array(missing), spelling)[0].drop_null().cast(values.type)
        values = pc.if_else(pc.is_in(values, marks), pa.scalar(None, values.type), values)
    return values, stray


def as_lists(cells: pa.Array) -> tuple[pa.Array, int]:
    """Return lists of numbers, also from text such as `[1, 2]`, and the first row that holds none, or -1."""
    if is_vector(cells.type):
        return cells, -1
    cells = numerals.blank(as_text(cells), numerals.NO_VALUE)
    lists = pc.if_else(pc.match_substring_regex(cells, LIST_TEXT), cells, pa.scalar(None, pa.string()))
    items = pc.ascii_split_whitespace(pc.ascii_trim(pc.replace_substring(lists, ",", " "), "[] \t\r\n"))
    return items.cast(pa.list_(pa.float64())), numerals.first_lost(cells, lists)


def as_times(cells: pa.Array, form: str, missing: Sequence[str]) -> tuple[pa.Array, int]:
    """Return seconds since 1970, null where a value is missing, and the first row that holds no date, or -1."""
    if is_date(cells.type):
        return dates.seconds(cells), -1
    cells = numerals.blank(as_text(cells), (*numerals.NO_VALUE, *missing))
    times = dates.parse(cells, form)
    return times, numerals.first_lost(cells, times)


def as_categories(cells: pa.Array, missing: Sequence[str]) -> tuple[list[str | None], pa.Array]:
    """Return the categories that occur, with None for a missing value, and each row's place among them."""
    coded = as_text(cells).dictionary_encode("encode")
    words = numerals.blank(coded.dictionary, (*numerals.MISSING, *missing)).to_pylist()
    return [word and _category(word) for word in words], coded.indices


def _category(word: str) -> str:
    word = unicodedata.normalize("NFC", word).replace("\u00a0", " ")
    if whole := _WHOLE_FLOAT.fullmatch(word):
        return whole[1]
    return word.lower() if word.lower() in FLAGS else word
