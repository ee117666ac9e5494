import errno
import os

import pytest

from textprior.runtime import reading
from textprior.runtime.reading import ReadFailed, open_for_reading, retried


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(reading.time, "sleep", lambda seconds: None)


def failing(times, code):
    calls = []

    def read():
        calls.append(1)
        if len(calls) <= times:
            raise OSError(code, os.strerror(code))
        return len(calls)

    return read


def test_a_passing_error_is_tried_again():
    assert retried(failing(2, errno.EIO), "rows.csv") == 3


def test_a_lasting_error_is_named_as_the_disks():
    with pytest.raises(ReadFailed, match=rf"rows\.csv .*{os.strerror(errno.EIO)}.*disk"):
        retried(failing(99, errno.EIO), "rows.csv")


def test_a_wrong_path_is_not_tried_again():
    with pytest.raises(FileNotFoundError):
        retried(failing(1, errno.ENOENT), "rows.csv")


def test_a_file_is_read_whole_and_in_parts(tmp_path):
    content = os.urandom(5_000_000)
    (tmp_path / "file").write_bytes(content)
    with open_for_reading(tmp_path / "file") as file:
        assert file.read(10) + file.read() == content
        file.seek(7)
        assert file.read(3) == content[7:10]
