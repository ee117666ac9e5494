"""A command's process under a container's CPU quota, or a limit on its address space."""

import math
import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from textprior.runtime.errors import InputError
from textprior.runtime.memory import show_bytes
from textprior.runtime.quotas import cpu_quota

_SPACE_A_THREAD = 1_000_000_000  # its stack, buffers and arenas in each library, and its work
_LARGEST_LIBRARY = 500_000_000  # an error with less space left than this is put down to the limit
# OpenBLAS retries for ever to map a 32 MB buffer, and Python waits for ever on a thread that had
# no room to start. So a job that stays this close to its limit for this long is stopped.
_STUCK_BYTES, _STUCK_SECONDS = 40_000_000, 5
_M_ARENA_MAX, _PR_SET_PDEATHSIG = -8, 1


@contextmanager
def within_limits(own_process: bool) -> Iterator[None]:
    """Run a command under a CPU quota or `ulimit -v`, and end with a message if space runs out.

    Out of address space, compiled libraries abort or hang, which no handler can mend. So if the
    process is the command's own, the job goes on in a child, and this one stays to watch it.
    """
    space = address_space()
    if own_process and _status("self", "Threads") == 1:  # no library has started its pool
        _size_thread_pools(min(cpu_quota(), space / _SPACE_A_THREAD))
        if space < math.inf:
            sys.stdout.flush()
            job = os.fork()
            if job:
                _watch_child(job, space)
            _set_up_child()
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # an import fails, a thread cannot start, polars panics
        near = 1024 * _status("self", "VmPeak") + _LARGEST_LIBRARY >= space
        if near or (isinstance(error, MemoryError) and space < math.inf):
            raise InputError(_out_of_space(space, type(error).__name__)) from error
        raise


def address_space() -> float:
    if sys.platform != "linux":
        return math.inf
    import resource

    soft = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if soft == resource.RLIM_INFINITY else soft


def _size_thread_pools(threads: float) -> None:
    if sys.platform == "linux" and threads < len(os.sched_getaffinity(0)):
        for variable in ("OMP_NUM_THREADS", "POLARS_MAX_THREADS"):
            os.environ.setdefault(variable, str(max(1, round(threads))))


def _set_up_child() -> None:
    import ctypes

    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    # Each thread's arena reserves 64 MB in glibc, and polars' jemalloc keeps what it has freed.
    if hasattr(libc, "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1,retain:false")


def _watch_child(job: int, space: float) -> NoReturn:
    received = set()

    def forward(number: int, frame: object) -> None:
        received.add(number)
        if number != signal.SIGINT or not sys.stderr.isatty():  # Ctrl-C reaches both
            os.kill(job, number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, forward)
    size, had_room, stuck = 0, time.monotonic(), False
    while True:
        ended, wait_status = os.waitpid(job, os.WNOHANG)
        if ended:
            break
        size = 1024 * _status(job, "VmSize") or size
        seconds = time.monotonic() - had_room
        if size + _STUCK_BYTES < space and not stuck:
            had_room = time.monotonic()
        elif seconds > _STUCK_SECONDS:
            stuck = True
            os.kill(job, signal.SIGKILL if seconds > _STUCK_SECONDS + 1 else signal.SIGTERM)
        time.sleep(0.05)
    status = os.waitstatus_to_exitcode(wait_status)
    crashed = -status in (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGILL)
    # OpenBLAS exits with 1 or interrupts itself, and glibc exits with 127.
    gave_up = status in (1, 127, 130) and not received and size + _LARGEST_LIBRARY >= space
    if stuck or crashed or gave_up:
        cause = signal.Signals(-status).name if crashed else "no room left"
        print(f"Error: {_out_of_space(space, cause)}", file=sys.stderr, flush=True)
        status = 2
    os._exit(status if status >= 0 else 128 - status)


def _out_of_space(space: float, cause: str) -> str:
    return (
        f"The job ran out of memory ({cause}): `ulimit -v` allows {show_bytes(space)} of address "
        "space, and the libraries take about 800 MB. Raise the limit, or use fewer rows or threads."
    )


def _status(process: int | str, field: str) -> int:
    """Return a number of /proc/PID/status, with sizes in kB, or 0 once the process has ended."""
    with suppress(OSError):
        found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
        return int(found[1]) if found else 0
    return 0
