"""A real Dask scheduler and workers on loopback, and jobs for them to run."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from textprior.runtime.errors import InputError, warn
from textprior.runtime.jobs import run_jobs

ROOT = Path(__file__).resolve().parents[2]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def start_scheduler(self):
        found = self.folder / "scheduler.json"
        self.scheduler = self._dask("scheduler", "--port", "0", "--scheduler-file", found)
        wait_until(lambda: found.exists() and found.read_text().rstrip().endswith("}"))
        self.address = json.loads(found.read_text())["address"]

    @property
    def workers(self):
        return [process for process in self.processes[1:] if process.poll() is None]

    def have_workers(self, count):
        from distributed import Client

        for _ in range(count - len(self.workers)):
            options = ["--no-nanny", "--nthreads", "2", "--local-directory", self.folder]
            self._dask("worker", self.address, *options)
        with Client(self.address, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == count)

    def _dask(self, *arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            command = [sys.executable, "-m", "dask", *arguments, *local]
            environment = os.environ | {
                "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "src")])
            }
            self.processes.append(subprocess.Popen(command, env=environment, stderr=log))
        return self.processes[-1]


@contextmanager
def running_cluster(folder):
    cluster = Cluster(folder)
    try:
        cluster.start_scheduler()
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


def with_pid(item):
    return item, os.getpid()


def nested_pids(_):
    return os.getpid(), {pid for _, pid in run_jobs(with_pid, range(4))}


def complain(item):
    warn(f"about {item}")
    if item == "bad":
        raise InputError("a bad item")


def die_once(marker, function, item):
    """Run the job; but the first worker to finish one after `marker` appears is killed."""
    result = function(item)
    try:
        marker.unlink()
    except FileNotFoundError:
        return result
    os.kill(os.getpid(), signal.SIGKILL)


def pause_above(share_of_memory, dask_worker):
    dask_worker.memory_manager.memory_pause_fraction = share_of_memory


def running_workers(dask_scheduler):
    return len(dask_scheduler.running)


def finish_while_paused(item):
    from distributed import get_worker

    time.sleep(0.7)  # until a heartbeat has told the scheduler of this job
    pause_above(1e-9, get_worker())
    time.sleep(2.5)
    return item


class CountsPickles:
    pickled = 0

    def __getstate__(self):
        CountsPickles.pickled += 1
        return {}

    def __call__(self, item):
        return item


def pid_after_a_while(_):
    time.sleep(0.3)
    return os.getpid()
