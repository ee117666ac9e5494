import json
import os
import socket
import warnings
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.runtime import cluster as jobs
from tests.runtime.cluster import running_cluster
from textprior import load
from textprior.cli import main
from textprior.runtime import cluster as module
from textprior.runtime.cluster import use_cluster
from textprior.runtime.errors import InputError, InputWarning
from textprior.runtime.jobs import run_in_threads, run_jobs
from textprior.tasks import predict as prediction
from textprior.tasks.demo import synthetic_reviews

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


def test_a_round_of_as_many_jobs_as_threads_uses_every_worker(cluster):
    with use_cluster(cluster.address):
        for _ in range(3):
            pids = list(run_jobs(jobs.pid_after_a_while, range(2 * len(cluster.workers))))
            assert {pids.count(worker.pid) for worker in cluster.workers} == {2}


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


def test_workers_need_the_same_version(cluster, monkeypatch, request):
    monkeypatch.setattr(module, "version", lambda _: "99.0")
    module._own_version.cache_clear()
    request.addfinalizer(module._own_version.cache_clear)
    refusal = pytest.raises(InputError, match=r"Install textprior 99\.0 \(source \w+\) on every")
    with refusal, use_cluster(cluster.address):
        pass


def test_a_worker_that_joins_later_needs_the_same_version_too(cluster, monkeypatch):
    with use_cluster(cluster.address):
        monkeypatch.setattr(module, "_own_version", lambda: "99.0")
        with pytest.raises(InputError, match=r"A Dask worker has textprior \d"):
            list(run_jobs(abs, [1]))


def test_the_version_changes_with_the_source_but_not_with_line_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "__file__", str(tmp_path / "runtime" / "cluster.py"))

    def version_with(source):
        (tmp_path / "fit.py").write_bytes(source)
        return module._own_version.__wrapped__()

    assert version_with(b"x = 1\n") == version_with(b"x = 1\r\n") != version_with(b"x = 2\n")


def test_paused_workers_are_an_error_not_a_hang(cluster, monkeypatch):
    from distributed import Client

    monkeypatch.setattr(module, "SECONDS_WITHOUT_WORKERS", 0)
    with Client(cluster.address, set_as_default=False) as client, use_cluster(cluster.address):
        client.run(jobs.pause_above, 1e-9)
        try:
            jobs.wait_until(lambda: not client.run_on_scheduler(jobs.running_workers))
            refusal = pytest.raises(InputError, match=r"paused for lack of memory\. Give")
            with pytest.warns(InputWarning, match="paused"), refusal:
                list(run_jobs(abs, [1]))
        finally:
            client.run(jobs.pause_above, 0.8)
        jobs.wait_until(lambda: client.run_on_scheduler(jobs.running_workers) == 2)
        try:
            assert list(run_jobs(jobs.finish_while_paused, [1])) == [1]
        finally:
            client.run(jobs.pause_above, 0.8)
        jobs.wait_until(lambda: client.run_on_scheduler(jobs.running_workers) == 2)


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


def test_losing_every_worker_or_the_scheduler_is_an_error_not_a_hang(tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    (tmp_path / "die").touch()
    with running_cluster(tmp_path) as small, use_cluster(small.address):
        small.have_workers(1)
        with pytest.raises(InputError, match="ended every Dask worker"):
            list(run_jobs(partial(jobs.die_once, tmp_path / "die", abs), [1]))
        monkeypatch.setattr(module, "SECONDS_WITHOUT_WORKERS", 0)
        with pytest.warns(InputWarning, match="Waiting"):  # noqa: SIM117
            with pytest.raises(InputError, match="no workers"):
                list(run_jobs(abs, [1]))
        small.scheduler.kill()
        with pytest.raises(InputError, match="scheduler went away"):
            list(run_jobs(abs, [1]))


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run the command line in a folder that holds reviews.csv, and return what it printed."""
    monkeypatch.chdir(tmp_path)
    synthetic_reviews(150).write_csv("reviews.csv")

    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    return run


@contextmanager
def one_worker_killed(cluster, monkeypatch):
    """A worker is killed in the middle of a job, soon after the first result is back."""
    marker, run, first = Path("die").resolve(), module._run, iter([True])

    def dying(client, function, items):
        for result in run(client, partial(jobs.die_once, marker, function), items):
            if next(first, False):
                marker.touch()
            yield result

    with monkeypatch.context() as patch:
        patch.setattr(module, "_run", dying)
        yield
    jobs.wait_until(lambda: len(cluster.workers) == 1)


def test_auto_gives_the_same_model(cluster, command, monkeypatch):
    monkeypatch.setattr(module, "_run", sent := Mock(wraps=module._run))
    command("train reviews.csv --meta user,product -o local.tprior")
    assert not sent.called
    command(f"train reviews.csv --meta user,product -o remote.tprior --cluster {cluster.address}")
    assert sent.called
    local, remote = (command(f"predict {name}.tprior reviews.csv") for name in ("local", "remote"))
    assert remote == local


def test_compare_gives_the_same_table(cluster, command):
    compare = "compare reviews.csv --suite penalties --set l1=0.1 --set l2=0.1 --set group_l2=0.1"
    local, remote = (
        [row | {"seconds": 0} for row in json.loads(command(f"{compare} --json {where}"))["rows"]]
        for where in ("", f"--cluster {cluster.address}")
    )
    assert remote == local
    assert len(remote) == 10


def test_tuning_gives_the_same_model_though_a_worker_is_killed(cluster, command, monkeypatch):
    train = "train reviews.csv --meta user,product --model linear --set penalty=elastic"
    command(f"{train} -o local.tprior")
    with one_worker_killed(cluster, monkeypatch):
        command(f"{train} -o remote.tprior --cluster {cluster.address}")
    local, remote = load("local.tprior").trained_, load("remote.tprior").trained_
    assert remote.model.describe() == local.model.describe()
    assert command("predict remote.tprior reviews.csv") == command(
        "predict local.tprior reviews.csv"
    )


def test_predict_loses_and_doubles_no_row_though_a_worker_is_killed(cluster, command, monkeypatch):
    command(
        "train reviews.csv --meta user --model linear --set penalty=ridge --set l2=1 -o m.tprior"
    )
    for index, part in enumerate(synthetic_reviews(900).with_row_index("id").iter_slices(300)):
        part.write_csv(f"{index}.csv")
    monkeypatch.setattr(prediction, "ROWS_A_BATCH", 25)
    predict = "predict m.tprior 0.csv 1.csv 2.csv --keep id"
    with one_worker_killed(cluster, monkeypatch):
        remote = command(f"{predict} --cluster {cluster.address}")
    assert [line.split(",")[0] for line in remote.splitlines()] == ["id", *map(str, range(900))]
    # Whether a process has loaded the compiled kernels moves the last digits.
    tables = [pl.read_csv(output.encode()) for output in (remote, command(predict))]
    assert_frame_equal(*tables, rel_tol=0, abs_tol=1e-6)
