"""What goes through the scratch folder on a cluster equals what one process works out."""

import pickle
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from tests.training.passes.test_regression import problem
from textprior.runtime.jobs import remote_runner
from textprior.training.passes.one_pass import total_of
from textprior.training.passes.rounds import exchanged
from textprior.training.passes.scratch import Scratch
from textprior.training.passes.table import Chunk


@pytest.fixture
def each_job_twice():
    """As after the loss of a worker."""

    def runner(function, items):
        for item in items:
            function(pickle.loads(pickle.dumps(item)))
            yield function(item)

    token = remote_runner.set(runner)
    yield
    remote_runner.reset(token)


@dataclass
class Names:
    names: list

    def add(self, other):
        self.names += other.names

    def settle(self):
        pass


@pytest.mark.usefixtures("each_job_twice")
@pytest.mark.parametrize(("chunks", "workers"), [(1, 1), (3, 8), (57, 2), (400, 1), (700, 30)])
def test_a_tree_of_sums_has_each_chunk_once_and_in_order(tmp_path, chunks, workers):
    names, ticks = [f"0-{n}" for n in range(chunks)], []
    table = SimpleNamespace(
        chunks=[Chunk(name, "file", 1, 5, 0) for name in names],
        sizes=SimpleNamespace(readers=workers),
        scratch=Scratch(tmp_path),
        rows=5 * chunks,
    )
    total = total_of(lambda chunk: Names([chunk.name]), table, lambda *done: ticks.append(done))
    assert total.names == names
    assert np.sum(ticks, axis=0) == pytest.approx([5 * chunks, 1])
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("each_job_twice")
@pytest.mark.parametrize("jobs", [1, 2, 7, 150])
def test_merging_in_parts_equals_merging_whole_changes(tmp_path, jobs):
    *_, model, cells, starts = problem(True)
    stretches = [range(p[0], p[-1] + 1) for p in np.array_split(np.arange(len(starts)), jobs)]

    def job(stretch):
        return model.after([(cells, starts[stretch])])

    rows = []
    found = exchanged(model, job, stretches, Scratch(tmp_path), lambda n, _: rows.append(n))
    whole = model.merged(map(job, stretches))
    np.testing.assert_allclose(found.table.toarray(), whole.table.toarray(), atol=1e-6)
    np.testing.assert_allclose(found.squares, whole.squares, rtol=1e-6)
    assert sum(rows) == len(starts)
    assert not list(tmp_path.iterdir())
