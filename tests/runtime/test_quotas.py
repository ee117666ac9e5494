import math

import pytest

from textprior.runtime import memory, quotas
from textprior.runtime.quotas import cpu_quota, memory_quota

NO_LIMIT = "9223372036854771712"


@pytest.mark.parametrize(
    ("own", "files", "cpus", "size"),
    [
        ("0::/", {"cpu.max": "150000 100000", "memory.max": "500"}, 1.5, 500),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, math.inf, math.inf),
        (
            "0::/jobs/a:b/step",
            {
                "jobs/a:b/step/memory.max": "max",
                "jobs/a:b/memory.max": "300",
                "jobs/memory.max": "900",
                "jobs/other/memory.max": "1",
                "jobs/a:b/step/cpu.max": "400000 100000",
                "jobs/cpu.max": "100000 50000",
            },
            2,
            300,
        ),
        (
            "4:memory:/job/step\n3:cpuset:/other\n2:cpu,cpuacct:/job\n0::/",
            {
                "memory/memory.limit_in_bytes": NO_LIMIT,
                "memory/job/memory.limit_in_bytes": "700",
                "memory/job/step/memory.limit_in_bytes": NO_LIMIT,
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "100000",
                "cpu/job/cpu.cfs_quota_us": "50000",
                "cpu/job/cpu.cfs_period_us": "100000",
            },
            0.5,
            700,
        ),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "800"}, math.inf, 800),
    ],
    ids=["container", "unlimited", "nested", "version 1", "version 1, mounted at its own group"],
)
def test_the_tightest_limit_above_the_process_holds(tmp_path, own, files, cpus, size):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert (cpu_quota(tmp_path), memory_quota(tmp_path)) == (cpus, size)


def test_a_system_without_control_groups_has_no_quota(tmp_path):
    assert cpu_quota(tmp_path) == memory_quota(tmp_path) == math.inf


def test_quotas_set_the_threads_and_the_memory(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(quotas.os, "sched_getaffinity", lambda process: range(64), raising=False)
    for quota, threads in [(0.1, 1), (4, 4), (math.inf, 64)]:
        monkeypatch.setattr(quotas, "_cpu_quota", lambda quota=quota: quota)
        assert quotas.thread_count() == threads
    monkeypatch.setattr(memory, "memory_quota", lambda: 1234)
    assert memory.memory_limit() == 1234
