"""One input's bytes: unpacked, bounded, and as pieces of text for the formats that are text."""

import io
import os
import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self, cast

import numpy as np
import webencodings
from xopen import xopen

from epitomize_files.errors import FileError, quoted
from epitomize_files.pieces import arriving_pieces, full_pieces

PIECE_BYTES = 8 << 20
MAX_ROW_BYTES = 32 << 20


@dataclass(frozen=True)
class Text:
    """Whole lines as UTF-8, and the number of the first."""

    data: bytes
    line: int


class Source:
    """A named binary file, read once. A `live` one is passed on as it arrives, not in full pieces."""

    def __init__(self, name: str, file: IO[bytes], *, live: bool = False) -> None:
        self.name = name
        self.live = live
        self.max_bytes: int | None = None
        self.paused = False  # the last piece was cut short because a live sender had no more
        self.notes: list[str] = []
        self._file = file
        self._closing = threading.RLock()  # One thread reports progress while another reads to the end and closes.
        self._ended = False
        self._spent = self._closed_at = 0
        self._packed = io.BufferedReader(cast(io.RawIOBase, file))
        self.stream = cast("io.BufferedReader[Any]", xopen(self._packed, "rb", threads=0))

    @classmethod
    def open(cls, path: str | Path, *, follow: bool = False) -> Self:
        """Open a path, or standard input for `-`. With `follow`, a pipe is live."""
        try:
            file = io.FileIO(0, closefd=False) if path == "-" else io.FileIO(path)
        except OSError as error:
            raise FileError(f"{path}: {error.strerror}") from error
        file.name = ""  # xopen would trust .gz over the content, and browsers unpack a download but keep its name.
        piped = not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        return cls("standard input" if path == "-" else str(path), file, live=follow and piped)

    def close(self) -> None:
        """Close the file, also while a thread waits on it."""
        with self._closing:
            self._closed_at = self.position
            self._file.close()

    @property
    def position(self) -> int:
        """Bytes read so far, where the file can tell."""
        with self._closing:
            return self._file.tell() if not self._file.closed and self._file.seekable() else self._closed_at

    def error(self, message: str, place: str | None = None) -> FileError:
        """Build the error for this file, or for a place in it."""
        return FileError.at(self.name, place, message)

    def check_size(self, size: int) -> None:
        """Refuse to hold or make `size` bytes if that is over the limit."""
        if self.max_bytes is not None and size > self.max_bytes:
            raise self.error(f"it unpacks to more than {self.max_bytes / 2**20:,.0f} MiB, the limit here")

    def spend(self, size: int) -> None:
        """Count unpacked bytes against the limit."""
        self._spent += size
        self.check_size(self._spent)

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """Give random access, through a temporary file if the input is a pipe or is packed."""
        with ExitStack() as stack:
            file: IO[bytes] = self.stream
            if self.stream is not self._packed or not self.stream.seekable():
                file = stack.enter_context(tempfile.TemporaryFile())
                file.writelines(self._pieces())
                file.seek(0)
            yield file

    def texts(self, encoding: str) -> Iterator[Text]:
        """Yield the file as text, cut at line ends. A byte-order mark overrides `encoding`."""
        if webencodings.lookup(encoding) is None:
            raise FileError(f"--encoding must be a name such as windows-1252, latin1 or gbk; got {quoted(encoding)}")
        line, rest = 1, b""
        try:
            for decoded in webencodings.iter_decode(self._pieces(), encoding, errors="strict")[0]:
                data = decoded.encode()
                data += b"\n" * (self._ended and not data.endswith(b"\n"))
                # A carriage return at the very end may be half of a Windows line end.
                end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
                if end:
                    text, rest = Text(b"".join((rest, memoryview(data)[:end])), line), data[end:]
                    line += count_lines(text.data)
                    yield text
                elif len(rest := rest + data) > MAX_ROW_BYTES:
                    raise self.error(f"the line is longer than {MAX_ROW_BYTES >> 20} MiB", f"line {line}")
        except UnicodeDecodeError as error:
            raise self.error(
                f"this is not {error.encoding} text, nor a binary format that can be read. If it is text, save it as "
                "UTF-8 or name its encoding: Excel's plain CSV in Western Europe and the Americas needs "
                "--encoding windows-1252",
                f"line {line + count_lines(error.object[: error.start])}",
            ) from error
        if rest:
            yield Text(rest + b"\n", line)

    def _pieces(self) -> Iterator[bytes]:
        for piece in (arriving_pieces if self.live else full_pieces)(self.stream, PIECE_BYTES):
            self.spend(len(piece.data))
            self.paused, self._ended = piece.paused, piece.last
            yield piece.data


def count_lines(data: bytes) -> int:
    """Count line ends, which are carriage returns in a file that has no line feed."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))) or data.count(b"\r")
