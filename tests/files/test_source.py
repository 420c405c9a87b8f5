import gzip
import io
import threading

import pytest

from epitomize_files import FileError, Reader, Source


def test_progress_can_be_read_while_another_thread_closes_the_file():
    class Interrupted(io.BytesIO):
        closer = None

        def tell(self):
            if closer := vars(self).pop("closer", None):
                closer.start()
                closer.join(0.2)
            return super().tell()

    file = Interrupted(b"1,2\n")
    source = Source("a.csv", file)
    closer = file.closer = threading.Thread(target=source.close)
    assert source.position == 4
    closer.join()
    assert (file.closed, source.position) == (True, 4)


def test_a_file_that_was_unpacked_but_kept_its_name_is_read(tmp_path):
    (tmp_path / "a.csv.gz").write_text("1,2\n")
    with Reader([Source.open(tmp_path / "a.csv.gz")]) as reader:
        assert next(iter(reader)).vectors.tolist() == [[1, 2]]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_live_sender_gives_all_its_rows_and_a_damaged_end_is_an_error(small_pieces, pack):
    data = pack(b"\n".join(b"%d,1" % row for row in range(30_000)))
    with Reader([Source("a.csv", io.BytesIO(data), live=True)]) as reader:
        assert [row for chunk in reader for row in chunk.vectors[:, 0]] == list(range(30_000))
    with pytest.raises(FileError, match=r"cut short|has 1 cell"):
        list(Reader([Source("a.csv", io.BytesIO(data[:-2]), live=True)]))
