"""Sending `run_jobs`' jobs to a Dask cluster."""

import hashlib
import logging
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from textprior.runtime.errors import InputError, Parameter, require_extra, warn
from textprior.runtime.jobs import as_job, read_ahead, remote_runner, remote_threads

SECONDS_TO_CONNECT = 5
SECONDS_WITHOUT_WORKERS = 120  # long enough for a worker to restart or a new one to be started
_MOST_REPEATED_BYTES = 200_000
_MORE_MEMORY = "Give the workers a higher memory limit or fewer threads."

_job = threading.local()


class ClusterFailed(InputError):
    """The cluster is at fault, and not the rows, so the work done so far is good."""


@contextmanager
def use_cluster(address: str | None) -> Iterator[None]:
    """Within this block, jobs run on the Dask scheduler at `address`; with None, locally."""
    if address is None:
        yield
        return
    require_extra("cluster", "distributed")
    with _connect(address) as client:
        _check_versions(client)
        token = remote_runner.set(partial(_run, client))
        threads = remote_threads.set(lambda: sum(client.nthreads().values()))
        try:
            yield
        finally:
            remote_runner.reset(token)
            remote_threads.reset(threads)


def _connect(address: str) -> Any:
    from distributed import Client
    from distributed.comm import get_address_host_port

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its failures are raised as well
    try:
        get_address_host_port(address)  # Client("") would start a cluster itself
        return Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ClusterFailed(
            f"No Dask scheduler answers at {address!r}. Give the address that `dask scheduler` "
            "printed, such as tcp://127.0.0.1:8786, or leave out ",
            Parameter("cluster"),
            ".",
        ) from error


def _check_versions(client: Any) -> None:
    """Refuse a cluster that runs other code. The scheduler counts, since it unpickles jobs."""
    ours = _own_version()
    found = client.run(_own_version, on_error="return")
    try:
        found[client.scheduler.address] = client.run_on_scheduler(_own_version)
    except ImportError as error:
        found[client.scheduler.address] = error
    for address, theirs in found.items():
        if isinstance(theirs, ImportError):
            raise _other_version(f"Dask at {address}", None, ours)
        if isinstance(theirs, str) and theirs != ours:
            raise _other_version(f"Dask at {address}", theirs, ours)


@cache
def _own_version() -> str:
    """Return the version with a digest of the source, since many commits share one number."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(package).as_posix() for path in package.rglob("*.py")):
        source = (package / name).read_text("utf-8")  # as text, so that line ends do not count
        digest.update(source.encode())
    return f"{version('textprior')} (source {digest.hexdigest()[:8]})"


def _other_version(who: str, theirs: str | None, ours: str) -> ClusterFailed:
    has = "no textprior" if theirs is None else f"textprior {theirs}"
    return ClusterFailed(
        f"{who} has {has}. Install textprior {ours} on every worker and on the scheduler, and "
        "restart them."
    )


def _run(client: Any, function: Callable, items: Iterable) -> Iterator:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError
    from distributed.comm import CommClosedError

    def submit(*call: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return client.submit(*call, pure=False)

    def ahead() -> int:
        return len(items) if isinstance(items, Sized) else 2 * sum(client.nthreads().values()) + 1

    try:
        # A large one is a task, not scattered data: the scheduler can make it again when its
        # workers die. A small one goes with each job, or all would queue at the worker that has it.
        shared = pickle.dumps(function)
        if len(shared) > _MOST_REPEATED_BYTES:
            shared = submit(pickle.loads, shared)
        # Pickled here, so that Dask does not look for tasks and futures inside an item.
        futures = (submit(_run_job, _own_version(), shared, pickle.dumps(item)) for item in items)
        for future in read_ahead(futures, ahead):
            result, warned, refusal = _wait(client, future)
            for category, message in warned:
                warnings.warn(message, category, stacklevel=2)
            if refusal is not None:
                raise refusal
            yield result
    except KilledWorker as error:
        raise ClusterFailed(
            "One job ended every Dask worker that ran it, most likely for lack of memory. "
            + _MORE_MEMORY
        ) from error
    except (FutureCancelledError, CommClosedError) as error:
        raise ClusterFailed(
            "The Dask scheduler went away. Start it, and run this again."
        ) from error


def _wait(client: Any, future: Any) -> Any:
    """Return a job's result, or give up once no worker has been able to run it for a while."""
    stalled_since = None
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=1)
        obstacle = None if future.done() else _obstacle(client, future)
        if obstacle is None:
            stalled_since = None
            continue
        cause, fix = obstacle
        if stalled_since is None:
            stalled_since = time.monotonic()
            warn(f"{cause} Waiting up to {SECONDS_WITHOUT_WORKERS} s.")
        elif time.monotonic() - stalled_since > SECONDS_WITHOUT_WORKERS:
            raise ClusterFailed(f"{cause} {fix}")
    return future.result()


def _obstacle(client: Any, future: Any) -> tuple[str, str] | None:
    """Return the cause and the fix if no worker can run this job now."""
    if not client.nthreads():
        return "The cluster has no workers.", f"Start one: dask worker {client.scheduler.address}"
    if client.run_on_scheduler(_workers_are_paused, future.key):
        return "The job's Dask workers are paused for lack of memory.", _MORE_MEMORY
    return None


def _workers_are_paused(key: str, dask_scheduler: Any) -> bool:
    """Tell, on the scheduler, whether every worker that could run a job is paused and idle.

    A paused worker finishes the jobs that it has started, which may free its memory.
    """
    task = dask_scheduler.tasks.get(key)
    assigned = task and task.processing_on
    workers = [assigned] if assigned else dask_scheduler.workers.values()
    return all(worker.status.name == "paused" and not worker.executing for worker in workers)


def _run_job(
    wanted_version: str, function: Callable | bytes, item: bytes
) -> tuple[Any, list, InputError | None]:
    """Run a job on a worker. Return its result, its warnings and its refusal, if any."""
    if _own_version() != wanted_version:  # this worker joined after the first check
        return None, [], _other_version("A Dask worker", _own_version(), wanted_version)
    # `catch_warnings` would mix up the jobs of a worker that has several threads.
    if not isinstance(warnings.showwarning, _WarningCollector):
        warnings.showwarning = _WarningCollector(warnings.showwarning)
    warnings.simplefilter("always", UserWarning)
    warned: list[tuple[type[Warning], str]] = []
    _job.warned = warned
    try:
        with as_job():
            run = pickle.loads(function) if isinstance(function, bytes) else function
            return run(pickle.loads(item)), warned, None
    except InputError as error:
        return None, warned, error
    finally:
        del _job.warned


class _WarningCollector:
    """Keeps the warnings of a job's thread, and shows all others as before."""

    def __init__(self, show: Callable) -> None:
        self._show = show

    def __call__(
        self, message: Warning | str, category: type[Warning], *more: Any, **named: Any
    ) -> None:
        if hasattr(_job, "warned"):
            _job.warned.append((category, str(message)))
        else:
            self._show(message, category, *more, **named)
