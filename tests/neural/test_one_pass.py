import copy
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest

pytest.importorskip("torch")

import torch
from torch import nn

from tests.neural.flipping import fitted, flipping_rows, small
from tests.neural.transformer.tiny import tiny
from textprior.neural.optimizer import OnePassOptimizer
from textprior.neural.training import Stepper
from textprior.neural.weights import BasisMixed, Mixer, sparse_table

EPOCH = [[0, 4], [1, 1, 2], [3, 0], [], [2], [0, 1]]
RATE = 0.1


def network():
    torch.manual_seed(0)
    mixed = {"bias": BasisMixed((3,), 1.0, 4), "linear": BasisMixed((3, 1), 1.0, 4)}
    return nn.ModuleDict({"mixer": Mixer((6,), 3, 4), "words": sparse_table(1, 3, 0.5)} | mixed)


def learn(network, rows):
    vectors = network["mixer"].table(torch.tensor(rows, dtype=torch.int64))
    word = network["words"](torch.tensor([0]))
    scores = vectors @ network["linear"].bases[:, :, 0].T + word @ network["bias"].bases.T
    ((scores - 1).square().sum() + word.sum()).backward()


@pytest.mark.parametrize(("per_epoch", "pull"), [(6, 0.02), (400, 0.005)])
def test_steps_equal_the_rules_written_out(per_epoch, pull):
    fast = network().double()
    slow = copy.deepcopy(fast)
    slow["mixer"].table.sparse = slow["words"].sparse = False
    codes = np.repeat(np.arange(6), [29, 30, 1, 1, 1, 1])  # only the second is common
    rates = dict.fromkeys(fast.state_dict(), RATE)
    optimizer = OnePassOptimizer(fast, rates, 1e9, codes, per_epoch)
    table, linear = slow["mixer"].table.weight, slow["linear"].bases
    linear.data = 2 * linear.data.mean(0) + (linear.data - linear.data.mean(0))
    adam = torch.optim.Adam([slow["bias"].bases, slow["words"].weight, linear], lr=RATE)
    table.data, totals = torch.zeros_like(table), [0.0] * len(table)
    for _ in range(3):
        optimizer.start_epoch()
        for rare in (0, 2, 3, 4, 5):
            table.data[rare] = totals[rare] = 0.0
        for rows in EPOCH:
            learn(fast, rows)
            optimizer.step()
            slow.zero_grad()
            learn(slow, rows)
            linear.data = (1 - pull) * linear.data + pull * linear.data.mean(0)
            adam.step()
            for row in set(rows):
                totals[row] += table.grad[row].square().mean()
                table.data[row] -= RATE * table.grad[row] / totals[row].sqrt()
    torch.testing.assert_close(fast.state_dict(), slow.state_dict())
    assert fast["mixer"].table.weight.any(dim=1).tolist() == [True] * 5 + [False]


@pytest.mark.parametrize("model", [small, tiny])
def test_rare_users_are_not_learnt_by_heart(model):
    """The labels are noise and each user has two rows, so any fall of the loss is memory."""
    rows = flipping_rows(600).with_columns(
        user=pl.int_range(600).mod(300).cast(pl.String), label=pl.col("label").shuffle(seed=0)
    )
    losses, step = [], Stepper.step
    with patch.object(Stepper, "step", lambda *args: losses.append(step(*args)) or losses[-1]):
        fitted(model(["user"], epochs=12), rows)
    assert len(losses) == 12 * 19
    assert np.mean(losses[-19:]) == pytest.approx(np.log(2), abs=0.03)
