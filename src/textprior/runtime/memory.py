"""Refusing, before it starts, a job that cannot fit in memory."""

import os
import sys

from textprior.runtime.cgroups import memory_quota
from textprior.runtime.errors import InputError


def memory_limit() -> int:
    """Bytes that this process may use: the machine's, or less under a container or ulimit."""
    limits = [_physical_memory(), memory_quota()]
    if sys.platform != "win32":
        import resource

        for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
            if (soft := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                limits.append(soft)
    return int(min(limits))


def _physical_memory() -> int:
    if sys.platform != "win32":
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    import ctypes

    kilobytes = ctypes.c_ulonglong()
    ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kilobytes))
    return 1024 * kilobytes.value or sys.maxsize  # some virtual machines do not say


def show_bytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def require_memory(size: float, job: str, fix: str) -> None:
    """Refuse `job` if it needs more than there is, and say what to change."""
    if size > (limit := memory_limit()):
        raise InputError(
            f"{job} needs about {show_bytes(size)} of memory and there is "
            f"{show_bytes(limit)}. {fix}"
        )
