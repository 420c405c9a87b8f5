"""Arrow's own files, also called Feather, and its streams."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from epitomize_files.blocks import Block, rows_per_block, typed_blocks
from epitomize_files.nesting import plain
from epitomize_files.source import Source

FILE_MAGIC, STREAM_MAGIC = b"ARROW1\0\0", b"\xff\xff\xff\xff"


def read(source: Source) -> Iterator[Block]:
    """Yield the rows, holding one record batch at a time."""
    if source.max_bytes is not None:  # Arrow allocates whatever size a compressed batch declares.
        raise source.error("an Arrow file is not taken here; save it as Parquet, or send it with epitomize push")
    if source.stream.peek(8).startswith(STREAM_MAGIC):
        yield from typed_blocks(_cut(pa.ipc.open_stream(source.stream)))
        return
    with source.seekable() as file:
        reader = pa.ipc.open_file(file)
        yield from typed_blocks(_cut(map(reader.get_batch, range(reader.num_record_batches))))


def _cut(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        batch.validate(full=True)
        step = rows_per_block(batch)
        yield from (plain(batch.slice(start, step)) for start in range(0, len(batch), step))
