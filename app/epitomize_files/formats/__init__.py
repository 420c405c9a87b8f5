"""The readers of each format, and the choice among them."""

import re
import zipfile
from collections.abc import Generator, Iterator
from itertools import chain
from pathlib import PurePath

from epitomize import EpitomizeError, checks
from epitomize_files.blocks import MAX_COLUMNS, Block
from epitomize_files.formats import arrays, attributes, delimited, ipc, json_lines, libsvm, parquet, workbook
from epitomize_files.options import ReadOptions
from epitomize_files.source import Source, Text

FORMATS = ("csv", "jsonl", "parquet", "arrow", "xlsx", "npy", "npz", "arff", "libsvm")

_SUFFIXES = {"tsv": "csv", "json": "jsonl", "ndjson": "jsonl", "svm": "libsvm", "svmlight": "libsvm"}
_OPENINGS = {
    "jsonl": re.compile(rb"\s*(\{|\[\s*[-\d{\[\]])"),
    "arff": re.compile(rb"(?:\s|%.*+)*+@relation", re.IGNORECASE),
    "libsvm": re.compile(rb"(?:\s|#.*+)*+[-+.\d]++[ \t]++(?:qid:\d++ )?\d++:[-+.\deE]++\s"),
}


def read(source: Source, options: ReadOptions, indices: tuple[int, int] | None) -> Generator[Block]:
    """Yield a file's rows in blocks, none of them empty. `indices` is the range that a sparse file must fill."""
    try:
        for block in _read(source, options, indices):
            if block.table.num_columns > MAX_COLUMNS:
                raise source.error(f"it has {block.table.num_columns:,} columns; the limit is {MAX_COLUMNS:,}")
            if len(block):
                yield block
    except (EpitomizeError, MemoryError):
        raise
    except Exception as error:  # every unpacker and reader has error classes of its own
        raise source.error(f"the file is damaged or cut short ({error})") from error


def _read(source: Source, options: ReadOptions, indices: tuple[int, int] | None) -> Iterator[Block]:
    given = options.input_format and checks.choice("--input-format", options.input_format, FORMATS)
    magic = source.stream.peek(8)
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise source.error("this is an old or password-protected Excel file; save it as a plain .xlsx or as CSV")
    if given == "npy" or magic.startswith(b"\x93NUMPY"):
        yield from arrays.read_npy(source)
    elif given == "parquet" or magic.startswith(b"PAR1\x15"):
        yield from parquet.read(source)
    elif given == "arrow" or magic.startswith((ipc.FILE_MAGIC, ipc.STREAM_MAGIC)):
        yield from ipc.read(source)
    elif given in ("xlsx", "npz") or magic.startswith(b"PK\x03\x04"):
        yield from _read_archive(source, options)
    else:
        texts = source.texts(options.encoding)
        first = next((text for text in texts if not text.data.isspace()), None)
        if first is None:
            return
        if 4 * (opening := first.data[:1024]).count(0) > len(opening):
            raise source.error(
                f"this is not text, nor one of the formats that can be read: {', '.join(FORMATS)}. "
                "UTF-16 without a byte-order mark needs --encoding utf-16le"
            )
        texts = chain([first], texts)
        match given or _text_format(source, first):
            case "jsonl":
                yield from json_lines.read(source, texts)
            case "arff":
                yield from attributes.read(source, texts)
            case "libsvm":
                yield from libsvm.read(source, texts, indices)
            case _:
                yield from delimited.read(source, texts, options)


def _read_archive(source: Source, options: ReadOptions) -> Iterator[Block]:
    with source.seekable() as file, zipfile.ZipFile(file) as archive:
        source.check_size(sum(member.file_size for member in archive.infolist()))
        if "[Content_Types].xml" in archive.namelist():
            yield from workbook.read(source, file, options)
        elif all(name.endswith(".npy") for name in archive.namelist()):
            yield from arrays.read_npz(source, archive, options.sheet)
        else:
            raise source.error("this zip archive is neither .xlsx nor .npz; unpack it first")


def _text_format(source: Source, first: Text) -> str:
    """Go by the file's name, or else by how it opens."""
    for suffix in reversed(PurePath(source.name).suffixes):
        name = _SUFFIXES.get(suffix[1:].lower(), suffix[1:].lower())
        if name in ("csv", *_OPENINGS):
            return name
    return next((name for name, opening in _OPENINGS.items() if opening.match(first.data)), "csv")
