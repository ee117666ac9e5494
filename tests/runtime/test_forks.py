import subprocess
import sys

import pytest

FORKING = """
import os, polars as pl
from textprior.runtime.errors import InputError
from textprior.runtime.forks import require_polars

def refused_in_a_child():
    if not (child := os.fork()):
        try:
            require_polars("Training")
        except InputError as error:
            os._exit("'spawn'" in str(error))
        os._exit(0)
    return os.waitpid(child, 0)[1] != 0

assert not refused_in_a_child()
pl.LazyFrame({"a": [1, 2]}).group_by("a").len().collect()
assert refused_in_a_child()
require_polars("Training")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists a process's threads")
def test_a_child_is_refused_polars_only_if_its_parent_had_started_the_threads():
    subprocess.run([sys.executable, "-c", FORKING], check=True, timeout=300)
