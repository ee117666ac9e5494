from functools import partial

import numpy as np
import pytest

from tests.runtime.cluster import die_once, running_cluster
from tests.tasks.train.test_passes import topics
from textprior import load
from textprior.cli import main
from textprior.runtime.archive import read_archive
from textprior.runtime.jobs import run_jobs
from textprior.training.passes import rounds, sizes

pytest.importorskip("distributed")


def arrays_in(state):
    if isinstance(state, np.ndarray):
        return [state]
    parts = state.values() if isinstance(state, dict) else state if isinstance(state, list) else []
    return [array for part in parts for array in arrays_in(part)]


def assert_equal_but_for_rounding(found, expected):
    """Counts added in another order may round a weight to the neighbouring half float.

    So a table may differ by one step of a half float at its largest weight, and by no more.
    """
    assert expected
    for one, other in zip(found, expected, strict=True):
        step = 0.0
        if other.dtype.kind == "f":
            step = float(np.finfo(np.float16).eps) * float(np.abs(other).max(initial=0))
        np.testing.assert_allclose(one.astype(float), other.astype(float), rtol=0, atol=step)


def test_workers_give_the_model_of_as_many_threads_even_if_one_is_killed(tmp_path, monkeypatch):
    rows, marker = topics(52_000, 33).sort("label"), tmp_path / "die"
    for place, part in enumerate(rows.iter_slices(13_000)):
        part.write_csv(tmp_path / f"part{place}.csv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sizes.Sizes, "jobs", lambda *_: 2)

    def weights(*options):
        assert main(["train", "part*.csv", "-o", "m.tprior", "--memory", "500MB", *options]) == 0
        assert set(load("m.tprior").summary_["passes"]) == {52_000}
        return arrays_in(read_archive("m.tprior"))

    def deadly(job, items, **more):
        fitting = job.func is rounds._save_change
        if fitting and job.args[0].args[-1] == 2 and len(cluster.workers) == 2:
            marker.touch()  # in the second pass
        return run_jobs(partial(die_once, marker, job), items, **more)

    local = weights()
    (tmp_path / "dask").mkdir()
    with running_cluster(tmp_path / "dask") as cluster:
        cluster.have_workers(2)
        monkeypatch.setattr(rounds, "run_jobs", deadly)
        assert_equal_but_for_rounding(weights("--cluster", cluster.address), local)
        assert len(cluster.workers) == 1
    assert not (tmp_path / "m.tprior.passes").exists()
