"""NumPy's .npy and .npz, streamed and never unpickled."""

import math
import tokenize
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from epitomize_files.blocks import BLOCK_CELLS, BLOCK_ROWS, VECTOR, Block, Traits, rows_from
from epitomize_files.errors import listed, quoted
from epitomize_files.source import Source

_DATA_NAMES = ("X", "x", "vectors", "embeddings", "features", "data")
_LABEL_NAMES = ("y", "Y", "label", "labels", "target")


class _Array:
    """An array in a file, read from its first row on."""

    def __init__(self, source: Source, file: IO[bytes]) -> None:
        self._source, self._file = source, file
        try:
            old = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            self.shape, self._by_column, self.dtype = read_header(file)
        except (ValueError, SyntaxError, tokenize.TokenError) as error:
            raise source.error(f"this is not a NumPy array ({error})") from error
        self.width = math.prod(self.shape[1:])
        self.has_rows = bool(self.shape) and min(self.shape) > 0 and self.dtype.itemsize > 0

    def parts(self, rows: int) -> Iterator[NDArray[Any]]:
        """Yield `rows` rows at a time. An array stored by column has to be read whole."""
        if self.dtype.hasobject:
            raise self._source.error("the array holds Python objects, which are not loaded; save it as numbers")
        length = self.shape[0]
        self._source.check_size(length * self.width * self.dtype.itemsize)
        whole = self._read(length).reshape(self.shape, order="F") if self._by_column else None
        for start in range(0, length, rows):
            count = min(rows, length - start)
            part = self._read(count) if whole is None else whole[start : start + count]
            yield part.reshape(count, -1).astype(self.dtype.newbyteorder("="), copy=False)

    def _read(self, rows: int) -> NDArray[Any]:
        size = rows * self.width * self.dtype.itemsize
        try:
            data = self._file.read(size)
        except (MemoryError, OverflowError) as error:
            raise self._source.error(f"an array of shape {self.shape} does not fit in memory") from error
        if len(data) < size:
            raise self._source.error(f"the file is cut short: it should hold an array of shape {self.shape}")
        return np.frombuffer(data, self.dtype)


def read_npy(source: Source) -> Iterator[Block]:
    """Yield the rows of one array."""
    yield from _blocks(source, _Array(source, source.stream), {})


def read_npz(source: Source, archive: zipfile.ZipFile, wanted: str | None) -> Iterator[Block]:
    """Yield the rows of the archive's matrix. Its other arrays with one value a row ride along."""
    arrays = {name.removesuffix(".npy"): _Array(source, archive.open(name)) for name in archive.namelist()}
    if {"indptr", "format"} <= arrays.keys():
        raise source.error("this is a SciPy sparse matrix; save it dense, or in the LIBSVM format")
    matrices = [name for name, array in arrays.items() if len(array.shape) > 1] or list(arrays)
    name = wanted or next((name for name in _DATA_NAMES if name in arrays), matrices[0] if len(matrices) == 1 else "")
    if name not in arrays:
        raise source.error(f"name the array to read with --array; it has {listed([*map(quoted, arrays)], 12)}")
    data = arrays.pop(name)
    beside = {
        key: array
        for key, array in arrays.items()
        if array.has_rows and array.shape[:1] == data.shape[:1] and array.width == 1 and array.dtype.kind in "biufUSM"
    }
    yield from _blocks(source, data, beside)


def _blocks(source: Source, data: _Array, beside: dict[str, _Array]) -> Iterator[Block]:
    if not data.has_rows:
        return
    if data.dtype.kind not in "biufO" and not (data.dtype.names and len(data.shape) == 1):
        raise source.error(f"the array must hold real numbers, or be a list of records; it holds {data.dtype}")
    label = next((name for name in _LABEL_NAMES if name in beside), None)
    traits = Traits(matrix=not data.dtype.names, label=label)
    rows = max(1, min(BLOCK_ROWS, BLOCK_CELLS // data.width))
    parts = zip(*(array.parts(rows) for array in (data, *beside.values())), strict=True)
    for place, (part, *others) in enumerate(parts):
        fields = {name: part[name][:, 0] for name in data.dtype.names} if data.dtype.names else {VECTOR: part}
        fields = {name: other[:, 0] for name, other in zip(beside, others, strict=True)} | fields
        table = pa.table({name: column(values) for name, values in fields.items()})
        yield Block(table, rows_from(place * rows), traits)


def column(values: NDArray[Any]) -> pa.Array:
    """Wrap an array as a column, with a list for each row of a matrix."""
    if values.dtype.kind == "f" and values.itemsize not in (4, 8):
        values = values.astype(np.float32 if values.itemsize < 4 else np.float64)
    if values.ndim == 1:
        return pa.array(values)
    flat = values.ravel().view(np.uint8) if values.dtype == bool else values.ravel()
    return pa.FixedSizeListArray.from_arrays(pa.array(flat), len(flat) // len(values))
