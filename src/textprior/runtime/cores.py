"""How many threads to use."""

import os
from functools import cache

from textprior.runtime.cgroups import cpu_quota

_cpu_quota = cache(cpu_quota)


def thread_count() -> int:
    """Return the number of cores that this process may use, or OMP_NUM_THREADS if it is set."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, round(min(cores or 1, _cpu_quota())))
