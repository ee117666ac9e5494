import numpy as np
import polars as pl
import pytest

from textprior import InputError
from textprior.evaluation.splits import cross_validation, holdout
from textprior.inference.dataset import Dataset


def rows(y, **split):
    return Dataset({"text": pl.Series([""] * len(y))}, {}, np.asarray(y), **split)


def test_sorted_classes_are_dealt_out_evenly():
    data = rows([0] * 50 + [1] * 10 + [2])
    splits = cross_validation(data, 5, 0)
    assert sorted(np.concatenate([held for _, held in splits])) == list(range(61))
    assert all(np.bincount(data.y[held])[:2].tolist() == [10, 2] for _, held in splits)
    assert np.bincount(data.y[holdout(data, 0.2, 0)[1]]).tolist() == [10, 2]


@pytest.mark.parametrize("seed", range(10))
def test_groups_stay_whole_and_time_runs_forward(seed):
    random = np.random.default_rng(seed)
    keys = np.append(random.geometric(random.uniform(0.05, 0.9), 80), 0)
    y = random.integers(2, size=len(keys))
    for name in ("groups", "times"):
        data = rows(y, **{name: keys})
        for fit, held in [*cross_validation(data, 5, seed), holdout(data, 0.3, seed)]:
            assert len(fit) and len(held) and not set(keys[fit]) & set(keys[held])
            assert name == "groups" or keys[fit].max() < keys[held].min()


def test_a_time_holdout_takes_the_latest_share():
    assert holdout(rows([0, 1] * 5, times=np.arange(10)), 0.3, 0)[1].tolist() == [7, 8, 9]


def test_one_group_cannot_be_split():
    with pytest.raises(InputError, match="same group"):
        cross_validation(rows([0, 1], groups=np.zeros(2)), 5, 0)
