"""Reading `.npz` bodies within their declared sizes."""

import io
import struct
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from epitomize import InvalidInputError
from epitomize_server.formats.npz import read_arrays
from tests.server.helpers import npy

ARRAYS = {"vectors": np.arange(12.0).reshape(3, 4).T, "labels": np.array(["a", "é", "漢", ""]), "C": np.array(2)}
MEMBERS = {f"{name}.npy": npy(array) for name, array in ARRAYS.items()}


def archive(members, compression=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as writer:
        for name, content in members.items():
            writer.writestr(zipfile.ZipInfo(name), content, compression)
    return file.getvalue()


def declaring(size, data):
    """Change the unpacked size that the directory gives for the last member."""
    place = data.rindex(b"PK\x01\x02") + 24
    return data[:place] + struct.pack("<I", size) + data[place + 4 :]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_it_reads_what_numpy_writes(save):
    file = io.BytesIO()
    save(file, **ARRAYS)
    np.testing.assert_equal(read_arrays(file.getvalue()), ARRAYS)


REFUSED = {
    "unpacks to 3,000,000,000 bytes": lambda: declaring(3 * 10**9, archive({"a.npy": npy(np.zeros(5))})),
    "not a whole .npz": lambda: declaring(200, archive({"a.npy": npy(np.zeros(2_000_000))})),
    "declares shape": lambda: archive({"a.npy": npy(np.zeros((1, 1))).replace(b"(1, 1), }      ", b"(9999, 9999), }")}),
    "not a .npy array": lambda: archive({"notes.txt": b"hello"}),
    "compression": lambda: archive(MEMBERS, zipfile.ZIP_BZIP2),
    "more than 1,000 arrays": lambda: archive(dict.fromkeys(map(str, range(1001)), b"")),
    "code point": lambda: archive({"a.npy": npy(np.array(["a"]))[:-4] + b"\xff" * 4}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_false_sizes_and_foreign_content_are_refused_in_little_memory(message):
    data = REFUSED[message]()
    tracemalloc.start()
    with pytest.raises(InvalidInputError, match=message):
        read_arrays(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


@given(st.sampled_from([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]), st.data())
def test_a_damaged_archive_is_refused_or_gives_undamaged_arrays(compression, data):
    damaged = bytearray(archive(MEMBERS, compression))
    for place, value in data.draw(st.lists(st.tuples(st.integers(0, len(damaged) - 1), st.integers(0, 255)))):
        damaged[place] = value
    with suppress(InvalidInputError):
        for name, array in read_arrays(bytes(damaged)).items():
            np.testing.assert_equal(array, ARRAYS[name])
