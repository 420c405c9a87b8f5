"""Parquet, streamed by Arrow."""

import io
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import FileMetaData, ParquetFile

from epitomize_files.blocks import BLOCK_ROWS, Block, rows_per_block, typed_blocks
from epitomize_files.nesting import plain
from epitomize_files.source import Source

_PROBED_ROWS = 64
_PAGE_BYTES = 1 << 20  # as most writers cut them
_BAND_BYTES = 96 << 20


def read(source: Source) -> Iterator[Block]:
    """Yield the rows, holding a part of one row group at a time."""
    with source.seekable() as file:
        parquet = ParquetFile(file, buffer_size=1 << 14, pre_buffer=False)
        rows = BLOCK_ROWS if source.max_bytes is None else _safe_rows(source, parquet.metadata, source.max_bytes)
        bands = _bands(parquet)
        # Lists and long texts make a row's size unknown until some are read.
        probes = (parquet.iter_batches(min(rows, _PROBED_ROWS), columns=band, use_threads=False) for band in bands)
        rows = min(rows, rows_per_block(*(plain(batch) for probe in probes for batch in islice(probe, 1))))
        done = 0
        for block in typed_blocks(_batches(source, parquet, bands, rows)):
            done += len(block)
            yield block
        if done != parquet.metadata.num_rows:
            raise source.error(f"the file is damaged: it should hold {parquet.metadata.num_rows:,} rows, not {done:,}")


def _bands(parquet: ParquetFile) -> list[list[str] | None]:
    """Divide the columns into those that are read together: Arrow holds a few copies of a page of each."""
    names = list(dict.fromkeys(parquet.schema_arrow.names))
    pages = min(max(_group_bytes(parquet.metadata), default=0), len(names) * _PAGE_BYTES)
    if pages <= _BAND_BYTES:
        return [None]
    step = len(names) * _BAND_BYTES // pages
    return [names[start : start + step] for start in range(0, len(names), step)]


def _batches(
    source: Source, parquet: ParquetFile, bands: list[list[str] | None], rows: int
) -> Iterator[pa.RecordBatch]:
    """Read the last band as the rows are wanted. A row group's other bands wait in temporary files."""

    def checked(groups: list[int] | None, band: list[str] | None) -> Iterator[pa.RecordBatch]:
        for batch in parquet.iter_batches(rows, groups, band, use_threads=False):
            batch.validate(full=True)
            source.spend((decoded := plain(batch)).nbytes)
            yield decoded

    *early, last = bands
    for groups in [[group] for group in range(parquet.num_row_groups)] if early else [None]:
        with ExitStack() as stack:
            waiting = [stack.enter_context(_set_aside(checked(groups, band))) for band in early]
            for parts in zip(*waiting, checked(groups, last), strict=True):
                names = [name for part in parts for name in part.column_names]
                yield pa.record_batch([column for part in parts for column in part.columns], names)


@contextmanager
def _set_aside(batches: Iterator[pa.RecordBatch]) -> Iterator[Iterator[pa.RecordBatch]]:
    if (first := next(batches, None)) is None:
        yield batches
        return
    with tempfile.TemporaryFile() as file:
        with pa.ipc.new_stream(file, first.schema) as writer:
            for batch in chain([first], batches):
                writer.write(batch)
        file.seek(0)
        yield pa.ipc.open_stream(file)


def _group_bytes(metadata: FileMetaData) -> list[int]:
    return [metadata.row_group(place).total_byte_size for place in range(metadata.num_row_groups)]


def _safe_rows(source: Source, metadata: FileMetaData, max_bytes: int) -> int:
    """Refuse a file that unpacks past the limit, and return how many rows at a time cannot pass it."""
    footer = io.BytesIO()
    metadata.write_metadata_file(footer)
    script = Path(__file__).with_name("parquet_footer.py")
    sizes = subprocess.run([sys.executable, "-P", script], input=footer.getvalue(), capture_output=True)
    if sizes.returncode:
        raise source.error("the file is damaged: its description of its columns cannot be read")
    values, longest_text = map(int, sizes.stdout.split())
    source.check_size(max(8 * values, sum(_group_bytes(metadata))))
    # One long text, stored once, may be every row's value.
    return max(1, min(BLOCK_ROWS, max_bytes // longest_text))
