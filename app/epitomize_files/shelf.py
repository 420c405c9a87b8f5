"""Keeping the few rows that a summary may still want, without making Python objects of them."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from epitomize_files.payloads import Row, Rows, objects

_MOST_PARTS = 16

_Part = tuple[NDArray[np.int64], pa.Table]


class Shelf:
    """Rows by their position in the stream.

    >>> shelf = Shelf()
    >>> shelf.put([{"a": 1}, {"a": 2}, {"a": 3}], wanted=np.array([2]))
    >>> shelf.fetch([2])
    [{'a': 3}]
    """

    def __init__(self) -> None:
        self._count = 0
        self._parts: list[_Part] = []
        self._records: dict[int, Row] = {}

    def put(self, rows: Sequence[Row], wanted: NDArray[np.int64] | None = None) -> None:
        """Add the next rows. With `wanted`, the rows at all other positions, old and new, may be dropped."""
        first, self._count = self._count, self._count + len(rows)
        positions = np.arange(first, self._count)
        if isinstance(rows, Rows):
            self._parts.append(_only((positions, rows.table), wanted))
        else:
            kept = positions if wanted is None else wanted[wanted >= first]
            self._records |= {position: rows[position - first] for position in kept.tolist()}
        if wanted is None:
            return
        self._records = {position: self._records[position] for position in self._records.keys() & wanted.tolist()}
        if len(self._parts) > _MOST_PARTS or sum(len(held) for held, _ in self._parts) > 2 * len(wanted):
            alike = (list(parts) for _, parts in groupby(self._parts, lambda part: part[1].schema))
            parts = (_only(_joined(parts), wanted) for parts in alike)
            self._parts = [part for part in parts if len(part[0])]

    def fetch(self, positions: Sequence[int]) -> list[Row]:
        """Return these rows."""
        found = self._records.copy()
        for part in self._parts:
            held, table = _only(part, np.array(positions))
            found.update(zip(held.tolist(), objects(table) if len(held) else [], strict=True))
        return [found[position] for position in positions]


def _only(part: _Part, wanted: NDArray[np.int64] | None) -> _Part:
    if wanted is None:
        return part
    positions, table = part
    rows = np.flatnonzero(np.isin(positions, wanted))
    return positions[rows], table.take(rows)


def _joined(parts: list[_Part]) -> _Part:
    positions, tables = zip(*parts, strict=True)
    return np.concatenate(positions), pa.concat_tables(tables)
