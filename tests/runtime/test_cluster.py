import os
import socket
import warnings
from functools import partial

import pytest

from tests.runtime import cluster as jobs
from tests.runtime.cluster import running_cluster
from textprior.runtime import cluster as module
from textprior.runtime.cluster import use_cluster
from textprior.runtime.errors import InputError, InputWarning
from textprior.runtime.jobs import run_in_threads, run_jobs

pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture
def cluster(started):
    started.have_workers(2)
    return started


def test_jobs_run_on_the_workers_only_within_the_block(cluster):
    items = [*range(40), (abs, -1), {"a": [1]}]  # Dask would take the tuple for a task
    with use_cluster(cluster.address):
        results, pids = zip(*run_jobs(jobs.with_pid, items), strict=True)
        assert list(run_in_threads(jobs.with_pid, [0])) == [(0, os.getpid())]
    assert list(results) == items
    assert set(pids) <= {worker.pid for worker in cluster.workers}
    with use_cluster(None):
        assert list(run_jobs(jobs.with_pid, [0])) == [(0, os.getpid())]


def test_shared_data_is_sent_once_and_a_stream_is_read_only_a_little_ahead(cluster):
    stream, before = iter(range(30)), jobs.CountsPickles.pickled
    with use_cluster(cluster.address):
        results = run_jobs(jobs.CountsPickles(), stream)
        assert next(results) == 0
        assert stream.__length_hint__() > 15
        assert list(results) == list(range(1, 30))
    assert jobs.CountsPickles.pickled == before + 1


def test_jobs_started_by_a_job_run_in_place(cluster):
    with use_cluster(cluster.address):
        assert all(inner == {outer} for outer, inner in run_jobs(jobs.nested_pids, range(3)))


def test_warnings_and_errors_reach_the_user(cluster):
    items = ["same", "same", *"abcdefgh", "bad"]
    with use_cluster(cluster.address), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with pytest.raises(InputError, match="a bad item"):
            list(run_jobs(jobs.complain, items))
    heard = [str(one.message) for one in caught if one.category is InputWarning]
    assert heard == [f"about {item}" for item in items]


def test_workers_need_the_same_version(cluster, monkeypatch):
    monkeypatch.setattr(module, "_own_version", lambda: "99.0")
    refusal = pytest.raises(InputError, match=r"Install textprior 99\.0 on every worker")
    with refusal, use_cluster(cluster.address):
        pass


@pytest.mark.parametrize(
    "form", ["tcp://127.0.0.1:{}", "nonsense://127.0.0.1:{}", "127.0.0.1:x", ""]
)
def test_an_address_without_a_scheduler_is_refused(form, monkeypatch):
    monkeypatch.setattr(module, "SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = form.format(unused.getsockname()[1])
        with pytest.raises(InputError, match="No Dask scheduler answers"), use_cluster(address):
            pass


def test_a_cluster_without_workers_or_without_its_scheduler_does_not_hang(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "SECONDS_WITHOUT_WORKERS", 0)
    monkeypatch.setattr(module, "SECONDS_TO_CONNECT", 2)
    with running_cluster(tmp_path) as empty, use_cluster(empty.address):
        with pytest.warns(InputWarning, match="Waiting"):  # noqa: SIM117
            with pytest.raises(InputError, match="no workers"):
                list(run_jobs(abs, [1]))
        empty.scheduler.kill()
        with pytest.raises(InputError, match="scheduler went away"):
            list(run_jobs(abs, [1]))


def test_a_killed_worker_loses_and_doubles_nothing(cluster, tmp_path):
    marker, results = tmp_path / "die", []
    with use_cluster(cluster.address):
        for result in run_jobs(partial(jobs.die_once, marker, str), iter(range(60))):
            results.append(result)
            if len(results) == 10:
                marker.touch()
    assert results == [str(n) for n in range(60)]
    jobs.wait_until(lambda: len(cluster.workers) == 1)
