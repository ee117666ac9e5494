import itertools
import threading

import numpy  # noqa: F401  (loads a BLAS to limit)
import pytest
from threadpoolctl import ThreadpoolController

from textprior.runtime.jobs import one_blas_thread, run_jobs


@pytest.fixture(autouse=True, params=["1", "3"])
def threads(request, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", request.param)
    return int(request.param)


@pytest.mark.parametrize("count", [0, 1, 2, 50])
@pytest.mark.parametrize("form", [list, iter])
def test_results_come_in_order(count, form):
    assert list(run_jobs(str, form(range(count)))) == [str(n) for n in range(count)]


def test_as_many_jobs_run_at_once_as_there_are_threads(threads):
    meeting = threading.Barrier(threads, timeout=60)
    assert sorted(run_jobs(lambda _: meeting.wait(), range(threads))) == list(range(threads))


def test_one_at_once_runs_in_the_calling_thread():
    idents = run_jobs(lambda _: threading.get_ident(), range(5), at_once=1)
    assert set(idents) == {threading.get_ident()}


def test_a_stream_is_read_only_a_little_ahead(threads):
    stream = itertools.count()
    assert list(itertools.islice(run_jobs(abs, itertools.islice(stream, 999)), 5)) == [*range(5)]
    assert next(stream) <= 5 + threads


def test_jobs_started_by_a_job_run_in_its_thread():
    def stays(_):
        return set(run_jobs(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}

    assert all(run_jobs(stays, range(4)))


def test_a_jobs_error_reaches_the_caller():
    with pytest.raises(ValueError, match="three"):
        list(run_jobs(int, ["1", "2", "three", "4"]))


def test_the_last_to_leave_lifts_the_limit_on_blas():
    blas = ThreadpoolController().select(user_api="blas")

    def threads():
        return [library["num_threads"] for library in blas.info()]

    with blas.limit(limits=2):
        before = threads()
        with one_blas_thread:
            with one_blas_thread:
                pass
            assert threads() == [1] * len(before)
        assert threads() == before
