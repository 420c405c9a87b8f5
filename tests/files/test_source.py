import io
import threading

from epitomize_files import Reader, Source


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
