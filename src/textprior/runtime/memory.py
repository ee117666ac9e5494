"""Refusing, before it starts, a job that cannot fit in memory."""

import os
import sys
from contextvars import ContextVar

from textprior.runtime.errors import InputError
from textprior.runtime.quotas import memory_quota

asked_memory: ContextVar[float] = ContextVar("memory", default=float("inf"))
"""The bytes that the user allows the job."""


class TooLarge(InputError):
    """A job does not fit in memory."""


def memory_limit() -> int:
    """Return the bytes that this process may use, under any container, ulimit or setting."""
    limits = [_physical_memory(), memory_quota(), asked_memory.get()]
    if sys.platform != "win32":
        import resource

        for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
            soft = resource.getrlimit(kind)[0]
            if soft != resource.RLIM_INFINITY:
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
    limit = memory_limit()
    if size > limit:
        raise TooLarge(
            f"{job} needs about {show_bytes(size)} of memory and there is "
            f"{show_bytes(limit)}. {fix}"
        )
