"""polars' threads do not survive a fork, and a child that gives them work waits for good."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from textprior.runtime.errors import InputError

_polars = {"started": False, "lost": False}


def require_polars(job: str, fix: str = "") -> None:
    """Refuse a job that needs those threads, in a child whose parent had started them."""
    if _polars["lost"]:
        raise InputError(
            f"{job} needs polars' threads, which this process lost when it was forked. {fix}"
            "Start processes with multiprocessing's 'spawn' or 'forkserver', or fork sooner."
        )


def _look_for_threads() -> None:
    """Note whether polars has started its threads. Only Linux lists them."""
    if "polars" in sys.modules and not _polars["started"]:
        for name in Path("/proc/self/task").glob("*/comm"):
            with suppress(OSError):  # a thread may have ended
                _polars["started"] |= bool(re.match(rb"polars-\d", name.read_bytes()))


if sys.platform == "linux":
    os.register_at_fork(
        before=_look_for_threads, after_in_child=lambda: _polars.update(lost=_polars["started"])
    )
