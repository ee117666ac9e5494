from functools import partial

import numpy as np
import pytest

from tests.runtime.cluster import die_once, running_cluster
from tests.tasks.passes.test_passes import topics
from textprior import load
from textprior.cli import main
from textprior.runtime.jobs import run_jobs
from textprior.training.passes import exchange, sizes

pytest.importorskip("distributed")


def test_workers_give_the_model_of_as_many_threads_even_if_one_is_killed(tmp_path, monkeypatch):
    rows, marker = topics(52_000, 33).sort("label"), tmp_path / "die"
    for place, part in enumerate(rows.iter_slices(13_000)):
        part.write_csv(tmp_path / f"part{place}.csv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sizes.Sizes, "jobs", lambda *_: 2)

    def probabilities(*options):
        assert main(["train", "part*.csv", "-o", "m.tprior", "--memory", "500MB", *options]) == 0
        assert set(load("m.tprior").summary_["passes"]) == {52_000}
        return load("m.tprior").predict_proba(rows[::100])

    def deadly(job, items, **more):
        fitting = job.func is exchange._save_change
        if fitting and job.args[0].args[-1] == 2 and len(cluster.workers) == 2:
            marker.touch()  # in the second pass
        return run_jobs(partial(die_once, marker, job), items, **more)

    local = probabilities()
    (tmp_path / "dask").mkdir()
    with running_cluster(tmp_path / "dask") as cluster:
        cluster.have_workers(2)
        monkeypatch.setattr(exchange, "run_jobs", deadly)
        # Counts are added in another order, which may round a weight to the next half float.
        np.testing.assert_allclose(probabilities("--cluster", cluster.address), local, atol=3e-4)
        assert len(cluster.workers) == 1
    assert not (tmp_path / "m.tprior.passes").exists()
