import os
import stat
import sys

import pytest

from textprior.runtime.atomic import atomic_write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes_while_and_after_writing(path, **options):
    with atomic_write(path, **options) as file:
        file.write(b"new")
        during = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
    assert path.read_bytes() == b"new"
    return during, stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_a_replacement_is_private_until_it_takes_the_earlier_files_mode(tmp_path, mode):
    (tmp_path / "out").touch()
    (tmp_path / "out").chmod(mode)
    assert modes_while_and_after_writing(tmp_path / "out") == (0o600, mode)


def test_a_new_file_follows_the_umask_unless_it_is_private(tmp_path):
    assert modes_while_and_after_writing(tmp_path / "out") == (0o644, 0o644)
    assert modes_while_and_after_writing(tmp_path / "new", private=True) == (0o600, 0o600)
    assert modes_while_and_after_writing(tmp_path / "out", private=True) == (0o600, 0o600)


def test_a_replacement_is_never_opened_to_another_group(tmp_path, monkeypatch):
    output = tmp_path / "out"
    output.touch(0o640)
    asked = []

    def refuse(path, user, group):
        asked.append(group)
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    assert modes_while_and_after_writing(output) == (0o600, 0o600)
    assert asked == [output.stat().st_gid]
