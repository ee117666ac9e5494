import os
import signal
import subprocess
import sys

import pytest

from textprior.runtime.temporary import temporary_folder

WRITER = """
import sys, time
from textprior.runtime.atomic import atomic_write
from textprior.runtime.temporary import temporary_folder

with atomic_write(sys.argv[1]) as file, temporary_folder() as folder:
    file.write(b"half")
    (folder / "rows").write_text("private")
    print(flush=True)
    time.sleep(120)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_stopped_process_leaves_only_the_earlier_file(tmp_path, name):
    output, number = tmp_path / "out.csv", getattr(signal, name)
    output.write_text("earlier")
    with subprocess.Popen(
        [sys.executable, "-c", WRITER, output],
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        # A suite run in the background inherits these as ignored.
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        assert len(list(tmp_path.iterdir())) == 3
        process.send_signal(number)
        assert process.wait(100) == -number
    assert list(tmp_path.iterdir()) == [output]
    assert output.read_text() == "earlier"


@pytest.mark.parametrize("own", [signal.SIG_DFL, lambda number, frame: None])
def test_a_programs_handler_is_left_as_it_was(own):
    before = signal.signal(signal.SIGTERM, own)
    try:
        with temporary_folder() as folder:
            assert own is signal.SIG_DFL or signal.getsignal(signal.SIGTERM) is own
        assert signal.getsignal(signal.SIGTERM) is own
        assert not folder.exists()
    finally:
        signal.signal(signal.SIGTERM, before)
