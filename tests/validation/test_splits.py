import numpy as np
import polars as pl
import pytest

from textprior import InputError
from textprior.inference.dataset import Dataset
from textprior.validation.splits import cross_validation, fold_numbers, holdout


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
    grouped = rows(y, groups=keys)
    for fit, held in [*cross_validation(grouped, 5, seed), holdout(grouped, 0.3, seed)]:
        assert len(fit) and len(held) and not set(keys[fit]) & set(keys[held])
    fit, held = holdout(rows(y, times=keys), 0.3, seed)
    assert keys[fit].max() < keys[held].min()


def test_a_time_holdout_takes_the_latest_share():
    assert holdout(rows([0, 1] * 5, times=np.arange(10)), 0.3, 0)[1].tolist() == [7, 8, 9]


def test_one_group_cannot_be_split():
    with pytest.raises(InputError, match="same group"):
        cross_validation(rows([0, 1], groups=np.zeros(2)), 5, 0)


def test_a_table_without_copies_is_dealt_out_row_by_row():
    y = np.random.default_rng(0).integers(4, size=103)
    order = np.random.default_rng(7).permutation(103)
    order = order[np.argsort(y[order], kind="stable")]
    for data in rows(y), rows(y, copies=np.arange(103)):
        assert fold_numbers(data, 5, 7)[order].tolist() == [place % 5 for place in range(103)]


@pytest.mark.parametrize("seed", range(5))
def test_copies_stay_together_and_classes_stay_even(seed):
    random = np.random.default_rng(seed)
    copies = random.permutation(np.repeat(np.arange(300), random.integers(1, 4, 300)))
    data = rows(copies % 10 // 8, copies=copies)
    for fit, held in [*cross_validation(data, 5, seed), holdout(data, 0.2, seed)]:
        assert not set(copies[fit]) & set(copies[held]) and len(fit) + len(held) == len(data)
        assert np.abs(np.bincount(data.y[held]) - np.bincount(data.y) / 5).max() <= 4


@pytest.mark.parametrize("repeats", [15, 200])  # the second ties nearly all groups to one another
def test_copies_and_groups_hold_together(repeats):
    random = np.random.default_rng(0)
    copies = np.append(np.arange(400), random.integers(400, size=repeats))
    groups = random.integers(100, size=len(copies))
    data = rows(copies % 2, copies=copies, groups=groups)
    splits = cross_validation(data, 5, 0)
    assert sorted(np.concatenate([held for _, held in splits])) == list(range(len(data)))
    for fit, held in splits + [holdout(data, 0.2, 0)] * (repeats == 15):
        assert not set(copies[fit]) & set(copies[held]) and not set(groups[fit]) & set(groups[held])
        assert 0.1 < len(held) / len(data) < 0.3


def test_time_wins_over_copies():
    data = rows([0, 1] * 5, times=np.arange(10), copies=np.arange(10) % 5)
    assert holdout(data, 0.3, 0)[1].tolist() == [7, 8, 9]


def test_one_text_in_most_rows_is_not_held_out_and_one_in_all_rows_still_splits():
    copies = np.append(np.zeros(60, int), np.arange(1, 41))
    assert all(len(holdout(rows(copies % 2, copies=copies), 0.2, s)[1]) == 20 for s in range(5))
    assert len(cross_validation(rows([0, 1] * 5, copies=np.zeros(10, int)), 5, 0)) == 5


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("grouped", [False, True])
def test_rare_labels_stay_in_training(seed, grouped):
    random = np.random.default_rng(seed)
    y = np.zeros((120, 30), dtype=bool)
    for label, count in enumerate([60, 40, *[1, 2, 2, 3] * 7]):
        y[random.choice(60, min(count, 60), replace=False) * 2, label] = True
    data = rows(y, groups=np.arange(120) // 2 if grouped else None)
    for fit, _ in cross_validation(data, 5, seed):
        assert y[fit].any(axis=0)[y.sum(axis=0) > 1].all()
    fit, held = holdout(data, 0.3, seed)
    assert y[fit].any(axis=0).all() and 26 <= len(held) <= 38


def test_a_holdout_leaves_a_class_its_only_row():
    data = rows([0] * 20 + list(range(1, 21)))
    fit, held = holdout(data, 0.25, 0)
    assert data.y[held].tolist() == [0] * 10 and len(set(data.y[fit])) == 21
