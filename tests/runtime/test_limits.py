import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")

JOB = """
import mmap, os, resource, sys, time
from textprior.runtime import limits

limits._STUCK_SECONDS = 0.2
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))

def fill(spare):
    return mmap.mmap(-1, 2**30 - 1024 * limits._status("self", "VmSize") - spare)

try:
    with limits.within_limits(own_process=True):
        exec(sys.argv[1])
except limits.InputError as error:
    print("Error:", error, file=sys.stderr)
    sys.exit(2)
"""


def run(code):
    return subprocess.run([sys.executable, "-c", JOB, code], capture_output=True, timeout=100)


@pytest.mark.parametrize(
    "code",
    [
        "os.abort()",
        "bytearray(2**31)",
        "held = fill(10**7); time.sleep(300)",
        "held = fill(6 * 10**7); import polars; polars.DataFrame({'a': [1]}).sort('a')",
    ],
    ids=["abort", "allocation", "hang", "import"],
)
def test_running_out_of_address_space_ends_with_a_message(code):
    result = run(code)
    assert result.returncode == 2
    assert b"`ulimit -v` allows 1.1 GB" in result.stderr.splitlines()[-1]
    assert b"Traceback" not in result.stderr


def test_other_endings_pass_through():
    assert run("print('done')").stdout == b"done\n"
    assert run("sys.exit(3)").returncode == 3
    fault = run("1 / 0")
    assert fault.returncode == 1
    assert b"ZeroDivisionError" in fault.stderr
    assert b"ulimit" not in fault.stderr


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_the_job_ends_with_its_watcher(name):
    code = "time.sleep(0.5); print(flush=True); time.sleep(300)"
    with subprocess.Popen([sys.executable, "-c", JOB, code], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(getattr(signal, name))
        process.communicate(timeout=100)  # returns once the job has closed the pipe too


def test_thread_pools_are_sized_to_the_cpu_quota():
    code = """
import os
from textprior.runtime import limits
os.environ.pop("OMP_NUM_THREADS", None)
os.sched_getaffinity, limits.cpu_quota = lambda process: range(64), lambda: 3.0
with limits.within_limits(own_process=True):
    print(os.environ["OMP_NUM_THREADS"])
"""
    assert subprocess.check_output([sys.executable, "-c", code]) == b"3\n"
