"""JSON Lines, or one JSON array of rows. A key may appear late or change its type."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress, count
from typing import Any

import pyarrow as pa
from pydantic_core import from_json  # Unlike orjson, it reads the NaN and Infinity that Python writes.

from epitomize_files.blocks import BLOCK_CELLS, MAX_COLUMNS, VECTOR, Block, lines_at, rows_from, shifted
from epitomize_files.cells import cell_text
from epitomize_files.source import Source, Text

_MAX_DEPTH = 32
_FAULT = re.compile(r"(.*) at line (\d+) column (\d+)")


def read(source: Source, texts: Iterator[Text]) -> Iterator[Block]:
    """Yield the rows. A row is an object, or a list of numbers."""
    first = next(texts)
    texts = chain([first], texts)
    opening = first.data.lstrip()
    if opening.startswith(b"[") and opening[1:100].lstrip()[:1] in (b"{", b"[", b"]"):
        whole = Text(b"".join(text.data for text in texts), first.line)
        yield from _blocks(source, _load(source, whole.data, whole.line), None)
        return
    for text in texts:
        lines = text.data.splitlines()
        numbers = list(compress(count(text.line), map(bytes.strip, lines)))  # of the lines that are not empty
        yield from _blocks(source, [_load(source, lines[number - text.line], number) for number in numbers], numbers)


def _load(source: Source, data: bytes, line: int) -> Any:
    try:
        return from_json(data, cache_strings="keys")
    except ValueError as error:
        cause, within, character = _FAULT.findall(str(error))[0]
        raise source.error(
            f"this is not JSON ({cause}, at character {character}). "
            "The file must hold one object a line, or one array of objects",
            f"line {line + int(within) - 1}",
        ) from error


def _blocks(source: Source, rows: list[Any], lines: Sequence[int] | None) -> Iterator[Block]:
    place = rows_from(0) if lines is None else lines_at(lines)
    records = [{VECTOR: row} if isinstance(row, list) else row for row in rows]
    if set(map(type, records)) - {dict}:
        row = next(row for row, record in enumerate(records) if not isinstance(record, dict))
        raise source.error("a row must be an object or a list of numbers", place(row))
    if lines == [1] and not source.live and _holds_columns(records[0]):
        raise source.error('it holds columns, not rows; in pandas, save it with to_json(orient="records")')
    # Rows with many different keys make a table of mostly nulls, so the size of a block follows the count of keys.
    start, step = 0, len(records)
    while start < len(records):
        part = records[start : start + step]
        columns = _columns(part, "", BLOCK_CELLS // len(part) if len(part) > 1 else MAX_COLUMNS)
        if columns is None and len(part) == 1:
            raise source.error(f"the row has more than {MAX_COLUMNS:,} fields", place(start))
        if columns is None:
            step = len(part) // 2
            continue
        table = pa.table(columns or {"": pa.nulls(len(part))})
        source.spend(len(part) * len(columns))
        yield Block(table, shifted(place, start), records=part)
        start += len(part)


def _holds_columns(record: dict[str, Any]) -> bool:
    """Tell a whole table as pandas saves it by default: each column is an object keyed by the rows' numbers."""
    return bool(record) and all(isinstance(its, dict) and "".join(its).isdecimal() for its in record.values())


def _columns(records: list[dict[str, Any]], prefix: str, most: int) -> dict[str, pa.Array] | None:
    """Turn records into columns, nested fields too, or return None if that makes more than `most`."""
    keys = dict.fromkeys(chain.from_iterable(records))
    columns: dict[str, pa.Array] = {}
    for done, key in enumerate(keys):
        if len(columns) + len(keys) - done > most:
            return None
        values = [record.get(key) for record in records]
        if len(kinds := _kinds(values)) > 1:  # NaN may mark a gap among values of any kind
            values = [value if value == value else None for value in values]
            kinds = _kinds(values)
        if kinds == {dict} and prefix.count(".") < _MAX_DEPTH:
            nested = _columns([value or {} for value in values], f"{prefix}{key}.", most - len(columns))
            if nested is None:
                return None
            columns |= nested
        else:
            columns[prefix + key] = _array(values, kinds)
    return columns


def _kinds(values: list[Any]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def _array(values: list[Any], kinds: set[type]) -> pa.Array:
    """Type a column, or make it text if its values are of several kinds."""
    with suppress(pa.ArrowException, OverflowError):
        if kinds == {list}:
            return pa.array(values, pa.list_(pa.float64()))
        if kinds <= {int, float} or kinds in ({str}, {bool}):
            return pa.array(values)
    return pa.array([None if value is None else cell_text(value) for value in values], pa.string())
