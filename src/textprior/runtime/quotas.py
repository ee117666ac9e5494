"""The cores and the memory that this process is given, as in a container or a Slurm job.

On Linux, control groups set those limits.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path


def thread_count() -> int:
    """Return the number of cores that this process may use, or OMP_NUM_THREADS if it is set."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, round(min(cores or 1, _cpu_quota())))


def memory_quota(root: Path = Path("/")) -> float:
    """Return the limit in bytes, or infinity."""
    files = ("memory.max", "memory.limit_in_bytes")
    found = (_numbers(group / name) for group in _groups("memory", root) for name in files)
    return min((numbers[0] for numbers in found if numbers), default=math.inf)


def cpu_quota(root: Path = Path("/")) -> float:
    """Return the limit as a number of cores, or infinity."""
    found = (
        _numbers(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        for group in _groups("cpu", root)
    )
    # Without a quota, only the period is a number.
    return min((pair[0] / pair[1] for pair in found if len(pair) == 2), default=math.inf)


_cpu_quota = cache(cpu_quota)


def _groups(controller: str, root: Path) -> Iterator[Path]:
    """Yield the folders of this process's group and its parents, in cgroups version 1 or 2."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount, own = root / "sys/fs/cgroup" / (controllers and controller), Path(path[1:])
            yield from (mount / group for group in (own, *own.parents))


def _numbers(*files: Path) -> list[int]:
    return [int(word) for file in files for word in _read(file).split() if word.isdigit()]


def _read(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="replace")
    return ""
